#pragma once

#include <format>
#include <nlohmann/json.hpp>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/generate/constraint.hpp"
#include "gyre/text/constraint/regular/characters.hpp"
#include "gyre/text/tokenizer/tokenizer.hpp"

namespace gyre::test {

/// Token b is the byte b, unless it is `missing`. The `words` follow from 256, and then the special <end>.
inline Tokenizer byte_tokenizer(const std::vector<std::string>& words = {}, std::string_view missing = "") {
  const auto spelling = [](std::string_view bytes) {  // GPT-2's alphabet moves what does not print to U+0100
    std::string text;
    for (const char32_t byte : bytes | std::views::transform(detail::byte_of)) {
      const bool prints = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      text += detail::utf8_of(prints ? byte : 0x100 + (byte <= ' ' ? byte : byte == 0xAD ? 67 : byte - 94));
    }
    return text;
  };
  nlohmann::json file = nlohmann::json::parse(R"({
      "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false}, "decoder": {"type": "ByteLevel"},
      "added_tokens": [{"content": "<end>", "special": true}], "model": {"type": "BPE", "merges": []}})");
  for (std::size_t byte = 0; byte < 256; ++byte) {
    const std::string text{static_cast<char>(byte)};
    file["model"]["vocab"][missing.contains(text) ? std::format("\u0410{}", byte) : spelling(text)] = byte;
  }
  for (std::size_t i = 0; i < words.size(); ++i) file["model"]["vocab"][spelling(words[i])] = 256 + i;
  file["added_tokens"][0]["id"] = 256 + words.size();
  return Tokenizer::from_json(file.dump());
}

inline std::vector<Token> tokens_in(TokenMask mask) {
  std::vector<Token> tokens;
  for (Token token = 0; to_size(token) < mask.words.size() * TokenMask::kWordBits; ++token) {
    if (mask.allows(token)) tokens.push_back(token);
  }
  return tokens;
}

}  // namespace gyre::test
