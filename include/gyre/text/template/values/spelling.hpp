#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <format>
#include <string>
#include <string_view>
#include <utility>

#include "gyre/core/finite.hpp"
#include "gyre/text/template/values/characters.hpp"
#include "gyre/text/template/values/value.hpp"

// Python's str and repr.
namespace gyre::detail::jinja {

/// The shortest digits that read back the same, with an exponent below 1e-4 and from 1e16 on.
inline std::string spell_real(double number) {
  if (is_nan(number)) return "nan";
  const double size = std::abs(number);
  const bool has_exponent = size != 0 && (size < 1e-4 || size >= 1e16);
  std::array<char, 32> buffer{};
  const auto style = has_exponent ? std::chars_format::scientific : std::chars_format::fixed;
  const std::string digits(buffer.data(), std::to_chars(buffer.data(), &buffer.back(), number, style).ptr);
  return has_exponent || digits.contains('.') ? digits : digits + ".0";
}

/// Appends `text`, with `escape(code)` in place of each character for which that is not empty.
inline void append_escaped(const Text& text, const auto& escape, Text& out) {
  std::size_t done = 0;
  text.for_each_letter([&](const Text::Letter& letter) {
    const std::string escaped = escape(letter.code);
    if (escaped.empty()) return;
    out.append(text, done, letter.offset);
    out.append(escaped, letter.is_input);
    done = letter.offset + letter.bytes.size();
  });
  out.append(text, done);
}

inline void append_string_repr(const Text& text, Text& out) {
  const std::string quote = text.view().contains('\'') && !text.view().contains('"') ? "\"" : "'";
  const auto escape = [&](char32_t code) -> std::string {
    if (code == byte_of(quote[0])) return '\\' + quote;
    if (code == '\\') return "\\\\";
    if (code == '\n') return "\\n";
    if (code == '\r') return "\\r";
    if (code == '\t') return "\\t";
    return is_printable(code) ? "" : hex_escape(code);
  };
  out.append(quote);
  append_escaped(text, escape, out);
  out.append(quote);
}

inline void append_repr(const Value& value, Text& out);

inline void append_sequence_repr(const Value& value, Text& out) {
  // Python prints the address of a generator.
  if (value.is(Sequence::Kind::generator) || value.is(Sequence::Kind::range))
    refuse("printing a {}", value.type_name());
  const bool is_tuple = value.is(Sequence::Kind::tuple);
  const bool is_view = !value.is_list_or_tuple();
  const Items& items = value.sequence().items;
  out.append(is_view ? std::format("{}([", value.type_name()) : is_tuple ? "(" : "[");
  for (std::string_view separator; const Value& item : items) {
    out.append(std::exchange(separator, ", "));
    append_repr(item, out);
  }
  if (is_tuple && items.size() == 1) out.append(",");
  out.append(is_view ? "])" : is_tuple ? ")" : "]");
}

inline void append_dict_repr(const Dict& dict, Text& out) {
  out.append("{");
  for (std::string_view separator; const auto& [key, value] : dict) {
    out.append(std::exchange(separator, ", "));
    append_repr(key, out);
    out.append(": ");
    append_repr(value, out);
  }
  out.append("}");
}

inline void append_repr(const Value& value, Text& out) {
  switch (value.type()) {
    case Type::undefined:
      return out.append("Undefined");
    case Type::none:
      return out.append("None", value.is_input());
    case Type::boolean:
      return out.append(is_true(value) ? "True" : "False", value.is_input());
    case Type::integer:
      return out.append(std::to_string(value.integer()), value.is_input());
    case Type::real:
      return out.append(spell_real(value.real()), value.is_input());
    case Type::string:
      if (value.is_safe()) out.append("Markup(");
      append_string_repr(value.text(), out);
      return out.append(value.is_safe() ? ")" : "");
    case Type::sequence:
      return append_sequence_repr(value, out);
    case Type::dict:
      return append_dict_repr(value.dict(), out);
    default:
      refuse("printing a {}", value.type_name());
  }
}

inline void append_str(const Value& value, Text& out) {
  if (value.is(Type::string)) return out.append(value.text());
  if (!value.is(Type::undefined)) append_repr(value, out);
}

/// A string stays as it is.
inline Value to_str(const Value& value) {
  if (value.is(Type::string)) return value;
  Text text;
  append_str(value, text);
  return text;
}

/// For HTML, unless it is safe already.
inline Value html_escaped(const Value& value) {
  if (value.is_safe()) return value;
  const auto escape = [](char32_t code) -> std::string {
    if (code == '&') return "&amp;";
    if (code == '<') return "&lt;";
    if (code == '>') return "&gt;";
    if (code == '"') return "&#34;";
    return code == '\'' ? "&#39;" : "";
  };
  Text text;
  append_escaped(to_str(value).text(), escape, text);
  return Value(std::move(text)).as_safe();
}

}  // namespace gyre::detail::jinja
