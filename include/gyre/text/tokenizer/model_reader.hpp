#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/text/tokenizer/bpe.hpp"
#include "gyre/text/tokenizer/file_node.hpp"

// Reads the "model" of a tokenizer.json: its options, vocabulary and merges.

namespace gyre::detail {

inline constexpr Index kMaxModelEntries = 2'000'000;  // tokens, and also merges

inline BpeOptions read_bpe_options(const FileNode& model) {
  model["type"].require_null_or("BPE");  // old files have none
  model["dropout"].require_null_or_zero();
  model["continuing_subword_prefix"].require_null_or("");
  model["end_of_word_suffix"].require_null_or("");
  BpeOptions options{.ignore_merges = model["ignore_merges"].flag(),
                     .byte_fallback = model["byte_fallback"].flag(),
                     .fuse_unknown = model["fuse_unk"].flag()};
  if (!model["unk_token"].is_null()) options.unknown = std::string(model["unk_token"].text());
  return options;
}

inline Vocabulary read_vocabulary(const FileNode& vocab) {
  const JsonValue& entries = vocab.value();
  require(vocab.is(JsonKind::object) && !entries.empty(), "{} must be an object that holds tokens", vocab);
  require(entries.size() <= kMaxModelEntries, "the vocabulary has more than {} tokens", kMaxModelEntries);
  Index bytes = 0;
  for (const JsonValue& entry : entries) bytes += std::ssize(entry.key());
  Vocabulary vocabulary(entries.size(), bytes);
  for (const JsonValue& entry : entries) {
    require(FileNode::is_count(entry), "the id of {} is not a whole number from 0 to 2^31",
            in_quotes(entry.key()));
    vocabulary.add(entry.key(), static_cast<Token>(entry.number()));
  }
  return vocabulary;
}

/// A merge is "left right" or ["left", "right"].
inline void read_merge(const JsonValue& merge, std::string& merged, Bpe& model) {
  std::string_view left = merge.text();
  std::string_view right;
  bool is_pair = false;
  if (merge.is(JsonKind::string)) {
    if (left.starts_with("#version")) return;
    const std::size_t space = left.find(' ');
    is_pair = space != std::string_view::npos && space == left.rfind(' ');
    right = left.substr(space + 1);
    left = left.substr(0, space);
  } else if (merge.is(JsonKind::list) && merge.size() == 2) {
    const JsonValue* sides = &*merge.begin();
    is_pair = sides[0].is(JsonKind::string) && sides[1].is(JsonKind::string);
    left = sides[0].text();
    right = sides[1].text();
  }
  require(is_pair, "merge {}{}", model.merge_count(), R"( is neither "a b" nor ["a", "b"])");
  model.add_merge(merged.assign(left).append(right), left.size());
}

inline Bpe read_model(const FileNode& merges, Vocabulary&& vocabulary, std::vector<Token> special,
                      BpeOptions options) {
  merges.expect(merges.is(JsonKind::list), "a list");
  require(merges.value().size() <= kMaxModelEntries, "it has more than {} merges", kMaxModelEntries);
  Bpe model(std::move(vocabulary), merges.value().size(), std::move(special), std::move(options));
  std::string merged;
  for (const JsonValue& merge : merges.value()) read_merge(merge, merged, model);
  return model;
}

}  // namespace gyre::detail
