#!/usr/bin/env bash
# Checks that each header compiles alone without a warning, and that only those that read files bring JSON.
set -euo pipefail
cd "$(dirname "$0")/../../include"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
read -ra eigen <<<"$(pkg-config --cflags eigen3 | sed 's/-I/-isystem /')"
compile=(clang++ -std=c++20 -I. "${eigen[@]}" -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror)
status=0

for header in $(find gyre -name '*.hpp' | sort); do
  included=$("${compile[@]}" -M -xc++ - <<<"#include <$header>")
  if [[ $included == *nlohmann* && ! $header =~ ^gyre/(io/|text|gyre.hpp|instantiate.hpp) ]]; then
    echo "$header brings JSON"
    status=1
  fi

  # Of the slow headers, just those that this one includes anyway are precompiled.
  slow=$(for name in Eigen/Core nlohmann/json.hpp gyre/simd/dispatch.hpp; do
    [[ $included != *$name* || $header == "$name" ]] || echo "#include <$name>"
  done)
  prefix=$work/$(cksum <<<"$slow" | cut -d' ' -f1).hpp
  if [[ ! -e $prefix ]]; then
    echo "$slow" >"$prefix"
    "${compile[@]}" -fpch-instantiate-templates -xc++-header "$prefix" -o "$prefix.gch"
  fi
  "${compile[@]}" -include "$prefix" -fsyntax-only -xc++ - <<<"#include <$header>" || status=1
done
exit $status
