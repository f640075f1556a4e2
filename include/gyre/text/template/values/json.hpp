#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>

#include "gyre/text/template/values/comparison.hpp"
#include "gyre/text/template/values/spelling.hpp"

namespace gyre::detail::jinja {

inline Text input_text(std::string_view text) {
  require_utf8(text, "a string");
  return Text(text, /*is_input=*/true);
}

/// The caller's data. All of it, keys too, is marked as input.
inline Value input_value(const nlohmann::ordered_json& json, int nesting = 0) {
  require(nesting <= kMaxNesting, "a value is nested more than {} levels deep", kMaxNesting);
  if (json.is_string()) return input_text(json.get_ref<const std::string&>());
  if (json.is_array()) {
    Items items;
    for (const auto& item : json) items.push_back(input_value(item, nesting + 1));
    return items;
  }
  if (json.is_object()) {
    Dict dict;
    for (const auto& item : json.items())
      dict.set(input_text(item.key()), input_value(item.value(), nesting + 1));
    return dict;
  }
  if (json.is_null()) return Value(None()).as_input();
  if (json.is_boolean()) return Value(json.get<bool>()).as_input();
  if (json.is_number_float()) return Value(json.get<double>()).as_input();
  require(json.is_number(), "a {} value is not JSON", json.type_name());
  if (json.is_number_unsigned() && !std::in_range<Integer>(json.get<std::uint64_t>()))
    refuse("an integer beyond 64 bits");
  return Value(json.get<Integer>()).as_input();
}

/// Python's json.dumps, whose arguments are the fields.
struct JsonWriter {
  bool ensure_ascii = false;
  std::optional<Text> indent = {};  // without one, all is on one line
  Text item_separator = Text(", ");
  Text key_separator = Text(": ");
  bool sort_keys = false;

  void write(const Value& value, Text& out, int level = 0) const {
    if (value.is(Type::string)) return write_string(value.text(), out);
    if (value.is(Type::dict)) return write_dict(value.dict(), out, level);
    if (!value.is_list_or_tuple()) return out.append(spell_scalar(value), value.is_input());
    write_all("[", value.sequence().items, "]", out, level,
              [&](const Value& item) { write(item, out, level + 1); });
  }

 private:
  static std::string spell_scalar(const Value& value) {
    if (value.is(Type::none)) return "null";
    if (value.is(Type::boolean)) return is_true(value) ? "true" : "false";
    if (value.is(Type::integer)) return std::to_string(value.integer());
    if (!value.is(Type::real)) value.fail_to_be("a value that JSON can hold");
    if (is_finite(value.real())) return spell_real(value.real());
    if (is_nan(value.real())) return "NaN";
    return value.real() < 0 ? "-Infinity" : "Infinity";
  }

  std::string escape(char32_t code) const {
    const std::size_t named = std::u32string_view(U"\"\\\b\f\n\r\t").find(code);
    if (named != Text::kEnd) return {'\\', "\"\\bfnrt"[named]};
    if (code >= ' ' && (code <= '~' || !ensure_ascii)) return "";
    const unsigned number = code;
    if (number <= 0xFFFF) return std::format("\\u{:04x}", number);
    return std::format("\\u{:04x}\\u{:04x}", 0xD7C0 + (number >> 10), 0xDC00 + (number & 0x3FF));  // UTF-16
  }

  void write_string(const Text& text, Text& out) const {
    out.append("\"");
    append_escaped(text, [&](char32_t code) { return escape(code); }, out);
    out.append("\"");
  }

  void write_dict(const Dict& dict, Text& out, int level) const {
    CountedVector<Dict::Entry> entries(dict.begin(), dict.end());
    if (sort_keys)
      std::ranges::stable_sort(entries,
                               [](const auto& a, const auto& b) { return compare(a.key, "<", b.key); });
    write_all("{", entries, "}", out, level, [&](const Dict::Entry& entry) {
      const Value& key = entry.key;
      write_string(key.is(Type::string) ? key.text() : Text(spell_scalar(key), key.is_input()), out);
      out.append(key_separator);
      write(entry.value, out, level + 1);
    });
  }

  void write_all(std::string_view open, const auto& items, std::string_view close, Text& out, int level,
                 const auto& write_item) const {
    out.append(open);
    for (std::size_t i = 0; i < items.size(); ++i) {
      if (i > 0) out.append(item_separator);
      start_line(level + 1, out);
      write_item(items[i]);
    }
    if (!items.empty()) start_line(level, out);
    out.append(close);
  }

  void start_line(int level, Text& out) const {
    if (!indent) return;
    out.append("\n");
    for (int i = 0; i < level; ++i) out.append(*indent);
  }
};

}  // namespace gyre::detail::jinja
