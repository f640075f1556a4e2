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

#include "gyre/core/finite.hpp"
#include "gyre/simd/backward_jobs.hpp"
#include "gyre/simd/instruction_set.hpp"
#include "gyre/simd/jobs.hpp"
#include "gyre/simd/recurrent_jobs.hpp"
#include "gyre/simd/small_jobs.hpp"
#include "gyre/simd/stream_count.hpp"
#include "gyre/simd/targets.hpp"
#include "gyre/simd/tile_jobs.hpp"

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

}  // namespace gyre::detail
