#!/usr/bin/env bash
# Builds dist/ortrun-VERSION-OS-ARCH.tar.gz, or .zip for Windows, and prints its path.
# Whoever unpacks it needs no Go, Python, npm or network.
#
#   scripts/release.sh [cpu|cuda] [linux/arm64|windows/amd64]
#
# The default is this machine's platform, which needs Go, a C compiler, libjpeg-turbo's
# static library, and Python with pip. For another, it names the packages to install.
# VERSION replaces what git describes, DIST replaces dist, and JPEG_LICENCE names
# libjpeg-turbo's licence file.
set -euo pipefail
cd "$(dirname "$0")/.."

# Microsoft's builds of ONNX Runtime need this glibc, and ortrun must not need a newer one.
glibc=2.28
zig=0.15.2

fail() {
  echo "release: $*" >&2
  exit 1
}

host=$(go env GOHOSTOS)/$(go env GOHOSTARCH)
device=cpu platform=$host
for argument; do
  case $argument in
  cpu | cuda) device=$argument ;;
  */*) platform=$argument ;;
  *) fail "the argument is '$argument', expected cpu, cuda or a platform such as linux/arm64" ;;
  esac
done
version=${VERSION:-$(git describe --tags --always --dirty)}
name=ortrun-$version-${platform/\//-}
[ "$device" = cpu ] || name+=-$device

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
out=$work/$name
go run ./scripts/getlibrary "$platform" "$device" "$out"
mkdir -p "$out"/{completions,man/man1,testdata,licenses/{go,libjpeg-turbo,onnxruntime}}
mv "$out"/{LICENSE,ThirdPartyNotices.txt} "$out/licenses/onnxruntime/"

export GOFLAGS="-trimpath -tags=staticjpeg"
EMULATOR=env
if [ "$platform" != "$host" ]; then
  . scripts/cross.sh
  cross_use "$platform"
fi

# Zig's linker can offer only the symbols of an old glibc. The C is still compiled by the
# usual compiler, as it is for the tests.
write_linker() {
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/ortrun-ci/zig-$zig compiler jpeg
  [ -d "$folder/ziglang" ] || python3 -m pip install --quiet --disable-pip-version-check --target "$folder" "ziglang==$zig" >&2
  compiler=$(go env CC)
  jpeg=${JPEG_LIBRARY:-$($compiler -print-file-name=libjpeg.a)} # Zig does not know -l:libjpeg.a
  $compiler -c -O2 -fPIC -o "$work/old_glibc.o" scripts/shims/old_glibc.c
  cat >"$1" <<END
#!/bin/bash
exec "$folder/ziglang/zig" cc -target $($compiler -dumpmachine | cut -d- -f1)-linux-gnu.$glibc \\
  "\${@/#-l:libjpeg.a/$jpeg}" "$work/old_glibc.o" -lresolv "$($compiler -print-libgcc-file-name)"
END
  chmod +x "$1"
}

flags="-s -w -X ortrun/internal/cli.releaseVersion=$version"
if [[ $platform == linux/* ]]; then
  write_linker "$work/linker"
  flags+=" -extld $work/linker"
fi
program=$out/ortrun$(go env GOEXE)
go build -ldflags "$flags" -o "$program" ./cmd/ortrun
ortrun() { "$EMULATOR" "$program" "$@"; }

ortrun completion bash >"$out/completions/ortrun.bash"
ortrun completion zsh >"$out/completions/_ortrun"
ortrun completion fish >"$out/completions/ortrun.fish"
ortrun completion powershell >"$out/completions/ortrun.ps1"
if [[ $platform == windows/* ]]; then
  rm -r "$out/man"
else
  go run -exec "$EMULATOR" ./scripts/manpages "$out/man/man1" "$version"
fi
cp -R README.md LICENSE docs deploy "$out/"
cp -R testdata/photos "$out/testdata/"

# The licence of each module that is linked in.
go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/ortrun |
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
if [[ $platform == windows/* && $platform != "$host" ]]; then
  mkdir "$out/licenses/mingw-w64"
  cp /usr/share/doc/mingw-w64-common/copyright "$out/licenses/mingw-w64/"
fi

# Nothing ships that cannot find a shape with only what is in its own folder.
(
  unset "${!ORTRUN_@}" LD_LIBRARY_PATH
  cd "$out"
  ORTRUN_CACHE=$work/empty ortrun infer --offline -m demo testdata/photos/shapes.jpg --expect circle==2 >/dev/null
) || fail "the demo does not run"

chmod -R u+w,go+rX "$out"
dist=${DIST:-dist}
mkdir -p "$dist"
if [[ $platform == windows/* ]]; then
  archive=$name.zip
  python3 -m zipfile --create "$dist/$archive" "$out"
else
  archive=$name.tar.gz
  # The tar of macOS lacks --owner, and Homebrew installs GNU tar as gtar.
  "$(command -v gtar || echo tar)" -czf "$dist/$archive" --owner=0 --group=0 --numeric-owner -C "$work" "$name"
fi
(cd "$dist" && shasum -a 256 "$archive" >"$archive.sha256")
echo "$dist/$archive"
