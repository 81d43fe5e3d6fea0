# Each example is generated from proto/ and built in its own folder.
PROTO := ../../proto
PROTOS := $(wildcard $(PROTO)/routebook/v1/*.proto)

.PHONY: all python typescript java lint
all: python typescript java
python: python/routebook/.built
typescript: typescript/dist/.built
java: java/target/.built

# tsc and javac check as they build.
lint: all
	cd python && .venv/bin/ruff check && .venv/bin/ruff format --check && .venv/bin/mypy
	cd typescript && npm run --silent lint

python/.venv/.installed: python/requirements.txt
	python3 -m venv --clear python/.venv
	python/.venv/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

python/routebook/.built: python/.venv/.installed $(PROTOS)
	PATH="$(CURDIR)/python/.venv/bin:$$PATH" python -m grpc_tools.protoc -I $(PROTO) $(PROTOS) \
		--python_out=python --grpc_python_out=python --mypy_out=quiet:python --mypy_grpc_out=quiet:python
	touch $@

typescript/node_modules/.installed: typescript/package-lock.json
	cd typescript && npm ci --ignore-scripts
	touch $@

typescript/dist/.built: typescript/node_modules/.installed $(wildcard typescript/*.json typescript/src/*.ts) $(PROTOS)
	cd typescript && npm run --silent build
	touch $@

java/target/.built: java/pom.xml $(wildcard java/src/main/java/example/*.java) $(PROTOS)
	rm -rf java/target
	cd java && mvn --batch-mode --quiet compile
	touch $@
