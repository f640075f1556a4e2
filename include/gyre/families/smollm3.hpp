#pragma once

#include <optional>

#include "gyre/families/common/llama_style.hpp"

namespace gyre::detail {

/// Llama with some layers that have no RoPE, and a window on those.
inline Config read_smollm3(const JsonNode& settings) {
  Config config = read_llama_style(
      settings,
      {.sizes = {128256, 2048, 11008, 36, 16, 32768}, .kv_heads = 4, .rope_base = 2e6, .tied_head = true});
  for (const HubLayer& layer : layers_of(settings, config)) {
    layer.attention_bias();
    layer.mlp_bias();
    const JsonNode listed = layer.item_of("no_rope_layers");  // where 1 means that the layer does rotate
    const bool no_rope =
        listed.is_null() ? layer.is_every("no_rope_layer_interval", 4) : listed.integer() == 0;
    if (no_rope) layer.block.attention().rope.reset();
    layer.slide(layer.switched_window(std::nullopt), no_rope);
  }
  return config;
}

inline constexpr Family kSmolLm3{"smollm3", read_smollm3, llama_names};

}  // namespace gyre::detail
