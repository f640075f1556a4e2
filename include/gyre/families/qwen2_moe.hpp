#pragma once

#include <algorithm>

#include "gyre/families/common/llama_style.hpp"

namespace gyre::detail {

/// Qwen's layers may be dense among sparse ones.
inline void route_as_qwen(const HubLayer& layer, Index experts, Index top_k, Index width) {
  const JsonNode dense = layer.settings["mlp_only_layers"];
  if (!dense.is_null() && std::ranges::contains(dense.integers(), layer.index)) return;
  if (layer.expert_count(experts) == 0 || !layer.is_every("decoder_sparse_step", 1)) return;
  layer.block.ffn().widths.front() = layer.settings["moe_intermediate_size"].integer_or(width, 1, kMaxWidth);
  layer.route(experts, top_k, layer.settings["norm_topk_prob"].flag_or(false));
}

/// Qwen2 with experts, a gated shared one among them, and a window on even layers.
inline Config read_qwen2_moe(const JsonNode& settings) {
  Config config = read_llama_style(
      settings, {.sizes = {151936, 2048, 5632, 24, 16, 32768}, .kv_heads = 16, .aux_coefficient = 0.001});
  for (const HubLayer& layer : layers_of(settings, config)) {
    layer.block.attention().qkv_bias = settings["qkv_bias"].flag_or(true);
    layer.slide(layer.switched_window(4096), layer.index % 2 == 0 && !layer.past_max_window_layers());
    route_as_qwen(layer, /*experts=*/60, /*top_k=*/4, /*width=*/1408);
    if (FfnConfig& ffn = layer.block.ffn(); ffn.sparse()) {
      ffn.widths.push_back(settings["shared_expert_intermediate_size"].integer_or(5632, 1, kMaxWidth));
      ffn.shared_expert = true;
    }
  }
  return config;
}

inline constexpr Family kQwen2Moe{"qwen2_moe", read_qwen2_moe, llama_names};

}  // namespace gyre::detail
