#pragma once

#include <cmath>

#include "gyre/core/error.hpp"
#include "gyre/core/finite.hpp"
#include "gyre/core/types.hpp"

namespace gyre {

/// The SwiGLU width h in [1, pool_width] whose 3 * width * h parameters come nearest to `budget`.
/// A budget half-way between two widths gets the wider.
inline Index budget_width(double budget, Index width, Index pool_width) {
  require(is_finite(budget), "the parameter budget must be finite, not {}", budget);
  require(width > 0, "the input width must be positive, not {}", width);
  require(pool_width > 0, "the weight pool's width must be positive, not {}", pool_width);
  const double nearest = std::floor(budget / (3 * static_cast<double>(width)) + 0.5);
  if (nearest >= static_cast<double>(pool_width)) return pool_width;
  return nearest < 1 ? 1 : static_cast<Index>(nearest);
}

}  // namespace gyre
