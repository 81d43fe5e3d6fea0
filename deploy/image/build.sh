#!/bin/sh
# Builds the image, and pulls nothing.
# Usage, from the repository's root: deploy/image/build.sh docker|podman|buildah IMAGE VERSION
set -eu
engine=$1 image=$2 version=$3

context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT
arch=$(go env GOARCH)
CGO_ENABLED=0 GOOS=linux go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$context/" ./cmd/routebook
cp deploy/image/Dockerfile deploy/routebook.yaml LICENSE "$context"
mkdir "$context/empty"
# The image's user is not the files' owner, whatever the umask.
chmod -R a+rX "$context"/*

# The OCI format, which podman and buildah prefer, drops the health check.
BUILDAH_FORMAT=docker "$engine" build --platform "linux/$arch" --tag "$image" \
	--label org.opencontainers.image.title=routebook --label "org.opencontainers.image.version=$version" "$context"
