#pragma once

// All that the sets and the loops need, included before any target region opens.

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <limits>
#include <numbers>
#include <type_traits>
#include <utility>

#include "gyre/simd/instruction_set.hpp"
#include "gyre/simd/jobs.hpp"
#include "gyre/simd/targets.hpp"

namespace gyre::detail {

/// The coefficients of the Taylor series of exp(rate * x), lowest power first.
template <class Scalar, std::size_t Terms>
constexpr std::array<Scalar, Terms> exp_series(double rate) {
  std::array<Scalar, Terms> series{};
  double term = 1;
  for (std::size_t power = 0; power < Terms; ++power) {
    series[power] = static_cast<Scalar>(term);
    term *= rate / static_cast<double>(power + 1);
  }
  return series;
}

/// Asks for a cache line ahead of its use. Any address will do.
GYRE_INLINE void prefetch([[maybe_unused]] std::uintptr_t address) {
#ifdef __GNUC__
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
#endif
}

/// sums[rows, width] += x[rows, depth] * weights[depth, width], summed in the order of depth.
template <class Scalar, class Stored>
struct FloatTiles {
  const Scalar* const* x;  // a pointer to each row
  Index first_input;       // where in those rows depth starts
  const Stored* weights;
  Index weight_stride;
  Index depth;
  Scalar* sums;
  Index sum_stride;
  bool fresh;  // the sums start from zero
};

/// The same for one group of quantized inputs and weights.
struct ByteTiles {
  const InputGroup* const* x;
  Index group;
  const std::uint32_t* weights;  // [depth][weight_stride], four bytes in each word
  Index weight_stride;
  Index depth;  // in words
  const Eigen::bfloat16* scales;
  float* sums;
  Index sum_stride;
  bool fresh;
};

/// Memory to prefetch, a little at each step of each tile, while the tiles work on what came before it.
struct Upcoming {
  std::uintptr_t address;
  Index bytes;
};

inline Upcoming after(const void* current, Index bytes) {
  return {reinterpret_cast<std::uintptr_t>(current) + to_size(bytes), bytes};
}

}  // namespace gyre::detail
