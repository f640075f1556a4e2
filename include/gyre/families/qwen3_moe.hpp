#pragma once

#include "gyre/families/qwen2_moe.hpp"

namespace gyre::detail {

/// Qwen3 with experts.
inline Config read_qwen3_moe(const JsonNode& settings) {
  Config config = read_llama_style(
      settings, {.sizes = {151936, 2048, 6144, 24, 32, 32768}, .kv_heads = 4, .aux_coefficient = 0.001});
  for (const HubLayer& layer : layers_of(settings, config)) {
    layer.attention_bias();
    layer.block.attention().qk_norm = QkNorm::per_head;
    layer.block.attention().window = layer.switched_window(4096);
    route_as_qwen(layer, /*experts=*/128, /*top_k=*/8, /*width=*/768);
  }
  return config;
}

inline constexpr Family kQwen3Moe{"qwen3_moe", read_qwen3_moe, llama_names};

}  // namespace gyre::detail
