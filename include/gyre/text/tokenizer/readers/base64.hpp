#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "gyre/core/error.hpp"

namespace gyre::detail {

/// The bytes that `text` spells in standard Base64, padded or not.
inline std::string decode_base64(std::string_view text) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  std::uint32_t bits = 0;
  int waiting = 0;  // the low bits that are not yet in a byte
  for (const char digit : text.substr(0, text.find_last_not_of('=') + 1)) {
    const std::size_t value = kDigits.find(digit);
    require(value != std::string_view::npos, "it is not Base64");
    bits = bits << 6 | static_cast<std::uint32_t>(value);
    waiting += 6;
    if (waiting < 8) continue;
    waiting -= 8;
    bytes += static_cast<char>(bits >> waiting);
  }
  return bytes;
}

}  // namespace gyre::detail
