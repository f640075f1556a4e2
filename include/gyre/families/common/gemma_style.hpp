#pragma once

#include <cmath>
#include <optional>

#include "gyre/families/common/llama_style.hpp"

namespace gyre::detail {

/// Llama with a scaled embedding, a gated GELU, and norms around each mixer whose gains are 1 + weight.
inline Config read_gemma_style(const JsonNode& settings, Index vocabulary, Index positions,
                               std::optional<double> rope_base) {
  Config config = read_llama_style(settings, {.sizes = {vocabulary, 2304, 9216, 26, 8, positions},
                                              .kv_heads = 4,
                                              .head_dim = 256,
                                              .rope_base = rope_base,
                                              .tied_head = true,
                                              .activation_key = "hidden_activation",
                                              .activation = Activation::gelu_tanh});
  config.norm = NormKind::rms_offset;
  config.embedding_scale = std::sqrt(static_cast<double>(config.d_model));
  const double scalar = settings["query_pre_attn_scalar"].number_or(256);
  require_positive(scalar, "query_pre_attn_scalar");
  for (const HubLayer& layer : layers_of(settings, config)) {
    layer.attention_bias();
    layer.block.attention().scale = 1 / std::sqrt(scalar);
    for (BranchConfig& branch : layer.block.branches) branch.output_norm = true;
  }
  return config;
}

inline TensorNames gemma_names() {
  TensorNames names = llama_names();
  names.model.insert(names.model.begin(), {"norm.offset", "{base}norm.weight"});
  const TensorRules norms{
      {"norm1.offset", "input_layernorm.weight"},
      {"output_norm1.offset", "post_attention_layernorm.weight"},
      {"norm2.offset", "pre_feedforward_layernorm.weight"},
      {"output_norm2.offset", "post_feedforward_layernorm.weight"},
      {"attention.q_norm.offset", "self_attn.q_norm.weight"},
      {"attention.k_norm.offset", "self_attn.k_norm.weight"},
  };
  names.block = joined({norms, names.block});
  return names;
}

}  // namespace gyre::detail
