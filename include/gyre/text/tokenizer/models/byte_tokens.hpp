#pragma once

#include <algorithm>
#include <array>
#include <format>
#include <string_view>

#include "gyre/text/tokenizer/models/vocabulary.hpp"
#include "gyre/text/utf8.hpp"

namespace gyre::detail {

/// The tokens <0x00> to <0xFF>, with which `byte_fallback` spells what a vocabulary lacks.
class ByteTokens {
 public:
  /// There are none unless `enabled`.
  ByteTokens(const Vocabulary& vocabulary, bool enabled) {
    for (std::size_t byte = 0; byte < tokens_.size(); ++byte)
      tokens_[byte] = enabled ? vocabulary.find(std::format("<0x{:02X}>", byte)) : kNoToken;
  }

  Token of(char byte) const { return tokens_[byte_of(byte)]; }

  bool can_spell(std::string_view bytes) const {
    return std::ranges::all_of(bytes, [&](char byte) { return of(byte) != kNoToken; });
  }

 private:
  std::array<Token, 256> tokens_{};
};

}  // namespace gyre::detail
