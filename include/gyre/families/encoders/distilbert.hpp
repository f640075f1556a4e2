#pragma once

#include "gyre/families/common/bert_style.hpp"

namespace gyre::detail {

/// BERT without token types, under keys and names of its own. Sinusoidal positions are stored as learned
/// ones.
inline Config read_distilbert(const JsonNode& settings) {
  Config config = read_bert_style(
      settings, {.classifier = read_classifier_config(settings, {.activation = Activation::relu})},
      {.layers = 6,
       .width_key = "dim",
       .mlp_key = "hidden_dim",
       .layers_key = "n_layers",
       .heads_key = "n_heads",
       .activation_key = "activation"});
  config.norm_epsilon = 1e-12;
  return config;
}

inline TensorNames distilbert_names() {
  TensorNames names = bert_style_names("distilbert.");
  names.model =
      replacing(names.model, {{"classifier.dense", "pre_classifier"}, {"classifier.out", "classifier"}});
  names.block_prefix = "{base}transformer.layer.{layer}.";
  names.block = {{"attention.q", "attention.q_lin"},
                 {"attention.k", "attention.k_lin"},
                 {"attention.v", "attention.v_lin"},
                 {"attention.o", "attention.out_lin"},
                 {"sum_norm1", "sa_layer_norm"},
                 {"ffn.experts.{expert}.up", "ffn.lin1"},
                 {"ffn.experts.{expert}.down", "ffn.lin2"},
                 {"sum_norm2", "output_layer_norm"}};
  names.ignored.insert(names.ignored.end(), {"vocab_transform", "vocab_layer_norm", "vocab_projector"});
  return names;
}

inline constexpr Family kDistilBert{"distilbert", read_distilbert, distilbert_names};

}  // namespace gyre::detail
