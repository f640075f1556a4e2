#!/usr/bin/env bash
# usage: compile_cost.sh [ROUNDS]
# Prints the CPU time and memory that gyre costs a compiler at -O2, beside a program that includes Eigen and
# nlohmann_json and multiplies two matrices. The files take turns; times are medians. Needs GNU time.
set -euo pipefail
export LC_ALL=C
cd "$(dirname "$0")/../.."
rounds=${1:-3}
read -ra eigen <<<"$(pkg-config --cflags eigen3)"
results=$(mktemp)
trap 'rm "$results"' EXIT

# measure NAME ARGUMENTS...
measure() {
  command time -ao "$results" -f "$1|%U|%S|%M" \
    "${CXX:-g++}" -std=c++23 -O2 -Iinclude "${eigen[@]}" -c -o /dev/null "${@:2}"
}

for _ in $(seq "$rounds"); do
  measure "Eigen, nlohmann_json and a product" -xc++ - <<'END'
#include <Eigen/Dense>
#include <nlohmann/json.hpp>
Eigen::MatrixXf product(const Eigen::MatrixXf& a, const Eigen::MatrixXf& b) { return a * b; }
END
  measure "one kernel (rms_norm)" tests/package/consumer/one_kernel.cpp
  measure "the README's program" examples/chat.cpp
  measure "the same, with GYRE_SEPARATE_COMPILATION" examples/chat.cpp -DGYRE_SEPARATE_COMPILATION
done

awk -F'|' '{ print $2 + $3 "|" $4 / 1024 "|" $1 }' "$results" | sort -n |
  awk -F'|' -v middle=$(((rounds + 1) / 2)) '++seen[$3] == middle { printf "%-42s %5.1f s %5.0f MB\n", $3, $1, $2 }'
