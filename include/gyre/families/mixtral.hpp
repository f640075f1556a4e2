#pragma once

#include <optional>

#include "gyre/families/common/llama_style.hpp"

namespace gyre::detail {

/// Mistral with experts.
inline Config read_mixtral(const JsonNode& settings) {
  Config config = read_llama_style(settings, {.sizes = {32000, 4096, 14336, 32, 32, 131072},
                                              .kv_heads = 8,
                                              .rope_base = 1e6,
                                              .epsilon = 1e-5,
                                              .aux_coefficient = 0.001});
  for (const HubLayer& layer : layers_of(settings, config)) {
    layer.block.attention().window = layer.window(std::nullopt);
    layer.route(/*experts=*/8, /*top_k=*/2, /*renormalize=*/true);
  }
  return config;
}

inline TensorNames mixtral_names() {
  TensorNames names = llama_names();
  names.customary = {"block_sparse_moe"};
  return names;
}

inline constexpr Family kMixtral{"mixtral", read_mixtral, mixtral_names};

}  // namespace gyre::detail
