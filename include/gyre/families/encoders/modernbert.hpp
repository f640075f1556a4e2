#pragma once

#include <string_view>
#include <vector>

#include "gyre/families/common/bert_style.hpp"
#include "gyre/families/common/hub_layer.hpp"
#include "gyre/io/config/rope_settings.hpp"

namespace gyre::detail {

inline ClassifierConfig read_modernbert_head(const JsonNode& settings) {
  const std::string_view pooling = settings["classifier_pooling"].text_or("cls");
  if (pooling != "cls" && pooling != "mean") settings["classifier_pooling"].refuse();
  return {.pooling = pooling == "cls" ? Pooling::first : Pooling::mean,
          .activation = read_activation(settings, "classifier_activation", Activation::gelu),
          .dense_bias = settings["classifier_bias"].flag_or(false),
          .norm = true};
}

/// An encoder of Llama's blocks, with LayerNorm, and a window on two layers in three.
inline Config read_modernbert(const JsonNode& settings) {
  const Index width = settings["hidden_size"].integer_or(768, 1, kMaxWidth);
  const Index heads = settings["num_attention_heads"].integer_or(12, 1, kMaxWidth);
  const Index positions = settings["max_position_embeddings"].integer_or(8192, 1, kMaxPositions);
  require(width % heads == 0, "num_attention_heads is {}; it must divide hidden_size, {}", heads, width);
  const BlockConfig block{
      {{.name = "attention",
        .mixer =
            BidirectionalAttentionConfig{{.heads = heads, .kv_heads = heads, .head_dim = width / heads}}},
       {.name = "ffn",
        .mixer = FfnConfig{.widths = {settings["intermediate_size"].integer_or(1152, 1, kMaxWidth)},
                           .activation = read_activation(settings, "hidden_activation", Activation::gelu),
                           .gated = true}}}};
  Config config{
      .vocab_size = settings["vocab_size"].integer_or(50368, 1, kMaxVocabulary),
      .d_model = width,
      .blocks = std::vector(to_size(settings["num_hidden_layers"].integer_or(22, 0, kMaxLayers)), block),
      .norm = settings["norm_bias"].flag_or(false) ? NormKind::layer : NormKind::layer_no_bias,
      .norm_epsilon = settings["norm_eps"].number_or(1e-5),
      .tied_head = false,
      .context_length = positions,
      .encoder =
          EncoderConfig{.final_norm = true,
                        .classifier = read_classifier_config(settings, read_modernbert_head(settings))}};

  if (!settings["rope_scaling"].is_null()) settings["rope_scaling"].refuse();
  const RopeByWindow rope =
      read_rope_by_window(settings, positions, settings["global_rope_theta"].number_or(16e4),
                          settings["local_rope_theta"].number_or(1e4));
  const Index window = settings["local_attention"].integer_or(128, 0, kMaxPositions) / 2 + 1;
  const Index period = settings["global_attn_every_n_layers"].integer_or(3, 1, kMaxWidth);
  for (const HubLayer& layer : layers_of(settings, config)) {
    layer.attention_bias();
    layer.mlp_bias();
    layer.slide(window, /*by_pattern=*/layer.index % period != 0);
    layer.block.attention().rope = layer.block.attention().window ? rope.local : rope.global;
    layer.block.branches.front().norm = layer.index > 0;  // the embedding has just been normalised
  }
  return config;
}

inline TensorNames modernbert_names() {
  return {.bases = {"model.", ""},
          .model = {{"embedding", "{base}embeddings.tok_embeddings"},
                    {"embedding_norm", "{base}embeddings.norm"},
                    {"norm", "{base}final_norm"},
                    {"classifier.dense", "head.dense"},
                    {"classifier.norm", "head.norm"},
                    {"classifier.out", "classifier"}},
          .block_prefix = "{base}layers.{layer}.",
          .block = {{"norm1", "attn_norm"},
                    {"attention.q", "attn.Wqkv", Storage::fused},
                    {"attention.k", "attn.Wqkv", Storage::fused},
                    {"attention.v", "attn.Wqkv", Storage::fused},
                    {"attention.o", "attn.Wo"},
                    {"norm2", "mlp_norm"},
                    {"ffn.experts.{expert}.gate", "mlp.Wi", Storage::fused},
                    {"ffn.experts.{expert}.up", "mlp.Wi", Storage::fused},
                    {"ffn.experts.{expert}.down", "mlp.Wo"}},
          .ignored = {"head", "decoder"}};  // for masked words
}

inline constexpr Family kModernBert{"modernbert", read_modernbert, modernbert_names};

}  // namespace gyre::detail
