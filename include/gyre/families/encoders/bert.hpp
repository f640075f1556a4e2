#pragma once

#include "gyre/families/common/bert_style.hpp"

namespace gyre::detail {

inline Config read_bert(const JsonNode& settings) {
  return read_bert_style(settings,
                         {.token_types = settings["type_vocab_size"].integer_or(2, 1, kMaxVocabulary),
                          .classifier = read_classifier_config(settings, {})});
}

inline TensorNames bert_names() {
  TensorNames names = bert_style_names("bert.");
  names.model =
      replacing(names.model, {{"classifier.dense", "{base}pooler.dense"}, {"classifier.out", "classifier"}});
  return names;
}

inline constexpr Family kBert{"bert", read_bert, bert_names};

}  // namespace gyre::detail
