#pragma once

#include "gyre/families/common/llama_style.hpp"

namespace gyre::detail {

/// Llama with norms of q and k, and a window on later layers.
inline Config read_qwen3(const JsonNode& settings) {
  Config config = read_llama_style(
      settings, {.sizes = {151936, 4096, 22016, 32, 32, 32768}, .kv_heads = 32, .head_dim = 128});
  for (const HubLayer& layer : layers_of(settings, config)) {
    layer.attention_bias();
    layer.block.attention().qk_norm = QkNorm::per_head;
    layer.slide(layer.switched_window(4096), layer.past_max_window_layers());
  }
  return config;
}

inline constexpr Family kQwen3{"qwen3", read_qwen3, llama_names};

}  // namespace gyre::detail
