#pragma once

#include <string_view>
#include <variant>
#include <vector>

#include "gyre/text/tokenizer/models/bpe.hpp"
#include "gyre/text/tokenizer/models/unigram.hpp"
#include "gyre/text/tokenizer/models/word_piece.hpp"

namespace gyre::detail {

/// The "model" of a tokenizer.json, which turns one word into tokens. No kind spells a word with a special
/// token, so ordinary text cannot forge one.
struct WordModel {
  /// One to a thread.
  struct Scratch {
    MergeRun run;
    Unigram::Lattice lattice;
  };

  std::variant<Bpe, WordPiece, Unigram> kind;

  const Vocabulary& vocabulary() const {
    return std::visit([](const auto& model) -> const Vocabulary& { return model.vocabulary(); }, kind);
  }

  /// Appends the tokens of `word`, which must be valid UTF-8, to `out`.
  void encode(std::string_view word, Scratch& scratch, std::vector<Token>& out) const {
    if (const auto* bpe = std::get_if<Bpe>(&kind)) return bpe->encode(word, scratch.run, out);
    if (const auto* unigram = std::get_if<Unigram>(&kind)) return unigram->encode(word, scratch.lattice, out);
    std::get<WordPiece>(kind).encode(word, out);
  }
};

}  // namespace gyre::detail
