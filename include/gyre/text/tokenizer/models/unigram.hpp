#pragma once

#include <algorithm>
#include <cstdint>
#include <ranges>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/text/tokenizer/models/byte_tokens.hpp"
#include "gyre/text/tokenizer/models/vocabulary.hpp"
#include "gyre/text/tokenizer/prefix_trie.hpp"
#include "gyre/text/utf8.hpp"

namespace gyre::detail {

struct UnigramOptions {
  Token unknown = kNoToken;    // for a run of characters that the vocabulary lacks,
  bool byte_fallback = false;  // unless tokens <0x00> to <0xFF> spell it
};

/// SentencePiece's unigram model: of all the ways to spell a word, Viterbi's search finds the likeliest.
class Unigram {
 public:
  /// The best way found so far to spell the start of a word.
  struct Path {
    double score = 0;
    Token last = kNoToken;
    std::uint32_t last_size = 0;  // in bytes; 0: there is no way yet
  };
  using Lattice = std::vector<Path>;  // by the bytes that the path spells; one to a thread

  /// `scores`: the log-probability of each id; there is at least one.
  Unigram(Vocabulary&& vocabulary, std::vector<double> scores, const UnigramOptions& options)
      : vocabulary_(std::move(vocabulary)),
        tokens_(vocabulary_.trie_of_ordinary_tokens()),
        byte_tokens_(vocabulary_, options.byte_fallback),
        scores_(std::move(scores)),
        unknown_(options.unknown),
        unknown_score_((std::ranges::min)(scores_)-kUnknownPenalty) {}

  const Vocabulary& vocabulary() const { return vocabulary_; }

  /// Appends the tokens of `word`, which must be valid UTF-8, to `out`.
  void encode(std::string_view word, Lattice& lattice, std::vector<Token>& out) const {
    search(word, lattice);
    // The best path is read from its end, and so comes out backwards.
    const Index first = std::ssize(out);
    for (std::size_t end = word.size(); end > 0;) {
      std::size_t begin = end;
      while (begin > 0 && lattice[begin].last == unknown_) begin -= lattice[begin].last_size;
      if (begin < end) {
        push_unknown_backwards(word.substr(begin, end - begin), out);
      } else {
        out.push_back(lattice[end].last);
        begin -= lattice[end].last_size;
      }
      end = begin;
    }
    std::reverse(out.begin() + first, out.end());
  }

 private:
  static constexpr double kUnknownPenalty = 10;  // SentencePiece's, below the rarest token

  /// Of two paths with one score, that with the longer last token stays, as in `tokenizers`.
  void search(std::string_view word, Lattice& lattice) const {
    lattice.assign(word.size() + 1, {});
    for (std::size_t at = 0; at < word.size();) {
      const auto extend = [&](std::size_t size, Token token, double token_score) {
        const double score = lattice[at].score + token_score;
        Path& best = lattice[at + size];
        if (best.last_size == 0 || score > best.score)
          best = {score, token, static_cast<std::uint32_t>(size)};
      };
      const std::size_t character_size = first_character(word.substr(at)).size;
      bool knows_character = false;
      tokens_.for_each_prefix(word.substr(at), [&](std::size_t size, Token token) {
        extend(size, token, scores_[to_size(token)]);
        knows_character |= size == character_size;
      });
      if (!knows_character) extend(character_size, unknown_, unknown_score_);
      at += character_size;
    }
  }

  void push_unknown_backwards(std::string_view run, std::vector<Token>& out) const {
    const auto [spelling, token] = tokens_.longest_prefix(run);
    if (spelling.size() == run.size())
      return out.push_back(token);  // "<unk>" itself, where it is not special
    if (byte_tokens_.can_spell(run)) {
      for (const char byte : std::views::reverse(run)) out.push_back(byte_tokens_.of(byte));
      return;
    }
    if (unknown_ == kNoToken) fail("the tokenizer cannot write {}, and has no unk_id", in_quotes(run));
    out.push_back(unknown_);
  }

  Vocabulary vocabulary_;
  PrefixTrie tokens_;
  ByteTokens byte_tokens_;
  std::vector<double> scores_;
  Token unknown_;
  double unknown_score_;
};

}  // namespace gyre::detail
