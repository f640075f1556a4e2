#pragma once

#include <format>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/families/common/family.hpp"
#include "gyre/io/config/common_settings.hpp"

namespace gyre::detail {

inline std::vector<std::string> read_labels(const JsonNode& settings) {
  const JsonNode names = settings["id2label"];
  const Index count = names.is_null() ? settings["num_labels"].integer_or(2, 1, kMaxWidth) : names.size();
  std::vector<std::string> labels;
  for (Index id = 0; id < count; ++id) labels.push_back(std::format("LABEL_{}", id));
  for (const auto& [number, name] : names.members()) {
    const Index id = number_in(number);
    require(id >= 0 && id < count, "id2label has {} labels, one with the id {}", count, in_quotes(number));
    labels[to_size(id)] = name.text();
  }
  return labels;
}

/// The family's `head` with the config's labels, if the checkpoint is of a sequence classifier.
inline std::optional<ClassifierConfig> read_classifier_config(const JsonNode& settings,
                                                              ClassifierConfig head) {
  if (!has_architecture(settings, "ForSequenceClassification")) return std::nullopt;
  head.labels = read_labels(settings);
  const std::string_view problem = settings["problem_type"].text_or("");
  if (problem == "multi_label_classification" || head.labels.size() == 1) head.problem = Problem::multi_label;
  if (problem == "regression") head.problem = Problem::regression;
  return head;
}

/// BERT's keys, and what a family calls them or gives them when they are absent.
struct BertDefaults {
  Index vocabulary = 30522;
  Index layers = 12;
  const char* width_key = "hidden_size";
  const char* mlp_key = "intermediate_size";
  const char* layers_key = "num_hidden_layers";
  const char* heads_key = "num_attention_heads";
  const char* activation_key = "hidden_act";
};

/// Learned positions, LayerNorm after each sum, an MLP with no gate, and biases throughout.
inline Config read_bert_style(const JsonNode& settings, EncoderConfig encoder,
                              const BertDefaults& defaults = {}) {
  for (const char* key : {"is_decoder", "add_cross_attention"}) {
    if (settings[key].flag_or(false)) settings[key].refuse();
  }
  if (settings["position_embedding_type"].text_or("absolute") != "absolute")
    settings["position_embedding_type"].refuse();
  const auto size = [&](const char* alias, const char* key, Index fallback, Index low, Index high) {
    return settings[settings[alias].is_null() ? key : alias].integer_or(fallback, low, high);
  };
  const Index width = size("hidden_size", defaults.width_key, 768, 1, kMaxWidth);
  const Index heads = size("num_attention_heads", defaults.heads_key, 12, 1, kMaxWidth);
  const Index layers = size("num_hidden_layers", defaults.layers_key, defaults.layers, 0, kMaxLayers);
  require(width % heads == 0, "{} is {}; it must divide the width, {}", defaults.heads_key, heads, width);
  const BlockConfig block =
      post_norm_block({{.heads = heads,
                        .kv_heads = heads,
                        .head_dim = width / heads,
                        .rope = std::nullopt,
                        .qkv_bias = true,
                        .output_bias = true}},
                      {.widths = {settings[defaults.mlp_key].integer_or(3072, 1, kMaxWidth)},
                       .activation = read_activation(settings, defaults.activation_key, Activation::gelu),
                       .bias = true});
  Config config{.vocab_size = settings["vocab_size"].integer_or(defaults.vocabulary, 1, kMaxVocabulary),
                .d_model = width,
                .blocks = std::vector(to_size(layers), block),
                .norm = NormKind::layer,
                .norm_epsilon = settings["layer_norm_eps"].number_or(1e-12),
                .learned_positions = settings["max_position_embeddings"].integer_or(512, 1, kMaxPositions),
                .tied_head = false,
                .encoder = std::move(encoder)};
  config.context_length = longest_sequence(config);
  return config;
}

/// With the heads for masked words, the pooler and the buffers left unread.
inline TensorNames bert_style_names(std::string_view base) {
  return {.bases = {base, ""},
          .model = {{"embedding", "{base}embeddings.word_embeddings"},
                    {"positions", "{base}embeddings.position_embeddings"},
                    {"token_types", "{base}embeddings.token_type_embeddings"},
                    {"embedding_norm", "{base}embeddings.LayerNorm"},
                    {"classifier.dense", "classifier.dense"},
                    {"classifier.out", "classifier.out_proj"}},
          .block_prefix = "{base}encoder.layer.{layer}.",
          .block = {{"attention.q", "attention.self.query"},
                    {"attention.k", "attention.self.key"},
                    {"attention.v", "attention.self.value"},
                    {"attention.o", "attention.output.dense"},
                    {"sum_norm1", "attention.output.LayerNorm"},
                    {"ffn.experts.{expert}.up", "intermediate.dense"},
                    {"ffn.experts.{expert}.down", "output.dense"},
                    {"sum_norm2", "output.LayerNorm"}},
          .ignored = {"cls", "lm_head", "{base}pooler", "{base}embeddings.position_ids",
                      "{base}embeddings.token_type_ids"}};
}

}  // namespace gyre::detail
