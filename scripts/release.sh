#!/bin/sh
# Builds release archives into dist/, from a checkout.
#   scripts/release.sh VERSION [OS/ARCH]...
set -eu
cd "$(dirname "$0")/.."
version=${1:?usage: scripts/release.sh VERSION [OS/ARCH]...   such as: scripts/release.sh v0.1.0 linux/amd64}
shift
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/arm64

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p dist
host=$(go env GOHOSTOS)/$(go env GOHOSTARCH)

for platform; do
	os=${platform%/*} arch=${platform#*/}
	name=millrace-$version-$os-$arch
	root=$work/$name
	mkdir -p "$root/conf"
	GOOS=$os GOARCH=$arch CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.release=$version" -o "$root/bin/millrace" ./cmd/millrace
	# The loader lets a host without Go run plugins. It needs a C compiler for its platform,
	# and the flags of `millrace build`, so no -trimpath.
	if [ "$os" = linux ] && [ "$platform" = "$host" ] && [ "$(go env CGO_ENABLED)" = 1 ]; then
		go build -ldflags '-s -w' -o "$root/lib/millrace-loader" ./internal/loader
	fi
	cp -R LICENSE ./*.md docs scripts "$root"
	cp conf/*.xml conf/workers "$root/conf"
	rm "$root/scripts/release.sh"
	tar -C "$work" -czf "dist/$name.tar.gz" "$name"
	echo "dist/$name.tar.gz"
done
cd dist
sha256sum "millrace-$version"-*.tar.gz >"millrace-$version.sha256"
