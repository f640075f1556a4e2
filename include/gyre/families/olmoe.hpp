#pragma once

#include "gyre/families/common/llama_style.hpp"

namespace gyre::detail {

/// Llama with experts, and norms of q and k over all heads.
inline Config read_olmoe(const JsonNode& settings) {
  Config config = read_llama_style(
      settings, {.sizes = {50304, 2048, 2048, 16, 16, 4096}, .epsilon = 1e-5, .aux_coefficient = 0.01});
  for (const HubLayer& layer : layers_of(settings, config)) {
    layer.attention_bias();
    layer.block.attention().qk_norm = QkNorm::all_heads;
    layer.block.attention().clip = settings["clip_qkv"].optional_number();
    layer.route(/*experts=*/64, /*top_k=*/8, settings["norm_topk_prob"].flag_or(false));
  }
  return config;
}

inline constexpr Family kOlmoe{"olmoe", read_olmoe, llama_names};

}  // namespace gyre::detail
