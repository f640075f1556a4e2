#pragma once

#include <optional>

#include "gyre/families/common/gemma_style.hpp"

namespace gyre::detail {

/// Gemma with soft caps on attention's scores and on the logits, and a window on every other layer.
inline Config read_gemma2(const JsonNode& settings) {
  const auto cap = [&](const char* key, double fallback) {  // null means none
    return settings[key].is_absent() ? fallback : settings[key].optional_number();
  };
  Config config = read_gemma_style(settings, /*vocabulary=*/256000, /*positions=*/8192, /*rope_base=*/1e4);
  config.logit_soft_cap = cap("final_logit_softcapping", 30);
  for (const HubLayer& layer : layers_of(settings, config)) {
    layer.must_slide(layer.window(4096), /*by_pattern=*/layer.index % 2 == 0);
    layer.block.attention().soft_cap = cap("attn_logit_softcapping", 50);
  }
  return config;
}

inline constexpr Family kGemma2{"gemma2", read_gemma2, gemma_names};

}  // namespace gyre::detail
