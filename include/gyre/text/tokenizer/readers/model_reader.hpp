#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/io/json/node.hpp"
#include "gyre/text/tokenizer/models/word_model.hpp"
#include "gyre/text/tokenizer/readers/step_reader.hpp"

// Reads the "model" of a tokenizer.json: its vocabulary, and then what its kind makes of that.

namespace gyre::detail {

inline constexpr Index kMaxModelEntries = 2'000'000;  // tokens, and also merges

enum class WordModelKind { bpe, word_piece, unigram };

/// Old files give no "type", so their keys tell.
inline WordModelKind word_model_kind(const JsonNode& model) {
  std::string_view implied = "BPE";
  if (model["vocab"].json().is_array() && model["merges"].is_absent()) implied = "Unigram";
  if (!model["max_input_chars_per_word"].is_absent()) implied = "WordPiece";
  const std::string_view type = model["type"].text_or(implied);
  if (type == "BPE") return WordModelKind::bpe;
  if (type == "WordPiece") return WordModelKind::word_piece;
  if (type == "Unigram") return WordModelKind::unigram;
  model["type"].refuse();
}

/// A Unigram lists [spelling, score] by id. The others map spellings to ids.
inline Vocabulary read_vocabulary(const JsonNode& model) {
  const bool is_list = word_model_kind(model) == WordModelKind::unigram;
  const JsonNode vocab = model["vocab"];
  vocab.expect((is_list ? vocab.json().is_array() : vocab.json().is_object()) && vocab.size() > 0,
               is_list ? "a list that holds tokens" : "an object that holds tokens");
  Vocabulary vocabulary(vocab.size());
  if (!is_list) {
    for (const auto& [text, id] : vocab.members()) vocabulary.add(text, read_count(id));
    return vocabulary;
  }
  for (const Json& entry : vocab.list()) {
    require(entry.is_array() && entry.size() == 2 && entry[0].is_string() && entry[1].is_number(),
            "{}[{}] is not a token and its score", vocab.path(), vocabulary.count());
    vocabulary.add(entry[0].get_ref<const std::string&>(), vocabulary.count());
  }
  return vocabulary;
}

inline BpeOptions read_bpe_options(const JsonNode& model) {
  require_null_or_zero(model["dropout"]);
  require_null_or(model["continuing_subword_prefix"], "");
  require_null_or(model["end_of_word_suffix"], "");
  BpeOptions options{.ignore_merges = model["ignore_merges"].flag_or(false),
                     .byte_fallback = model["byte_fallback"].flag_or(false),
                     .fuse_unknown = model["fuse_unk"].flag_or(false)};
  if (!model["unk_token"].is_null()) options.unknown = std::string(model["unk_token"].text());
  return options;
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

inline Bpe read_bpe(const JsonNode& model, Vocabulary&& vocabulary) {
  const JsonNode merges = model["merges"];
  Bpe bpe(std::move(vocabulary), merges.size(), read_bpe_options(model));
  std::string merged;
  for (const Json& merge : merges.list()) read_merge(merge, merged, bpe);
  return bpe;
}

inline WordPiece read_word_piece(const JsonNode& model, Vocabulary&& vocabulary) {
  return {std::move(vocabulary),
          {.unknown = model["unk_token"].text_or("[UNK]"),
           .continuing_prefix = model["continuing_subword_prefix"].text_or("##"),
           .max_characters = model["max_input_chars_per_word"].integer_or(100, 0, INT32_MAX)}};
}

inline Unigram read_unigram(const JsonNode& model, Vocabulary&& vocabulary) {
  UnigramOptions options{.byte_fallback = model["byte_fallback"].flag_or(false)};
  if (!model["unk_id"].is_null())
    options.unknown = static_cast<Token>(model["unk_id"].integer(0, vocabulary.count() - 1));
  const JsonNode vocab = model["vocab"];
  std::vector<double> scores;
  for (const Json& entry : vocab.list()) scores.push_back(entry[1].get<double>());
  return {std::move(vocabulary), std::move(scores), options};
}

/// `vocabulary` is what `read_vocabulary` made of the same model, and knows its special tokens by now.
inline WordModel read_word_model(const JsonNode& model, Vocabulary&& vocabulary) {
  const WordModelKind kind = word_model_kind(model);
  if (kind == WordModelKind::word_piece) return {read_word_piece(model, std::move(vocabulary))};
  if (kind == WordModelKind::unigram) return {read_unigram(model, std::move(vocabulary))};
  return {read_bpe(model, std::move(vocabulary))};
}

}  // namespace gyre::detail
