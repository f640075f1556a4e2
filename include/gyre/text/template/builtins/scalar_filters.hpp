#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "gyre/text/template/builtins/arguments.hpp"
#include "gyre/text/template/builtins/strings.hpp"
#include "gyre/text/template/values/arithmetic.hpp"
#include "gyre/text/template/values/json.hpp"

// The filters that give a string or a number.
namespace gyre::detail::jinja::filters {

inline Value lower(const Value& value) { return lowered(to_str(value)); }
inline Value upper(const Value& value) { return uppered(to_str(value)); }
inline Value capitalize(const Value& value) { return capitalized(to_str(value)); }
inline Value safe(const Value& value) { return to_str(value).as_safe(); }

/// Unlike the method, it starts a word only after white space, a hyphen or an opening bracket.
inline Value title(const Value& value) {
  const auto case_after = [](std::optional<char32_t> previous) {
    const bool starts_word =
        !previous || is_space(*previous) || std::u32string_view(U"-({[<").contains(*previous);
    return starts_word ? Case::upper : Case::lower;
  };
  return recased(to_str(value), case_after).as_safe(false);
}

inline Value trim(const Value& value, const Arguments& arguments) {
  return stripped(to_str(value), arguments.bind({{"chars", None()}})[0], Side::both);
}

inline Value replace(const Value& value, const Arguments& arguments) {
  const auto [old_text, new_text, times] = arguments.bind({{"old"}, {"new"}, {"count", None()}});
  return replaced(to_str(value).text(), to_str(old_text).text(), to_str(new_text).text(),
                  times.is(Type::none) ? -1 : times.integer());
}

inline Value format(const Value& value, const Arguments& arguments) {
  if (arguments.named.size() > 0) refuse("the filter \"format\" with named arguments");
  return percent_format(to_str(value), Value(arguments.positional, Sequence::Kind::tuple));
}

/// `width`: a string, or a number of spaces.
inline Text indentation(const Value& width) {
  return (width.is(Type::string) ? width : repeated(" ", width.integer())).text();
}

inline Value indent(const Value& value, const Arguments& arguments) {
  const auto [width, first, blank] = arguments.bind({{"width", 4}, {"first", false}, {"blank", false}});
  if (value.is_safe() || width.is_safe()) refuse("the filter \"indent\" with a safe string");
  const Text margin = indentation(width);
  Text text = value.text();
  text.append("\n");
  const Items lines = split_lines(text, /*keep_ends=*/false);
  Text out;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (i > 0) out.append("\n");
    if (i == 0 ? is_true(first) : is_true(blank) || is_true(lines[i])) out.append(margin);
    out.append(lines[i].text());
  }
  return out;
}

/// transformers' own, which takes the arguments of json.dumps and leaves HTML alone.
inline Value tojson(const Value& value, const Arguments& arguments) {
  const auto [ensure_ascii, width, separators, sort_keys] = arguments.bind(
      {{"ensure_ascii", false}, {"indent", None()}, {"separators", None()}, {"sort_keys", false}});
  JsonWriter writer{.ensure_ascii = is_true(ensure_ascii), .sort_keys = is_true(sort_keys)};
  if (!width.is(Type::none)) {
    writer.indent = indentation(width);
    writer.item_separator = Text(",");
  }
  if (!separators.is(Type::none)) {
    const Elements pair(separators);
    require(pair.size() == 2, "there must be 2 separators, not {}", pair.size());
    writer.item_separator = pair.items()[0].text();
    writer.key_separator = pair.items()[1].text();
  }
  Text out;
  writer.write(value, out);
  return out;
}

inline Value fallback(const Value& value, const Arguments& arguments) {
  const auto [other, if_false] = arguments.bind({{"default_value", ""}, {"boolean", false}});
  return value.is(Type::undefined) || (is_true(if_false) && !is_true(value)) ? other : value;
}

/// What Python's int() or float() reads in `text`.
template <class Number>
std::optional<Number> parse_number(const Text& text) {
  text.for_each_letter([](const Text::Letter& letter) {
    if (letter.code > '9' && properties_of(letter.code).category == UTF8PROC_CATEGORY_ND)
      refuse("reading the digit {}", in_quotes(letter.bytes));
  });
  std::string_view source = trimmed(text.view());
  if (source.starts_with('+') && !source.starts_with("+-")) source.remove_prefix(1);
  std::string digits;
  for (std::size_t i = 0; i < source.size(); ++i) {
    const bool is_between_digits =
        i > 0 && i + 1 < source.size() && is_ascii_digit(source[i - 1]) && is_ascii_digit(source[i + 1]);
    if (source[i] != '_' || !is_between_digits) digits += source[i];
  }
  Number number{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (end != digits.data() + digits.size() || digits.empty() || digits.ends_with(')')) return std::nullopt;
  if (error != std::errc()) refuse("a number beyond 64 bits");
  return number;
}

inline std::optional<double> real_in(const Value& value) {
  value.require_defined();
  if (value.is(Type::string)) return parse_number<double>(value.text());
  return value.is_number() ? std::optional(value.real()) : std::nullopt;
}

/// A number that was read from `source`, and so is input if that is.
inline Value read_from(const Value& source, const Value& number) {
  return number.as_input(source.is(Type::string) ? source.text().has_input() : source.is_input());
}

inline Value to_float(const Value& value, const Arguments& arguments) {
  const auto [otherwise] = arguments.bind({{"default", 0.0}});
  const std::optional<double> number = real_in(value);
  return number ? read_from(value, *number) : otherwise;
}

inline Value to_int(const Value& value, const Arguments& arguments) {
  const auto [otherwise, base] = arguments.bind({{"default", 0}, {"base", 10}});
  if (base.integer() != 10) refuse("the filter \"int\" with base {}", base.integer());
  if (value.is_whole()) return read_from(value, value.integer());
  if (value.is(Type::string)) {
    if (const std::optional<Integer> number = parse_number<Integer>(value.text()))
      return read_from(value, *number);
  }
  const std::optional<double> number = real_in(value);
  if (!number || is_nan(*number)) return otherwise;
  if (std::abs(*number) >= 0x1p63) refuse("an integer beyond 64 bits");
  return read_from(value, static_cast<Integer>(*number));
}

inline Value absolute(const Value& value) { return with_sign(std::signbit(value.real()) ? -1 : 1, value); }

inline Value round(const Value& value, const Arguments& arguments) {
  const auto [precision, method] = arguments.bind({{"precision", 0}, {"method", "common"}});
  const Integer decimals = precision.integer();
  if (decimals < 0 || decimals > 15) refuse("rounding to {} decimals", decimals);
  const std::string_view way = method.text().view();
  if (way == "common") {
    if (value.is_whole()) return read_from(value, value.integer());
    // Printing rounds the exact binary value, as Python does.
    const Text printed(std::format("{:.{}f}", value.real(), decimals));
    return read_from(value, parse_number<double>(printed).value_or(value.real()));
  }
  require(way == "ceil" || way == "floor", "the method must be common, ceil or floor");
  const double scale = std::pow(10.0, static_cast<double>(decimals));
  const double scaled = value.real() * scale;
  return read_from(value, ((way == "ceil" ? std::ceil(scaled) : std::floor(scaled)) + 0.0) / scale);
}

}  // namespace gyre::detail::jinja::filters
