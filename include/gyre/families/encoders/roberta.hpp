#pragma once

#include "gyre/families/common/bert_style.hpp"

namespace gyre::detail {

/// BERT with positions that start after the padding id.
template <Index kVocabulary>
Config read_roberta(const JsonNode& settings) {
  return read_bert_style(
      settings,
      {.token_types = settings["type_vocab_size"].integer_or(2, 1, kMaxVocabulary),
       .padding_id = static_cast<Token>(settings["pad_token_id"].integer_or(1, 0, kMaxVocabulary)),
       .classifier = read_classifier_config(settings, {})},
      {.vocabulary = kVocabulary});
}

inline TensorNames roberta_names() { return bert_style_names("roberta."); }

inline constexpr Family kRoberta{"roberta", read_roberta<50265>, roberta_names};
inline constexpr Family kXlmRoberta{"xlm-roberta", read_roberta<30522>, roberta_names};

}  // namespace gyre::detail
