# shellcheck shell=bash
# Builds and runs ortrun for another platform on x86-64 Debian or Ubuntu. Source it in the
# root of the checkout, and then use go as usual:
#
#   . scripts/cross.sh
#   cross_install linux/arm64 windows/amd64    # once, with apt
#   cross_use windows/amd64
#   go test -exec "$EMULATOR" ./internal/tensor
#
# What it builds is kept in ~/.cache/ortrun-ci.

cross_cache=${XDG_CACHE_HOME:-$HOME/.cache}/ortrun-ci/cross
cross_scripts=$PWD/scripts

# cross_missing PLATFORM prints the Debian packages that are still to be installed.
cross_missing() {
  local package packages=(cmake make)
  case $1 in
  linux/arm64) packages+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross libstdc++6-arm64-cross qemu-user) ;;
  windows/amd64) packages+=(gcc-mingw-w64-x86-64-win32 nasm wine wine64) ;;
  esac
  for package in "${packages[@]}"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || echo "$package"
  done
}

cross_install() {
  local platform packages=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -y)
  for platform; do
    mapfile -t -O "${#packages[@]}" packages < <(cross_missing "$platform")
  done
  ((${#packages[@]})) || return 0
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  "${apt[@]}" update && "${apt[@]}" install --no-install-recommends "${packages[@]}" >/dev/null
}

# cross_use PLATFORM sets Go's variables for that platform. It also sets EMULATOR to a program
# that runs what Go builds, and JPEG_LIBRARY and JPEG_LICENCE to the files of libjpeg-turbo.
cross_use() {
  local missing folder=$cross_cache/${1/\//-}
  case $1 in
  linux/arm64) export CC=aarch64-linux-gnu-gcc ;;
  windows/amd64) export CC=x86_64-w64-mingw32-gcc-win32 ;;
  *)
    echo "cannot build for $1 here, only for linux/arm64 and windows/amd64" >&2
    return 1
    ;;
  esac
  missing=$(cross_missing "$1" | xargs)
  if [ -n "$missing" ]; then
    echo "to build for $1, run: sudo apt-get install --no-install-recommends $missing" >&2
    return 1
  fi
  export GOOS=${1%/*} GOARCH=${1#*/} CGO_ENABLED=1 GOFLAGS="-trimpath -tags=staticjpeg"
  export CGO_CPPFLAGS=-I$folder/jpeg/include CGO_LDFLAGS=-L$folder/jpeg/lib
  export EMULATOR=$folder/emulator/run JPEG_LIBRARY=$folder/jpeg/lib/libjpeg.a JPEG_LICENCE=$folder/jpeg/LICENSE.md
  [ "$GOOS" != windows ] || GOFLAGS+=" -overlay=$folder/emulator/overlay.json"
  cross_once "$folder/jpeg" cross_build_jpeg && cross_once "$folder/emulator" "cross_emulate_$GOOS"
}

# cross_start keeps wine's server running until cross_stop, so that programs start sooner.
cross_start() {
  [ "$GOOS" = windows ] || return 0
  export WINEPREFIX=${EMULATOR%/run}/prefix
  { wineserver --persistent || true; "$EMULATOR" wineboot; } </dev/null >/dev/null 2>&1
}

cross_stop() { [ "${GOOS:-}" != windows ] || WINEPREFIX=${EMULATOR%/run}/prefix wineserver --kill; }

# cross_once FOLDER FUNCTION runs the function in that folder, unless it has succeeded there before.
cross_once() {
  [ ! -e "$1/done" ] || return 0
  rm -rf "$1" && mkdir -p "$1" || return
  # In a shell of its own, since a caller's && would switch off set -e in this one.
  if ! (cd "$1" && cross_scripts=$cross_scripts bash -euo pipefail -c "$(declare -f); $2") >"$1/log" 2>&1; then
    tail -n 30 "$1/log" >&2
    return 1
  fi
  touch "$1/done"
}

