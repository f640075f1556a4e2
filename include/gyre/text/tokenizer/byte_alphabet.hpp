#pragma once

#include <array>
#include <string>
#include <string_view>

#include "gyre/text/utf8.hpp"

namespace gyre::detail {

/// How byte-level vocabularies spell bytes: printable Latin-1 stands for itself, and the other 68 bytes
/// take the characters from U+0100 on, in order.
class ByteAlphabet {
 public:
  static constexpr char32_t kEnd = 0x100 + 68;

  constexpr ByteAlphabet() {
    bytes_.fill(-1);
    char32_t spare = 0x100;
    for (char32_t byte = 0; byte < 256; ++byte) {
      const bool printable = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      letters_[byte] = printable ? byte : spare++;
      bytes_[letters_[byte]] = static_cast<int>(byte);
    }
  }

  /// Appends the spelling of `bytes` to `out`, as UTF-8.
  void spell(std::string_view bytes, std::string& out) const {
    for (const char byte : bytes) {
      const char32_t letter = letters_[byte_of(byte)];
      if (letter >= 0x80) out += static_cast<char>(0xC0 | letter >> 6);
      out += static_cast<char>(letter < 0x80 ? letter : 0x80 | (letter & 0x3F));
    }
  }

  /// The bytes that `spelling` stands for; itself if it has other characters, as an added token may.
  std::string read(std::string_view spelling) const {
    std::string bytes;
    for (std::string_view rest = spelling; !rest.empty();) {
      const Character letter = first_character(rest);
      if (letter.code >= kEnd || bytes_[letter.code] < 0) return std::string(spelling);
      bytes += static_cast<char>(bytes_[letter.code]);
      rest.remove_prefix(letter.size);
    }
    return bytes;
  }

 private:
  std::array<char32_t, 256> letters_{};
  std::array<int, kEnd> bytes_{};  // -1 outside the alphabet
};

inline constexpr ByteAlphabet kByteAlphabet;

}  // namespace gyre::detail
