#!/usr/bin/env bash
# Prints the CPU time and memory that gyre costs a compiler at -O2, beside a program that includes Eigen and
# nlohmann_json and multiplies two matrices. Needs GNU time.
set -euo pipefail
cd "$(dirname "$0")/../.."
read -ra eigen <<<"$(pkg-config --cflags eigen3)"

# measure NAME ARGUMENTS...
measure() {
  command time -f "%U %S %M" "${CXX:-g++}" -std=c++20 -O2 -Iinclude "${eigen[@]}" -c -o /dev/null "${@:2}" 2>&1 |
    awk -v name="$1" 'END { printf "%-42s %5.1f s %5.0f MB\n", name, $1 + $2, $3 / 1024 }'
}

measure "Eigen, nlohmann_json and a product" -xc++ - <<'END'
#include <Eigen/Dense>
#include <nlohmann/json.hpp>
Eigen::MatrixXf product(const Eigen::MatrixXf& a, const Eigen::MatrixXf& b) { return a * b; }
END
measure "one kernel (rms_norm)" tests/package/consumer/one_kernel.cpp
measure "the README's program" examples/generate.cpp
measure "the same, with GYRE_SEPARATE_COMPILATION" examples/generate.cpp -DGYRE_SEPARATE_COMPILATION
measure "gyre/instantiate.hpp" cmake/instantiate.cpp
