#pragma once

#include <Eigen/Core>
#include <cmath>
#include <vector>

#include "gyre/core/shared.hpp"
#include "gyre/core/types.hpp"

// What a quantized matrix keeps out of its codes, so that rounding costs less. With Q for what is rounded,
//   row o of W = Q[o] * scales + shares[o] * common_row
//   (W x)[o]   = Q[o] . (scales * (x - means)) + shares[o] * (common_row . x) + offsets[o]
// So a channel's mean meets exact weights, and a channel that is large meets finer ones.

namespace gyre::detail {

/// Each is [inputs]. Matrices that read the same inputs share one, so that those are rounded once.
struct InputConditioning {
  std::vector<Eigen::bfloat16> scales;
  std::vector<Eigen::bfloat16> means;
  std::vector<float> common_row = {};  // only a head has one: its rows are often much alike

  [[nodiscard]] Index bytes() const { return 4 * (std::ssize(scales) + std::ssize(common_row)); }
};

struct Conditioning {
  Shared<InputConditioning> inputs;
  std::vector<float> offsets = {};           // [outputs]; none if the means are 0
  std::vector<Eigen::bfloat16> shares = {};  // [outputs]; none without a common row

  /// Without those of `inputs`.
  [[nodiscard]] Index bytes() const { return 4 * std::ssize(offsets) + 2 * std::ssize(shares); }
};

/// For channels with these means and deviations. The square root splits a channel's
/// excess evenly between the rounding of its inputs and that of its weights.
inline InputConditioning conditioning_for(const std::vector<double>& means,
                                          const std::vector<double>& deviations) {
  double typical = 1e-30;
  for (const double deviation : deviations) typical += deviation / static_cast<double>(deviations.size());
  InputConditioning conditioning;
  for (std::size_t channel = 0; channel < means.size(); ++channel) {
    const double relative = deviations[channel] / typical + 0.02;  // a silent channel may speak yet
    conditioning.scales.emplace_back(static_cast<float>(1 / std::sqrt(relative)));
    conditioning.means.emplace_back(static_cast<float>(means[channel]));
  }
  return conditioning;
}

}  // namespace gyre::detail
