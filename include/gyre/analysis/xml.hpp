#pragma once

#include <format>
#include <string>
#include <string_view>

namespace gyre::detail {

inline std::string escape_xml(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '&' || letter == '<' || letter == '>') {
      escaped += std::format("&#{};", int{letter});
    } else {
      escaped += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;  // XML has no control characters
    }
  }
  return escaped;
}

}  // namespace gyre::detail
