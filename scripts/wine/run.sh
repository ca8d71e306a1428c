#!/usr/bin/env bash
# Runs the portable tests and the demo on Windows Node under Wine. It needs Debian 12 on x86-64, micromamba, and root for
# apt. What it installs and builds is kept in $WINE_WORK, so only the first run takes long.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
checkout=$(dirname "$(dirname "$here")")
work=${WINE_WORK:-${TMPDIR:-/tmp}/pi-subagent-wine}
drive=$work/prefix/drive_c
mingw=x86_64-w64-mingw32
mkdir -p "$work/bin" "$work/home"

# Wine passes its environment on to Windows programs, so it gets none of this machine's.
in_prefix() {
  env -i PATH=/usr/bin:/bin HOME="$work/home" LANG=C.UTF-8 WINEPREFIX="$work/prefix" WINEDEBUG=-all \
    WINEDLLOVERRIDES='mscoree,mshtml=' WINEPATH='C:\bin;C:\node' NO_COLOR=1 NODE_OPTIONS='--require C:/bin/no-keep-alive.cjs' "$@"
}

install_packages() {
  local packages=(wine wine64 gcc-mingw-w64-x86-64-win32 libz-mingw-w64-dev make xz-utils)
  dpkg -s "${packages[@]}" >/dev/null 2>&1 && return
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
}

install_node() {
  [ -e "$work/node/node.exe" ] ||
    micromamba create --yes --quiet --prefix "$work/node" --platform win-64 --override-channels --channel conda-forge 'nodejs>=22.19,<23'
}

# Neither Debian nor conda-forge offers git for Windows, so it is cross-compiled from Debian's source package.
build_git() (
  [ -e "$work/bin/git.exe" ] && return
  mkdir -p "$work/git/apt/sources" "$work/git/apt/lists/partial"
  cd "$work/git"
  sed 's/^Types: .*/Types: deb-src/' /etc/apt/sources.list.d/debian.sources >apt/sources/debian.sources
  local apt=(apt-get -qq -o Dir::Etc::sourcelist=/dev/null -o "Dir::Etc::sourceparts=$PWD/apt/sources")
  apt+=(-o "Dir::State::lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt")
  "${apt[@]}" update
  "${apt[@]}" source --download-only git
  tar --extract --strip-components=1 --file git_*.orig.tar.xz
  # git includes three of Windows's headers in a case that MinGW on Linux does not have.
  for header in NTSecAPI Psapi tlHelp32; do echo "#include <${header,,}.h>" >"compat/$header.h"; done
  make -f Makefile -f "$here/git.mk" -j"$(nproc)" uname_S=MINGW uname_O=Msys uname_M=x86_64 uname_R=3 MSYSTEM=MINGW64 \
    CC=$mingw-gcc AR=$mingw-ar RC="$mingw-windres -O coff" CFLAGS='-O0 -w' prefix=/mingw64 USE_LIBPCRE= USE_GETTEXT_SCHEME= \
    NO_CURL=1 NO_EXPAT=1 NO_GETTEXT=1 NO_ICONV=1 NO_OPENSSL=1 git.exe
  cp "/usr/$mingw/lib/zlib1.dll" "$($mingw-gcc -print-file-name=libssp-0.dll)" git.exe "$work/bin"
)

build_stand_ins() {
  $mingw-gcc -municode -o "$work/bin/bash.exe" "$here/bash.c"
  $mingw-gcc -shared -o "$work/node/bcryptprimitives.dll" "$here/bcryptprimitives.c"
  printf '@del %%*\r\n' >"$work/bin/rm.cmd"
  cp "$here/no-keep-alive.cjs" "$work/bin"
}

create_prefix() {
  if [ ! -e "$drive" ]; then
    in_prefix wineboot --init
    in_prefix wine winecfg -v win10
    in_prefix wineserver --wait
  fi
  mkdir -p "$drive/Program Files/Git"
  for folder in bin node "Program Files/Git/bin"; do ln -sfn "$work/${folder##*/}" "$drive/$folder"; done
}

# The copy has the packages that npm would choose on Windows, and a space in its path.
copy_project() (
  mkdir -p "$drive/my extension"
  cd "$drive/my extension"
  rm -rf agents docs eval scripts src test
  cp -r "$checkout"/{agents,docs,eval,scripts,src,test,master.md,package.json,vitest.config.ts,.npmrc} .
  cmp -s "$checkout/package-lock.json" node_modules/.installed-lock && return
  cp "$checkout/package-lock.json" .
  npm ci --os=win32 --cpu=x64 --include=dev --ignore-scripts --no-audit --no-fund
  cp package-lock.json node_modules/.installed-lock
)

# Windows Node cannot write to a Unix pipe or terminal, so its output goes through a file.
run_node() {
  local status=0
  (cd "$drive/my extension" && in_prefix timeout 1200 wine 'C:\node\node.exe' "$@") </dev/null >"$work/output" 2>&1 || status=$?
  cat "$work/output"
  return $status
}

trap 'status=$?; [ -n "${step-}" ] && tail -n 20 "$work/setup.log"; [ -e "$drive" ] && in_prefix wineserver --kill; exit $status' EXIT
for step in install_packages install_node build_git build_stand_ins create_prefix copy_project; do
  echo "${step//_/ }"
  "$step" >"$work/setup.log" 2>&1
done
step=

if [ $# -gt 0 ]; then
  run_node "$@"
else
  run_node node_modules/vitest/vitest.mjs run --mode portable --maxWorkers 2
  run_node scripts/demo.ts | tail -n 8
fi
