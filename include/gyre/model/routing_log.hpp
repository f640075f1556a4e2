#pragma once

#include <cstdint>
#include <vector>

#include "gyre/core/matrix.hpp"
#include "gyre/model/config.hpp"

namespace gyre {

/// What one router did with the tokens that it saw.
struct LayerRouting {
  Index tokens = 0;
  std::vector<std::int32_t> chosen = {};   // [tokens][top_k], best first
  std::vector<Index> selections = {};      // how often each routed expert was chosen
  std::vector<double> probabilities = {};  // each routed expert's softmax probability, summed over the tokens

  /// `experts` is [rows, top_k] and `softmax` [rows, routed experts].
  template <class Scalar>
  void record(View<const std::int32_t> experts, View<const Scalar> softmax) {
    selections.resize(to_size(softmax.cols()));
    probabilities.resize(to_size(softmax.cols()));
    for (Index row = 0; row < experts.rows(); ++row) {
      chosen.insert(chosen.end(), experts.row_data(row), experts.row_data(row) + experts.cols());
      for (Index slot = 0; slot < experts.cols(); ++slot) ++selections[to_size(experts(row, slot))];
      for (Index expert = 0; expert < softmax.cols(); ++expert)
        probabilities[to_size(expert)] += softmax(row, expert);
    }
    tokens += experts.rows();
  }

  /// experts * the sum over them of (selections a token) * (mean probability): top_k when perfectly balanced.
  [[nodiscard]] double imbalance() const {
    double sum = 0;
    for (std::size_t expert = 0; expert < selections.size(); ++expert) {
      sum += static_cast<double>(selections[expert]) * probabilities[expert];
    }
    const auto count = static_cast<double>(tokens);
    return tokens > 0 ? static_cast<double>(selections.size()) * sum / (count * count) : 0;
  }
};

/// One entry for each block; a dense block's stays empty. Steps add to it.
struct RoutingLog {
  std::vector<LayerRouting> layers;
};

/// The load-balancing term that training adds to its loss, with its coefficient.
inline double aux_loss(const Config& config, const RoutingLog& log) {
  double sum = 0;
  LayerRouting pooled;
  for (const LayerRouting& layer : log.layers) {
    if (layer.tokens == 0) continue;
    const Index top_k = std::ssize(layer.chosen) / layer.tokens;
    sum += layer.imbalance() / static_cast<double>(top_k * config.layers());
    pooled.tokens += layer.tokens;
    pooled.selections.resize((std::max)(pooled.selections.size(), layer.selections.size()));
    pooled.probabilities.resize(pooled.selections.size());
    for (std::size_t expert = 0; expert < layer.selections.size(); ++expert) {
      pooled.selections[expert] += layer.selections[expert];
      pooled.probabilities[expert] += layer.probabilities[expert];
    }
  }
  return config.aux_coefficient * (config.aux_loss == AuxLoss::pooled ? pooled.imbalance() : sum);
}

}  // namespace gyre
