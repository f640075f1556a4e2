#pragma once

#include <optional>

#include "gyre/families/common/gemma_style.hpp"

namespace gyre::detail {

/// Gemma with norms of q and k. Most layers have a window, and those have a RoPE of their own.
inline Config read_gemma3_text(const JsonNode& settings) {
  for (const char* key : {"attn_logit_softcapping", "final_logit_softcapping"}) {
    require(settings[key].is_null(), "{} is {}; gyre does not implement soft-capping in this family", key,
            settings[key].shown());
  }
  Config config =
      read_gemma_style(settings, /*vocabulary=*/262208, /*positions=*/131072, /*rope_base=*/std::nullopt);
  const RopeByWindow rope =
      read_rope_by_window(settings, config.context_length.value_or(0), settings["rope_theta"].number_or(1e6),
                          settings["rope_local_base_freq"].number_or(1e4));
  for (const HubLayer& layer : layers_of(settings, config)) {
    layer.must_slide(layer.window(4096),
                     settings["layer_types"].is_null() && !layer.is_every("sliding_window_pattern", 6));
    AttentionConfig& attention = layer.block.attention();
    attention.rope = attention.window ? rope.local : rope.global;
    attention.qk_norm = QkNorm::per_head;
  }
  return config;
}

inline constexpr Family kGemma3Text{"gemma3_text", read_gemma3_text, gemma_names, /*wrapper=*/"gemma3"};

}  // namespace gyre::detail
