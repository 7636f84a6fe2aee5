#!/usr/bin/env bash
# Builds dist/ortrun-VERSION-OS-ARCH.tar.gz for this machine, and prints its path.
# Whoever unpacks it needs no Go, Python, npm or network.
#
#   scripts/release.sh [cpu|cuda]
#
# It needs Go, a C compiler, libjpeg-turbo's static library, and pip. VERSION
# replaces what git describes; JPEG_LICENCE names libjpeg-turbo's licence file.
set -euo pipefail
cd "$(dirname "$0")/.."

fail() {
  echo "release: $*" >&2
  exit 1
}

device=${1:-cpu}
version=${VERSION:-$(git describe --tags --always --dirty)}
name=ortrun-$version-$(go env GOOS)-$(go env GOARCH)
case $device in
cpu) ;;
cuda) name+=-cuda ;;
*) fail "the device is '$device', expected cpu or cuda" ;;
esac

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
out=$work/$name
ortrun=$out/ortrun$(go env GOEXE)
mkdir -p "$out"/{completions,man/man1,testdata,licenses/{go,libjpeg-turbo,onnxruntime}}

go build -trimpath -tags staticjpeg -ldflags "-s -w -X ortrun/internal/cli.releaseVersion=$version" -o "$ortrun" ./cmd/ortrun

# A cache of its own, so that the library is the pinned one and freshly checked.
ORTRUN_CACHE=$work/cache ORTRUN_ORT_LIB='' "$ortrun" setup --device "$device" >/dev/null
mv "$work"/cache/onnxruntime/*/{LICENSE,ThirdPartyNotices.txt} "$out/licenses/onnxruntime/" ||
  fail "ONNX Runtime came without its licences, which only pip's package has"
mv "$work"/cache/onnxruntime/*/* "$out/"

"$ortrun" completion bash >"$out/completions/ortrun.bash"
"$ortrun" completion zsh >"$out/completions/_ortrun"
"$ortrun" completion fish >"$out/completions/ortrun.fish"
"$ortrun" completion powershell >"$out/completions/ortrun.ps1"
go run ./scripts/manpages "$out/man/man1" "$version"
cp -R README.md LICENSE docs deploy "$out/"
cp -R testdata/photos "$out/testdata/"

# The licence of each module that is linked in.
go list -deps -tags staticjpeg -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/ortrun |
  sort -u | while read -r module folder; do
  mkdir -p "$out/licenses/$module"
  find "$folder" -mindepth 1 -maxdepth 1 \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -name 'NOTICE*' -o -name PATENTS \) \
    -exec cp -R {} "$out/licenses/$module/" \;
  [ -n "$(ls "$out/licenses/$module")" ] || fail "$module has no licence file"
done
cp "$(go list -m -f '{{.Dir}}' golang.org/x/image)/font/gofont/ttfs/README" "$out/licenses/go/FONTS"
cp "$(go env GOROOT)/LICENSE" "$out/licenses/go/"
for file in "${JPEG_LICENCE:-}" /usr/share/doc/libjpeg*turbo*/copyright /opt/homebrew/opt/jpeg-turbo/LICENSE.md; do
  [ ! -f "$file" ] || break
done
cp "$file" "$out/licenses/libjpeg-turbo/" || fail "set JPEG_LICENCE to libjpeg-turbo's licence file"
echo "This software is based in part on the work of the Independent JPEG Group." >"$out/licenses/libjpeg-turbo/NOTICE"

# Nothing ships that cannot find a shape with only what is in its own folder.
found=$(env -i ORTRUN_CACHE="$work/empty" "$ortrun" infer --offline -m demo "$out/testdata/photos/shapes.jpg")
[[ $found == *'"name":"circle"'* ]] || fail "the demo found no circle: $found"

chmod -R u+w,go+rX "$out"
mkdir -p dist
# The tar of macOS lacks --owner, and Homebrew installs GNU tar as gtar.
"$(command -v gtar || echo tar)" -czf "dist/$name.tar.gz" --owner=0 --group=0 --numeric-owner -C "$work" "$name"
(cd dist && shasum -a 256 "$name.tar.gz" >"$name.tar.gz.sha256")
echo "dist/$name.tar.gz"
