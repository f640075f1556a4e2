#pragma once

#include "gyre/families/common/bert_style.hpp"
#include "gyre/model/encoder/encoder_layers.hpp"

namespace gyre::detail {

/// RoBERTa without token types, and with a bias on attention's scores that all layers share.
inline Config read_mpnet(const JsonNode& settings) {
  const JsonNode buckets = settings["relative_attention_num_buckets"];
  if (buckets.integer_or(kDistanceBuckets) != kDistanceBuckets) buckets.refuse();
  return read_bert_style(
      settings, {.padding_id = 1, .relative_bias = true, .classifier = read_classifier_config(settings, {})},
      {.vocabulary = 30527});
}

inline TensorNames mpnet_names() {
  TensorNames names = bert_style_names("mpnet.");
  names.model.push_back({"relative_bias", "{base}encoder.relative_attention_bias"});
  names.block = replacing(names.block, {{"attention.q", "attention.attn.q"},
                                        {"attention.k", "attention.attn.k"},
                                        {"attention.v", "attention.attn.v"},
                                        {"attention.o", "attention.attn.o"},
                                        {"sum_norm1", "attention.LayerNorm"}});
  return names;
}

inline constexpr Family kMpNet{"mpnet", read_mpnet, mpnet_names};

}  // namespace gyre::detail
