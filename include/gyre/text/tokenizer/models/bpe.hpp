#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/text/tokenizer/byte_alphabet.hpp"
#include "gyre/text/tokenizer/models/byte_tokens.hpp"
#include "gyre/text/tokenizer/models/merges.hpp"
#include "gyre/text/tokenizer/models/vocabulary.hpp"

namespace gyre::detail {

struct BpeOptions {
  bool ignore_merges = false;               // a word that is in the vocabulary is one token
  bool byte_fallback = false;               // a character that is not becomes tokens <0x00> to <0xFF>,
  std::optional<std::string> unknown = {};  // or else this token, or else nothing
  bool fuse_unknown = false;                // one such token for a run of characters
};

/// Byte-pair encoding: turns a word into a token per character, then merges neighbours.
class Bpe {
 public:
  Bpe(Vocabulary&& vocabulary, Index most_merges, BpeOptions options)
      : vocabulary_(std::move(vocabulary)), merges_(to_size(most_merges)), options_(std::move(options)) {
    index_characters();
  }

  /// Ranks it below those added before. `merged` spells the result, whose first `left_size` bytes are the
  /// left token.
  void add_merge(std::string_view merged, std::size_t left_size) {
    const std::uint32_t rank = merge_count_++;
    const auto id_of = [&](std::string_view spelling) {
      const Token id = vocabulary_.find(spelling);
      if (id == kNoToken) fail("merge {} needs {}, which the vocabulary lacks", rank, in_quotes(spelling));
      return id;
    };
    const Token left = id_of(merged.substr(0, left_size));
    const Token right = id_of(merged.substr(left_size));
    // Training numbers tokens as it merges them, so this mostly spares a look-up that would miss the cache.
    const Token result = vocabulary_.spelling(last_result_ + 1) == merged ? last_result_ + 1 : id_of(merged);
    last_result_ = result;
    if (vocabulary_.is_special(result)) return;
    if (result == left || result == right) return;  // one side is empty
    merges_.set(left, right, {result, rank});
    seams_[seam_of(left, right)] = true;
  }

  const Vocabulary& vocabulary() const { return vocabulary_; }

  /// Appends the tokens of `word`, which must be valid UTF-8, to `out`.
  void encode(std::string_view word, MergeRun& run, std::vector<Token>& out) const {
    require(word.size() < INT32_MAX, "a word of {} bytes is too long to encode", word.size());
    const Token whole = options_.ignore_merges ? vocabulary_.find(word) : kNoToken;
    if (whole != kNoToken && !vocabulary_.is_special(whole)) return out.push_back(whole);

    bool owes_unknown = false;  // as in `tokenizers`, it waits for the next character of the vocabulary
    const auto settle = [&] {
      if (std::exchange(owes_unknown, false)) push(unknown_token(), run, out);
    };
    while (!word.empty()) {
      const Character next = first_character(word);
      const std::string_view bytes = word.substr(0, next.size);
      const Token token = next.code < common_.size() ? common_[next.code] : vocabulary_.find(bytes);
      if (token != kNoToken) {
        settle();
        push(token, run, out);
      } else if (byte_tokens_.can_spell(bytes)) {
        for (const char c : bytes) push(byte_tokens_.of(c), run, out);
      } else if (options_.unknown) {
        if (!options_.fuse_unknown) settle();
        owes_unknown = true;
      }
      word.remove_prefix(next.size);
    }
    settle();
    run.flush(merges_, out);
  }

 private:
  /// A token's first and last character, hashed to a byte each.
  struct Edges {
    std::uint8_t first = 0;
    std::uint8_t last = 0;
  };

  std::size_t seam_of(Token left, Token right) const {
    return std::size_t{edges_[to_size(left)].last} << 8 | edges_[to_size(right)].first;
  }

  static std::vector<Edges> edges_of(const Vocabulary& vocabulary) {
    const auto hash = [](Character c) { return static_cast<std::uint8_t>(c.code + (c.code >> 8) * 0x7F); };
    std::vector<Edges> edges(to_size(vocabulary.end()));
    for (Token id = 0; id < vocabulary.end(); ++id) {
      const std::optional<std::string_view> text = vocabulary.spelling(id);
      if (text && !text->empty())
        edges[to_size(id)] = {hash(first_character(*text)), hash(last_character(*text))};
    }
    return edges;
  }

  void index_characters() {
    common_.fill(kNoToken);
    for (Token id = 0; id < vocabulary_.end(); ++id) {
      const std::optional<std::string_view> text = vocabulary_.spelling(id);
      if (!text || text->empty()) continue;
      const Character first = first_character(*text);
      if (first.size == text->size() && first.code < common_.size()) common_[first.code] = id;
    }
  }

  /// Where no merge can reach across, the run so far is final. That keeps runs short even when the
  /// pre-tokenizer hands over a whole book as one word.
  void push(Token token, MergeRun& run, std::vector<Token>& out) const {
    if (!run.empty() && !seams_[seam_of(run.back(), token)]) run.flush(merges_, out);
    run.push(token);
  }

  /// Looked up only when needed: byte-level files may name one that they lack and never use.
  Token unknown_token() const { return vocabulary_.required(*options_.unknown, "unk_token"); }

  Vocabulary vocabulary_;
  MergeTable merges_;
  std::uint32_t merge_count_ = 0;
  Token last_result_ = kNoToken;
  BpeOptions options_;
  std::vector<Edges> edges_ = edges_of(vocabulary_);  // by id
  std::bitset<256 * 256> seams_;                      // the pairs of edges that some merge joins
  std::array<Token, ByteAlphabet::kEnd> common_{};    // the tokens of single characters, by code
  ByteTokens byte_tokens_{vocabulary_, options_.byte_fallback};
};

}  // namespace gyre::detail
