#pragma once

#include "gyre/families/common/llama_style.hpp"

namespace gyre::detail {

/// Llama with a sliding window.
inline Config read_mistral(const JsonNode& settings) {
  Config config = read_llama_style(settings, {.sizes = {32000, 4096, 14336, 32, 32, 131072}, .kv_heads = 8});
  for (const HubLayer& layer : layers_of(settings, config)) {
    layer.slide(layer.window(4096), /*by_pattern=*/true);
  }
  return config;
}

inline constexpr Family kMistral{"mistral", read_mistral, llama_names};

}  // namespace gyre::detail
