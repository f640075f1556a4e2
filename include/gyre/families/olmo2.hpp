#pragma once

#include <optional>

#include "gyre/families/common/llama_style.hpp"

namespace gyre::detail {

/// Llama with its norms after each mixer, and norms of q and k over all heads.
inline Config read_olmo_style(const JsonNode& settings, std::optional<double> rope_base) {
  Config config = read_llama_style(
      settings, {.sizes = {50304, 4096, 11008, 32, 32, 2048}, .rope_base = rope_base, .epsilon = 1e-5});
  for (const HubLayer& layer : layers_of(settings, config)) {
    layer.attention_bias();
    layer.block.attention().qk_norm = QkNorm::all_heads;
    for (BranchConfig& branch : layer.block.branches) {
      branch.norm = false;
      branch.output_norm = true;
    }
  }
  return config;
}

inline Config read_olmo2(const JsonNode& settings) { return read_olmo_style(settings, 1e4); }

inline TensorNames olmo2_names() {
  TensorNames names = llama_names();
  names.block.push_back({"output_norm1", "post_attention_layernorm"});
  names.block.push_back({"output_norm2", "post_feedforward_layernorm"});
  return names;
}

inline constexpr Family kOlmo2{"olmo2", read_olmo2, olmo2_names};

}  // namespace gyre::detail
