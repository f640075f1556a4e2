#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "gyre/model/encoder/encoder_layers.hpp"
#include "gyre/model/model_layers.hpp"

// A model's parameters, as its layers declare them. None of this allocates a weight.

namespace gyre {
namespace detail {

/// Has the layers of a decoder or an encoder ask for their weights, and drops them.
inline void ask_for_all(const Config& config, WeightReader<float>& weights) {
  if (config.encoder)
    read_encoder_layers(config, weights);
  else
    read_layers(config, weights);
}

}  // namespace detail

/// Calls `visit` for each of a model's parameters, one at a time, and counts them. A tied head is not among
/// them.
inline ParameterCounts for_each_parameter(const Config& config, std::function<void(const Parameter&)> visit) {
  Inventory inventory(std::move(visit));
  WeightReader<float> weights(inventory);
  detail::ask_for_all(config, weights);
  return inventory.counts();
}

inline std::vector<Parameter> parameters(const Config& config) {
  std::vector<Parameter> all;
  for_each_parameter(config, [&](const Parameter& parameter) { all.push_back(parameter); });
  return all;
}

inline ParameterCounts parameter_counts(const Config& config) { return for_each_parameter(config, {}); }

}  // namespace gyre
