#pragma once

#include "gyre/families/granite.hpp"

namespace gyre::detail {

/// Granite with experts.
inline Config read_granitemoe(const JsonNode& settings) {
  Config config =
      read_llama_style(settings, {.sizes = {32000, 4096, 11008, 32, 32, 2048}, .aux_coefficient = 0.001});
  read_granite_multipliers(settings, config);
  for (const HubLayer& layer : layers_of(settings, config)) {
    layer.attention_bias();
    layer.route(/*experts=*/8, /*top_k=*/2, /*renormalize=*/true);
  }
  return config;
}

inline TensorNames granitemoe_names() {
  TensorNames names = llama_names();
  names.customary = {"router.layer", "input_linear", "output_linear"};
  return names;
}

inline constexpr Family kGraniteMoe{"granitemoe", read_granitemoe, granitemoe_names};

}  // namespace gyre::detail
