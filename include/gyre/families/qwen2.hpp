#pragma once

#include "gyre/families/common/llama_style.hpp"

namespace gyre::detail {

/// Llama with biases of q, k and v, and a window on later layers.
inline Config read_qwen2(const JsonNode& settings) {
  Config config = read_llama_style(settings, {.sizes = {151936, 4096, 22016, 32, 32, 32768}, .kv_heads = 32});
  for (const HubLayer& layer : layers_of(settings, config)) {
    layer.block.attention().qkv_bias = true;
    layer.slide(layer.switched_window(4096), layer.past_max_window_layers());
  }
  return config;
}

inline constexpr Family kQwen2{"qwen2", read_qwen2, llama_names};

}  // namespace gyre::detail
