#pragma once

#include "gyre/families/common/llama_style.hpp"

namespace gyre::detail {

/// RMSNorm, RoPE, grouped KV heads and SwiGLU, with biases if the config asks.
inline Config read_llama(const JsonNode& settings) {
  Config config = read_llama_style(settings, {.sizes = {32000, 4096, 11008, 32, 32, 2048}});
  for (const HubLayer& layer : layers_of(settings, config)) {
    layer.attention_bias();
    layer.mlp_bias();
  }
  return config;
}

inline constexpr Family kLlama{"llama", read_llama, llama_names};

}  // namespace gyre::detail
