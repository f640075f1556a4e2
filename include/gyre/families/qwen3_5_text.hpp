#pragma once

#include <optional>

#include "gyre/families/common/llama_style.hpp"

namespace gyre::detail {

inline bool is_linear_attention(const HubLayer& layer) {
  const JsonNode type = layer.item_of("layer_types");
  if (type.is_null()) return !layer.is_every("full_attention_interval", 4);
  if (type.text() != "linear_attention" && type.text() != "full_attention") type.refuse();
  return type.text() == "linear_attention";
}

/// Gated DeltaNet in three layers of four. The others have gated attention, with norms of q and k and a
/// partial RoPE, whose three multimodal axes are all the position for text.
inline Config read_qwen3_5_text(const JsonNode& settings) {
  Config config = read_llama_style(settings, {.sizes = {248320, 4096, 12288, 32, 16, 32768},
                                              .kv_heads = 4,
                                              .head_dim = 256,
                                              .rope_base = std::nullopt});
  config.norm = NormKind::rms_offset;
  const auto size = [&](const char* key, Index fallback) {
    return settings[key].integer_or(fallback, 1, kMaxWidth);
  };
  const DeltaRuleShape heads{size("linear_num_key_heads", 16), size("linear_num_value_heads", 32),
                             size("linear_key_head_dim", 128), size("linear_value_head_dim", 128)};
  const RopeKeys keys = rope_keys_of(settings);
  const double share =
      keys["partial_rotary_factor"].number_or(settings["partial_rotary_factor"].number_or(0.25));
  for (const HubLayer& layer : layers_of(settings, config)) {
    layer.attention_bias();
    AttentionConfig& attention = layer.block.attention();
    const RopeConfig rope{.base = settings["rope_theta"].number_or(1e4),
                          .pairs = RopePairs::halves,
                          .width = turned_width(share, attention.head_dim)};
    attention.rope = read_scaling(keys, rope, config.context_length.value_or(0),
                                  settings["original_max_position_embeddings"].optional_number());
    attention.qk_norm = QkNorm::per_head;
    attention.gated = true;
    const DeltaNetConfig delta{heads, size("linear_conv_kernel_dim", 4), layer.block.ffn().activation};
    if (is_linear_attention(layer)) layer.block.branches.front() = {.name = "delta", .mixer = delta};
  }
  return config;
}

inline TensorNames qwen3_5_names() {
  TensorNames names = llama_names();
  names.model.insert(names.model.begin(), {"norm.offset", "{base}norm.weight"});
  names.block = replacing(names.block, {{"norm1.offset", "input_layernorm.weight"},
                                        {"norm2.offset", "post_attention_layernorm.weight"},
                                        {"attention.q_norm.offset", "self_attn.q_norm.weight"},
                                        {"attention.k_norm.offset", "self_attn.k_norm.weight"},
                                        fused_by_head("attention.q", "self_attn.q_proj"),
                                        fused_by_head("attention.gate", "self_attn.q_proj"),
                                        {"delta.qkv", "linear_attn.in_proj_qkv"},
                                        {"delta.gate", "linear_attn.in_proj_z"},
                                        {"delta.beta", "linear_attn.in_proj_b"},
                                        {"delta.step", "linear_attn.in_proj_a"},
                                        {"delta.step_bias", "linear_attn.dt_bias"},
                                        {"delta.log_rate", "linear_attn.A_log"},
                                        {"delta.convolution", "linear_attn.conv1d"},
                                        {"delta.norm", "linear_attn.norm"},
                                        {"delta.out", "linear_attn.out_proj"}});
  names.ignored = {"mtp"};  // a head that drafts tokens
  return names;
}

inline constexpr Family kQwen35Text{"qwen3_5_text", read_qwen3_5_text, qwen3_5_names, /*wrapper=*/"qwen3_5"};

}  // namespace gyre::detail
