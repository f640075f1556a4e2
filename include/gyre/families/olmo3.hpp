#pragma once

#include <optional>

#include "gyre/families/olmo2.hpp"

namespace gyre::detail {

/// OLMo 2 with a window on three layers in four, which have a RoPE of their own.
inline Config read_olmo3(const JsonNode& settings) {
  constexpr double kBase =
      5e5;  // as in transformers, "rope_theta" changes it only for the layers with no window
  Config config = read_olmo_style(settings, std::nullopt);
  const RopeByWindow rope = read_rope_by_window(settings, config.context_length.value_or(0),
                                                settings["rope_theta"].number_or(kBase), kBase);
  for (const HubLayer& layer : layers_of(settings, config)) {
    layer.must_slide(layer.window(4096), /*by_pattern=*/layer.index % 4 != 3);
    AttentionConfig& attention = layer.block.attention();
    attention.rope = attention.window ? rope.local : rope.global;
  }
  return config;
}

inline constexpr Family kOlmo3{"olmo3", read_olmo3, olmo2_names};

}  // namespace gyre::detail
