#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/io/json/node.hpp"
#include "gyre/text/tokenizer/bpe.hpp"
#include "gyre/text/tokenizer/step_reader.hpp"

// Reads the "model" of a tokenizer.json: its options, vocabulary and merges.

namespace gyre::detail {

inline constexpr Index kMaxModelEntries = 2'000'000;  // tokens, and also merges

inline BpeOptions read_bpe_options(const JsonNode& model) {
  require_null_or(model["type"], "BPE");  // old files have none
  require_null_or_zero(model["dropout"]);
  require_null_or(model["continuing_subword_prefix"], "");
  require_null_or(model["end_of_word_suffix"], "");
  BpeOptions options{.ignore_merges = model["ignore_merges"].flag_or(false),
                     .byte_fallback = model["byte_fallback"].flag_or(false),
                     .fuse_unknown = model["fuse_unk"].flag_or(false)};
  if (!model["unk_token"].is_null()) options.unknown = std::string(model["unk_token"].text());
  return options;
}

inline Vocabulary read_vocabulary(const JsonNode& vocab) {
  vocab.expect(vocab.json().is_object() && vocab.size() > 0, "an object that holds tokens");
  Vocabulary vocabulary(vocab.size());
  for (const auto& [text, id] : vocab.members()) vocabulary.add(text, read_count(id));
  return vocabulary;
}

/// A merge is "left right" or ["left", "right"].
inline void read_merge(const Json& merge, std::string& merged, Bpe& model) {
  const auto text_of = [](const Json& json) -> std::string_view {
    return json.get_ref<const std::string&>();
  };
  std::string_view left;
  std::string_view right;
  bool is_pair = false;
  if (merge.is_string()) {
    const std::string_view text = text_of(merge);
    if (text.starts_with("#version")) return;
    const std::size_t space = text.find(' ');
    is_pair = space != std::string_view::npos && space == text.rfind(' ');
    left = text.substr(0, space);
    right = text.substr(space + 1);
  } else if (merge.is_array() && merge.size() == 2 && merge[0].is_string() && merge[1].is_string()) {
    is_pair = true;
    left = text_of(merge[0]);
    right = text_of(merge[1]);
  }
  require(is_pair, "merge {}{}", model.merge_count(), R"( is neither "a b" nor ["a", "b"])");
  model.add_merge(merged.assign(left).append(right), left.size());
}

inline Bpe read_model(const JsonNode& merges, Vocabulary&& vocabulary, std::vector<Token> special,
                      BpeOptions options) {
  Bpe model(std::move(vocabulary), merges.size(), std::move(special), std::move(options));
  std::string merged;
  for (const Json& merge : merges.list()) read_merge(merge, merged, model);
  return model;
}

}  // namespace gyre::detail