# Debian has no libjpeg-turbo for MinGW, so this fetches the source of the one that it
# has. apt gets lists of its own, so that the system's stay as they are.
cross_fetch_jpeg() {
  local list apt=(apt-get -qq -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$PWD/sources"
    -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD")
  mkdir -p sources lists/partial
  for list in /etc/apt/sources.list /etc/apt/sources.list.d/{debian,ubuntu}.sources; do
    [ ! -f "$list" ] || sed -E 's/^deb /deb-src /; s/^Types:.*/Types: deb-src/' "$list" >"sources/${list##*/}"
  done
  "${apt[@]}" update
  "${apt[@]}" source --download-only libjpeg-turbo
  tar -xf libjpeg-turbo_*.orig.tar.?z --strip-components=1
  # Debian's patches include its security fixes.
  tar -xf libjpeg-turbo_*.debian.tar.?z
  { grep -sv '^#' debian/patches/series || true; } | xargs -r -I PATCH patch -p1 -i debian/patches/PATCH
}

cross_build_jpeg() {
  local system=(-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64)
  [ "$GOOS" = linux ] || system=(-DCMAKE_SYSTEM_NAME=Windows -DCMAKE_SYSTEM_PROCESSOR=AMD64)
  mkdir source include lib
  (cd source && cross_fetch_jpeg)
  cmake -S source -B build "${system[@]}" -DCMAKE_INSTALL_PREFIX="$PWD" -DCMAKE_POSITION_INDEPENDENT_CODE=ON \
    -DENABLE_SHARED=OFF -DWITH_TURBOJPEG=OFF -DREQUIRE_SIMD=ON
  cmake --build build --target jpeg-static --parallel 2
  cp build/jconfig.h source/{jpeglib,jmorecfg,jerror}.h include/
  cp build/libjpeg.a lib/
  cp source/LICENSE.md .
  rm -rf source build
}

# ONNX Runtime crashes while it loads unless /proc/cpuinfo describes an Arm processor for
# each core. qemu looks for every file in this folder first.
cross_emulate_linux() {
  local core
  mkdir proc
  ln -s /usr/aarch64-linux-gnu/lib lib
  for ((core = 0; core < $(nproc --all); core++)); do
    printf '%s\t: %s\n' processor "$core" BogoMIPS 50.00 \
      Features 'fp asimd aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp' \
      'CPU implementer' 0x41 'CPU architecture' 8 'CPU variant' 0x3 'CPU part' 0xd0c 'CPU revision' 1
    echo
  done >proc/cpuinfo
  printf '#!/bin/bash\nexec qemu-aarch64 -cpu neoverse-n1 -L %q "$@"\n' "$PWD" >run
  chmod +x run
}

# The overrides keep wine from offering to download .NET and a browser.
cross_emulate_windows() {
  printf '#!/bin/bash\nexport WINEPREFIX=%q WINEDEBUG=-all WINEDLLOVERRIDES="mscoree,mshtml=" LC_ALL=C.UTF-8\n' "$PWD/prefix" >run
  echo 'exec wine "$@"' >>run
  chmod +x run
  ./run wineboot --init
  # ONNX Runtime lists the graphics cards, and complains if wine finds no display for that.
  ./run reg add 'HKCU\Software\Wine\Direct3D' /v renderer /d no3d /f
  ./run reg add 'HKCU\Software\Wine\Drivers' /v Graphics /d null /f
  WINEPREFIX=$PWD/prefix wineserver --wait
  local library=prefix/drive_c/windows/system32/bcryptprimitives.dll
  [ -e "$library" ] || "$CC" -shared -o "$library" "$cross_scripts/shims/wine_random.c" -ladvapi32
  # This file is added to Go's package testing, so it is in no program that we ship.
  cp "$cross_scripts/shims/wine_testing.go.txt" testing.go.txt
  printf '{"Replace": {"%s": "%s"}}' "$(go env GOROOT)/src/testing/wine_windows.go" "$PWD/testing.go.txt" >overlay.json
}
