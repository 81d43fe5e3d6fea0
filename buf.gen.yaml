version: v2
plugins:
  # Pinned in go.mod, so that it always matches the protobuf runtime.
  - local: [go, tool, protoc-gen-go]
    out: gen
    opt: paths=source_relative
  - local: [go, tool, -modfile=proto/tools.mod, protoc-gen-go-grpc]
    out: gen
    opt: paths=source_relative
  - local: [go, tool, -modfile=proto/tools.mod, protoc-gen-grpc-gateway]
    out: gen
    opt:
      - paths=source_relative
      - grpc_api_configuration=proto/http.yaml
  - local: [go, tool, -modfile=proto/tools.mod, protoc-gen-openapiv2]
    out: gen
    strategy: all
    opt:
      - grpc_api_configuration=proto/http.yaml
      - openapi_configuration=proto/openapi.yaml
      - allow_merge=true
      - merge_file_name=routebook
