#pragma once

#include <vector>

#include "gyre/families/common/family.hpp"
#include "gyre/io/config/common_settings.hpp"
#include "gyre/io/config/rope_settings.hpp"

namespace gyre::detail {

/// Pythia's: LayerNorm, RoPE on a part of each head, biases, and an MLP with no gate beside the attention.
inline Config read_gpt_neox(const JsonNode& settings) {
  constexpr Index kMostHeads = 1024;  // each has rows of its own in the fused tensor
  const Index width = settings["hidden_size"].integer_or(6144, 1, kMaxWidth);
  const Index heads = settings["num_attention_heads"].integer_or(64, 1, kMostHeads);
  const Index positions = settings["max_position_embeddings"].integer_or(2048, 1, kMaxPositions);
  require(width % heads == 0, "num_attention_heads is {}; it must divide hidden_size, {}", heads, width);

  const RopeKeys keys = rope_keys_of(settings);
  const double share = keys["partial_rotary_factor"].number_or(settings["rotary_pct"].number_or(0.25));
  const RopeConfig rope{.base = settings["rotary_emb_base"].number_or(1e4),
                        .pairs = RopePairs::halves,
                        .width = turned_width(share, width / heads)};
  const bool bias = settings["attention_bias"].flag_or(true);
  BlockConfig block =
      pre_norm_block({.heads = heads,
                      .kv_heads = heads,
                      .head_dim = width / heads,
                      .rope = read_scaling(keys, rope, positions,
                                           settings["original_max_position_embeddings"].optional_number()),
                      .qkv_bias = bias,
                      .output_bias = bias},
                     {.widths = {settings["intermediate_size"].integer_or(24576, 1, kMaxWidth)},
                      .activation = read_activation(settings, "hidden_act", Activation::gelu),
                      .bias = true});
  block.parallel = settings["use_parallel_residual"].flag_or(true);

  Config config{
      .vocab_size = settings["vocab_size"].integer_or(50432, 1, kMaxVocabulary),
      .d_model = width,
      .blocks = std::vector(to_size(settings["num_hidden_layers"].integer_or(44, 0, kMaxLayers)), block),
      .norm = NormKind::layer,
      .norm_epsilon = settings["layer_norm_eps"].number_or(1e-5),
      .tied_head = settings["tie_word_embeddings"].flag_or(false),
      .context_length = positions};
  add_stop_tokens(settings, config);
  return config;
}

inline TensorNames gpt_neox_names() {
  return {.bases = {"gpt_neox.", ""},
          .model = {{"embedding", "{base}embed_in"},
                    {"norm", "{base}final_layer_norm"},
                    {"head", "embed_out"},
                    {"head", "lm_head"}},
          .block_prefix = "{base}layers.{layer}.",
          .block = {{"norm1", "input_layernorm"},
                    fused_by_head("attention.q", "attention.query_key_value"),
                    fused_by_head("attention.k", "attention.query_key_value"),
                    fused_by_head("attention.v", "attention.query_key_value"),
                    {"attention.o", "attention.dense"},
                    {"norm2", "post_attention_layernorm"},
                    {"ffn.experts.{expert}.up", "mlp.dense_h_to_4h"},
                    {"ffn.experts.{expert}.down", "mlp.dense_4h_to_h"}},
          .ignored = {"{base}layers.{layer}.attention.bias",
                      "{base}layers.{layer}.attention.masked_bias"}};  // the causal mask
}

inline constexpr Family kGptNeoX{"gpt_neox", read_gpt_neox, gpt_neox_names};

}  // namespace gyre::detail
