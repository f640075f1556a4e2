#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "gyre/io/json/node.hpp"
#include "gyre/text/tokenizer/models/word_model.hpp"
#include "gyre/text/tokenizer/readers/step_reader.hpp"
#include "gyre/text/tokenizer/readers/tokenizer_file.hpp"

// Reads the "model" of a tokenizer.json: its vocabulary, and then what its kind makes of that.

namespace gyre::detail {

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

/// A Unigram lists [spelling, score] by id. The others map spellings to ids. It takes the entries' tokens.
inline Vocabulary read_vocabulary(const JsonNode& model, ModelEntries& entries) {
  const bool is_list = word_model_kind(model) == WordModelKind::unigram;
  const JsonNode vocab = model["vocab"];
  vocab.expect((is_list ? vocab.json().is_array() : vocab.json().is_object()) && entries.tokens.size() > 0,
               is_list ? "a list that holds tokens" : "an object that holds tokens");
  return {std::move(entries.tokens), entries.ids};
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

inline Bpe read_bpe(const JsonNode& model, const ModelEntries& entries, Vocabulary&& vocabulary) {
  model["merges"].expect(model["merges"].json().is_array(), "a list");
  Bpe bpe(std::move(vocabulary), entries.merged.size(), read_bpe_options(model));
  for (Index rank = 0; rank < entries.merged.size(); ++rank)
    bpe.add_merge(entries.merged[rank], entries.left_sizes[to_size(rank)]);
  return bpe;
}

inline WordPiece read_word_piece(const JsonNode& model, Vocabulary&& vocabulary) {
  return {std::move(vocabulary),
          {.unknown = model["unk_token"].text_or("[UNK]"),
           .continuing_prefix = model["continuing_subword_prefix"].text_or("##"),
           .max_characters = model["max_input_chars_per_word"].integer_or(100, 0, INT32_MAX)}};
}

inline Unigram read_unigram(const JsonNode& model, const ModelEntries& entries, Vocabulary&& vocabulary) {
  UnigramOptions options{.byte_fallback = model["byte_fallback"].flag_or(false)};
  if (!model["unk_id"].is_null())
    options.unknown = static_cast<Token>(model["unk_id"].integer(0, vocabulary.count() - 1));
  return {std::move(vocabulary), entries.scores, options};
}

/// `vocabulary` is what `read_vocabulary` made of the same model, and knows its special tokens by now.
inline WordModel read_word_model(const JsonNode& model, const ModelEntries& entries,
                                 Vocabulary&& vocabulary) {
  const WordModelKind kind = word_model_kind(model);
  if (kind == WordModelKind::word_piece) return {read_word_piece(model, std::move(vocabulary))};
  if (kind == WordModelKind::unigram) return {read_unigram(model, entries, std::move(vocabulary))};
  return {read_bpe(model, entries, std::move(vocabulary))};
}

}  // namespace gyre::detail
