#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace gyre::benchmark {

template <class Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

/// Makes the compiler compute `result` although nothing reads it.
template <class T>
void keep(const T& result) {
  asm volatile("" : : "r"(&result) : "memory");
}

}  // namespace gyre::benchmark
