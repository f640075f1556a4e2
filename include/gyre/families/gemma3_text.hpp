#pragma once

#include <cmath>
#include <optional>

#include "gyre/families/common/llama_style.hpp"

namespace gyre::detail {

inline void refuse_gemma3_options(const JsonNode& settings) {
  for (const char* key : {"attn_logit_softcapping", "final_logit_softcapping"}) {
    require(settings[key].is_null(), "{} is {}; gyre does not implement soft-capping", key,
            settings[key].shown());
  }
  require(!settings["use_bidirectional_attention"].flag_or(false),
          "use_bidirectional_attention is true; gyre's attention is causal");
  for (const auto& [key, rope] : settings["rope_parameters"].members()) {
    require(key == "full_attention" || key == "sliding_attention",
            "rope_parameters has {}; in this family its keys are full_attention and sliding_attention",
            in_quotes(key));
  }
}

/// Llama with norms around each branch and of q and k, whose gains are 1 + weight. Most layers have a window,
/// and those have a RoPE of their own.
inline Config read_gemma3_text(const JsonNode& settings) {
  refuse_gemma3_options(settings);
  Config config = read_llama_style(settings, {.sizes = {262208, 2304, 9216, 26, 8, 131072},
                                              .kv_heads = 4,
                                              .head_dim = 256,
                                              .rope_base = std::nullopt,
                                              .tied_head = true,
                                              .activation_key = "hidden_activation",
                                              .activation = Activation::gelu_tanh});
  config.norm = NormKind::rms_offset;
  config.embedding_scale = std::sqrt(static_cast<double>(config.d_model));

  const auto rope_of = [&](const RopeKeys& keys, double base) {
    return read_rope_keys(settings, keys, {.base = base, .pairs = RopePairs::halves},
                          config.context_length.value_or(0));
  };
  const JsonNode by_type = settings["rope_parameters"];
  const RopeConfig global =
      rope_of({settings["rope_scaling"], by_type["full_attention"]}, settings["rope_theta"].number_or(1e6));
  const RopeConfig local =
      rope_of({by_type["sliding_attention"]}, settings["rope_local_base_freq"].number_or(1e4));
  const double scalar = settings["query_pre_attn_scalar"].number_or(256);
  require_positive(scalar, "query_pre_attn_scalar");

  for (const HubLayer& layer : layers_of(settings, config)) {
    const bool by_pattern = settings["layer_types"].is_null() && !layer.is_every("sliding_window_pattern", 6);
    require(!by_pattern || layer.window(4096), "sliding_window is null, but some layers have a window");
    layer.slide(layer.window(4096), by_pattern);
    layer.attention_bias();
    AttentionConfig& attention = layer.block.attention();
    attention.rope = attention.window ? local : global;
    attention.scale = 1 / std::sqrt(scalar);
    attention.qk_norm = QkNorm::per_head;
    for (BranchConfig& branch : layer.block.branches) branch.output_norm = true;
  }
  return config;
}

inline TensorNames gemma3_names() {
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

inline constexpr Family kGemma3Text{"gemma3_text", read_gemma3_text, gemma3_names};

}  // namespace gyre::detail
