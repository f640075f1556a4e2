#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <ranges>
#include <span>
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
  void record(const View<const std::int32_t>& experts, const View<const Scalar>& softmax) {
    selections.resize(to_size(softmax.cols()));
    probabilities.resize(to_size(softmax.cols()));
    for (Index row = 0; row < experts.rows(); ++row) {
      for (const std::int32_t expert : std::span(experts.row_data(row), to_size(experts.cols()))) {
        chosen.push_back(expert);
        ++selections[to_size(expert)];
      }
      for (Index expert = 0; expert < softmax.cols(); ++expert)
        probabilities[to_size(expert)] += static_cast<double>(softmax(row, expert));
    }
    tokens += experts.rows();
  }
};

/// One entry for each block; a dense block's stays empty. Steps add to it.
struct RoutingLog {
  std::vector<LayerRouting> layers;

  /// Takes in the log of later tokens through the same model.
  void add(const RoutingLog& later) {
    layers.resize(later.layers.size());
    for (auto&& [own, more] : std::views::zip(layers, later.layers)) {
      if (more.tokens == 0) continue;
      own.tokens += more.tokens;
      own.chosen.append_range(more.chosen);
      own.selections.resize(more.selections.size());
      own.probabilities.resize(more.probabilities.size());
      std::ranges::transform(own.selections, more.selections, own.selections.begin(), std::plus());
      std::ranges::transform(own.probabilities, more.probabilities, own.probabilities.begin(), std::plus());
    }
  }
};

namespace detail {

/// experts * the sum over them of (selections a token) * (mean probability), over the tokens of all these
/// layers: top_k when perfectly balanced.
inline double imbalance(std::span<const LayerRouting> layers) {
  double tokens = 0;
  std::size_t experts = 0;
  for (const LayerRouting& layer : layers) {
    tokens += static_cast<double>(layer.tokens);
    experts = (std::max)(experts, layer.selections.size());
  }
  double sum = 0;
  for (std::size_t expert = 0; expert < experts; ++expert) {
    double selections = 0;
    double probability = 0;
    for (const LayerRouting& layer : layers) {
      if (expert >= layer.selections.size()) continue;
      selections += static_cast<double>(layer.selections[expert]);
      probability += layer.probabilities[expert];
    }
    sum += selections * probability;
  }
  return tokens > 0 ? static_cast<double>(experts) * sum / (tokens * tokens) : 0;
}

}  // namespace detail

/// The load-balancing term that training adds to its loss, with its coefficient. Allocates nothing, so
/// `forward` cannot fail here, after its caches have advanced.
inline double aux_loss(const Config& config, const RoutingLog& log) {
  if (config.aux_loss == AuxLoss::pooled) return config.aux_coefficient * detail::imbalance(log.layers);
  double sum = 0;
  for (const LayerRouting& layer : log.layers) {
    if (layer.tokens == 0) continue;
    const Index top_k = std::ssize(layer.chosen) / layer.tokens;
    sum += detail::imbalance({&layer, 1}) / static_cast<double>(top_k * config.layers());
  }
  return config.aux_coefficient * sum;
}

/// Its gradient with respect to any one token's probabilities in a layer. None flows through the selections.
inline std::vector<double> aux_loss_backward(const Config& config, const RoutingLog& log, std::size_t layer) {
  const LayerRouting& own = log.layers[layer];
  const bool pooled = config.aux_loss == AuxLoss::pooled;
  std::vector<double> gradient;
  double tokens = 0;
  for (const LayerRouting& each : pooled ? std::span(log.layers) : std::span(&own, 1)) {
    tokens += static_cast<double>(each.tokens);
    gradient.resize((std::max)(gradient.size(), each.selections.size()));
    for (std::size_t expert = 0; expert < each.selections.size(); ++expert)
      gradient[expert] += static_cast<double>(each.selections[expert]);
  }
  if (own.tokens == 0) return {};
  const Index divisor = pooled ? 1 : std::ssize(own.chosen) / own.tokens * config.layers();
  const double factor = config.aux_coefficient * static_cast<double>(gradient.size()) / (tokens * tokens) /
                        static_cast<double>(divisor);
  gradient.resize(own.selections.size());
  for (double& each : gradient) each *= factor;
  return gradient;
}

}  // namespace gyre
