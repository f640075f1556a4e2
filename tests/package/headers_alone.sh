#!/usr/bin/env bash
# usage: headers_alone.sh [gyre/HEADER...]
# Checks that each header compiles alone without a warning, and that only those that read files bring JSON. By default
# it takes those that a program may include: the top ones, each kernel's and layer's, and all that the manual names.
set -euo pipefail
cd "$(dirname "$0")/../../include"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
eigen=$(pkg-config --variable=prefix eigen3)/include/eigen3
gcc_install_dir=$(dirname "$(g++ -print-libgcc-file-name)")

compile() {
  clang++-22 --gcc-install-dir="$gcc_install_dir" -std=c++23 -I. -isystem "$eigen" \
    -DGYRE_SEPARATE_{COMPILATION,TRAINING} \
    -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror "$@"
}

check() {
  local header=$1 included slow prefix
  included=$(compile -M -xc++ - <<<"#include <$header>") || return 1
  if [[ $included == *nlohmann* && ! $header =~ ^gyre/(families/|io/|quantize|text|train|gyre.hpp|instantiate.hpp) ]]; then
    echo "$header brings JSON"
    return 1
  fi

  # Of the slow headers, just those that this one includes anyway are precompiled.
  slow=$(for name in Eigen/Core nlohmann/json.hpp gyre/{core/error,simd/dispatch,kernels/linear,model/transformer}.hpp \
    gyre/{io/json/parse,text/tokenizer/tokenizer,text/template/values/value}.hpp; do
    [[ $included != *$name* || $header == "$name" ]] || echo "#include <$name>"
  done)
  prefix=$work/$(cksum <<<"$slow" | cut -d' ' -f1).hpp
  (
    flock 9
    [[ ! -e $prefix ]] || exit 0
    echo "$slow" >"$prefix"
    compile -fpch-instantiate-templates -xc++-header "$prefix" -o "$prefix.pch"
  ) 9>"$prefix.lock" || return 1
  compile -include-pch "$prefix.pch" -fsyntax-only -xc++ - <<<"#include <$header>"
}
export -f compile check
export work eigen gcc_install_dir

public_headers() {
  { ls gyre/*.hpp && grep -rhoE 'gyre/[a-z_0-9/]+\.hpp' gyre/{kernels,layers}.hpp ../README.md ../docs; } |
    grep -v train/instantiate.hpp | sort -u  # which every build compiles alone
}

if [[ $# == 0 ]]; then public_headers; else printf '%s\n' "$@"; fi |
  xargs -n 1 -P "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" bash -c 'check "$1"' check
