#!/bin/sh
# Puts the tools of make deploy-check in FOLDER/bin. It needs Debian, root and micromamba.
# Usage: deploy/install-tools.sh FOLDER
set -eu
case $1 in
/*) folder=$1 ;;
*) folder=$PWD/$1 ;;
esac

[ -d "$folder/conda-meta" ] || micromamba create --yes --quiet --prefix "$folder" --channel conda-forge \
	kubernetes-helm=4.2.0 kubernetes-server=1.34.3 kubernetes-client=1.34.3 docker-compose=5.5.1 shellcheck=0.11.0

apt-get update
command -v systemd-analyze >/dev/null || DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends systemd
# conda-forge has no promtool. Debian's is unpacked, since installing it would start a Prometheus.
download=$(mktemp -d)
trap 'rm -rf "$download"' EXIT
cd "$download"
apt-get download prometheus
dpkg-deb --extract prometheus_*.deb .
cp usr/bin/promtool "$folder/bin/"
