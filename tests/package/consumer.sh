#!/usr/bin/env bash
# usage: consumer.sh archive|kernels|git SOURCE_DIR BUILD_DIR
# Builds and runs consumer/ outside the checkout: against a CPack archive, against its gyre::kernels alone,
# or with the last commit fetched from a git URL.
set -euo pipefail
way=$1 source_dir=$2 build_dir=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -r "$source_dir/tests/package/consumer" .

if [[ $way == git ]]; then
  options=("-DGYRE_URL=file://$source_dir" "-DGYRE_COMMIT=$(git -C "$source_dir" rev-parse HEAD)")
else
  cpack --config "$build_dir/CPackConfig.cmake" -B "$work"
  mkdir prefix
  tar -xf gyre-*.tar.gz -C prefix --strip-components=1
  [[ ! -e $build_dir/gyre ]] || prefix/bin/gyre --version
  options=("-DCMAKE_PREFIX_PATH=$work/prefix")
fi
cmake -S consumer -B build "-DWAY=$way" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON "${options[@]}"
cmake --build build
build/consumer "$source_dir/examples/models/tiny-top2"

# gyre gave the consumer no flags, no tests and nothing to install.
if grep -E ' -[mOWf]' build/compile_commands.json; then exit 1; fi
ctest --test-dir build --show-only | grep 'Total Tests: 0'
cmake --install build --prefix installed
[[ ! -e installed ]]
