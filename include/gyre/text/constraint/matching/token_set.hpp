#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "gyre/generate/constraint.hpp"

namespace gyre::detail {

/// The bits behind a TokenMask. Sets that are combined are of one vocabulary.
class TokenSet {
 public:
  explicit TokenSet(std::size_t vocabulary_size)
      : words_((vocabulary_size + TokenMask::kWordBits - 1) / TokenMask::kWordBits) {}

  [[nodiscard]] TokenMask mask() const { return {words_}; }

  void clear() { std::ranges::fill(words_, 0); }

  /// Without a branch, which over many tokens would often be guessed wrong.
  void add_if(bool condition, Token token) {
    words_[to_size(token) / TokenMask::kWordBits] |= std::uint64_t{condition}
                                                     << to_size(token) % TokenMask::kWordBits;
  }

  void add(Token token) { add_if(true, token); }

  void add(const TokenSet& tokens) {
    std::ranges::transform(words_, tokens.words_, words_.begin(), std::bit_or());
  }

  void add_all_but(const TokenSet& tokens, const TokenSet& exceptions) {
    for (std::size_t i = 0, size = words_.size(); i < size; ++i)
      words_[i] |= tokens.words_[i] & ~exceptions.words_[i];
  }

 private:
  std::vector<std::uint64_t> words_;
};

/// The last few sets that were kept, by key. Its memory is taken at the start.
class TokenSetCache {
 public:
  TokenSetCache(std::size_t capacity, std::size_t vocabulary_size, std::size_t key_size)
      : entries_(capacity, {{}, TokenSet(vocabulary_size)}) {
    for (Entry& entry : entries_) entry.key.reserve(key_size);
  }

  /// `key` is not empty.
  [[nodiscard]] const TokenSet* find(std::span<const std::uint64_t> key) {
    for (Entry& entry : entries_) {
      if (!std::ranges::equal(entry.key, key)) continue;
      entry.last_use = ++clock_;
      return &entry.tokens;
    }
    return nullptr;
  }

  /// The set to overwrite, which was the longest unused.
  TokenSet& insert(std::span<const std::uint64_t> key) {
    Entry& entry = *std::ranges::min_element(entries_, {}, &Entry::last_use);
    entry.key.assign(key.begin(), key.end());
    entry.last_use = ++clock_;
    return entry.tokens;
  }

 private:
  struct Entry {
    std::vector<std::uint64_t> key;
    TokenSet tokens;
    std::uint64_t last_use = 0;
  };

  std::vector<Entry> entries_;
  std::uint64_t clock_ = 0;
};

}  // namespace gyre::detail
