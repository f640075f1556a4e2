#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

#include "gyre/io/messages.hpp"
#include "gyre/text/template/syntax/tree.hpp"
#include "gyre/text/template/values/characters.hpp"

// Each function reads from the start of `rest`, and takes off it what it has read.
namespace gyre::detail::jinja {

/// What follows a backslash in a Python string.
inline std::string read_escape(std::string_view& rest) {
  const Character next = first_character(rest);
  const char letter = rest[0];
  const bool is_octal = letter >= '0' && letter <= '7';
  if (!is_octal) rest.remove_prefix(next.size);
  if (next.size > 1)
    return hex_escape(next.code);  // Jinja escapes it first, and the two backslashes make one
  if (letter == '\n') return "";
  if (letter == 'N') refuse("the escape \\N");
  const std::size_t named = std::string_view("\\'\"abfnrtv").find(letter);
  if (named != std::string_view::npos) return {"\\'\"\a\b\f\n\r\t\v"[named]};

  const std::size_t count = is_octal ? 3 : letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
  if (count == 0) return {'\\', letter};
  const char* first = rest.data();
  std::uint32_t code = 0;
  const char* end =
      std::from_chars(first, first + (std::min)(count, rest.size()), code, is_octal ? 8 : 16).ptr;
  require(is_octal || end == first + count, "the escape \\{} needs {} hexadecimal digits", letter, count);
  require(code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF), "U+{:X} is not a character", code);
  rest.remove_prefix(to_size(end - first));
  return utf8_of(code);
}

/// From its opening quote.
inline std::string read_string(std::string_view& rest) {
  const char quote = rest[0];
  rest.remove_prefix(1);
  for (std::string text;;) {
    require(!rest.empty(), "the string is not closed");
    const char next = rest[0];
    rest.remove_prefix(1);
    if (next == quote) return text;
    text += next == '\\' && !rest.empty() ? read_escape(rest) : std::string{next};
  }
}

/// Where the digits from `at` on end. An underscore may stand between two.
inline std::size_t end_of_digits(std::string_view text, std::size_t at) {
  const auto is_digit_at = [&](std::size_t i) { return i < text.size() && is_ascii_digit(text[i]); };
  while (is_digit_at(at)) at += text.substr(at + 1).starts_with('_') && is_digit_at(at + 2) ? 2U : 1U;
  return at;
}

/// From its first digit. `follows_dot`: it is an index, as in `pairs.0.1`, so it has no fraction.
inline Constant read_number(std::string_view& rest, bool follows_dot) {
  const std::size_t whole = end_of_digits(rest, 0);
  std::size_t end = whole;
  const auto extend = [&](std::initializer_list<std::string_view> openings) {
    for (const std::string_view opening : openings) {
      const std::size_t digits = end + opening.size();
      if (follows_dot || !rest.substr(end).starts_with(opening) || end_of_digits(rest, digits) == digits)
        continue;
      end = end_of_digits(rest, digits);
      return;
    }
  };
  extend({"."});
  extend({"e", "e+", "e-", "E", "E+", "E-"});
  if (rest.size() > 1 && rest[0] == '0' && std::string_view("bBoOxX").contains(rest[1]))
    refuse("a number that starts with {}", rest.substr(0, 2));

  std::string digits(rest.substr(0, end));
  std::erase(digits, '_');
  rest.remove_prefix(end);
  const auto parse = [&](auto number) -> Constant {
    if (std::from_chars(digits.data(), digits.data() + digits.size(), number).ec != std::errc())
      refuse("a number beyond 64 bits");
    return number;
  };
  if (end > whole) return parse(0.0);
  require(digits[0] != '0' || digits.find_first_not_of('0') == std::string::npos,
          "an integer cannot start with 0");
  return parse(std::int64_t{0});
}

}  // namespace gyre::detail::jinja
