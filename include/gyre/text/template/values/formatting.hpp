#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <format>
#include <string_view>

#include "gyre/text/template/values/spelling.hpp"

// The plain forms of Python's two ways to fill in a string.
namespace gyre::detail::jinja {

/// `conversion`: what follows a percent sign.
inline void append_converted(std::string_view conversion, const Value& value, Text& out) {
  if (conversion == "s") return append_str(value, out);
  if (conversion == "r") return append_repr(value, out);
  if (conversion == "d" && value.is_whole())
    return out.append(std::to_string(value.integer()), value.is_input());
  const bool has_precision = conversion.size() == 3 && conversion[0] == '.' && is_ascii_digit(conversion[1]);
  if (!conversion.ends_with('f') || (conversion != "f" && !has_precision))
    refuse("the format {} for a {}", in_quotes(std::format("%{}", conversion)), value.type_name());
  out.append(std::format("{:.{}f}", value.real(), has_precision ? conversion[1] - '0' : 6), value.is_input());
}

/// `pattern % values`.
inline Text percent_format(const Value& pattern_value, const Value& values) {
  if (pattern_value.is_safe()) refuse("formatting a safe string");
  const Text& pattern = pattern_value.text();
  const Items items = values.is(Sequence::Kind::tuple) ? values.sequence().items : Items{values};
  Text out;
  std::size_t done = 0;
  std::size_t used = 0;
  for (std::size_t at = pattern.find("%"); at != Text::kEnd; at = pattern.find("%", done)) {
    out.append(pattern, done, at);
    const std::size_t letter = pattern.view().find_first_not_of("0123456789.+-# ", at + 1);
    require(letter != Text::kEnd, "a format ends after its %");
    done = letter + first_character(pattern.view().substr(letter)).size;
    const std::string_view conversion = pattern.view().substr(at + 1, done - at - 1);
    if (conversion == "%") {
      out.append(pattern, at, at + 1);
    } else {
      require(used < items.size(), "a format has too few values");
      append_converted(conversion, items[used++], out);
    }
  }
  require(used == items.size(), "a format has too many values");
  out.append(pattern, done);
  return out;
}

/// `pattern.format(*positional, **named)`, with the fields {}, {0} and {name}.
inline Text brace_format(const Text& pattern, const Items& positional, const Dict& named) {
  const std::string_view source = pattern.view();
  std::size_t unnumbered = 0;
  std::size_t numbered = 0;
  const auto value_of = [&](std::string_view field) -> const Value& {
    if (field.find_first_of(":!.[{") != Text::kEnd) refuse("the format field {}", in_quotes(field));
    if (!std::ranges::all_of(field, is_ascii_digit)) {
      const Value* value = named.find_name(field);
      require(value != nullptr, "a format has no value for {}", in_quotes(field));
      return *value;
    }
    std::size_t index = field.empty() ? unnumbered++ : positional.size();
    if (!field.empty()) std::from_chars(field.data(), field.data() + field.size(), index);
    numbered += field.empty() ? 0U : 1U;
    require(numbered == 0 || unnumbered == 0, "a format numbers only some of its fields");
    require(index < positional.size(), "a format has too few values");
    return positional[index];
  };

  count_step(pattern.size() * 8);
  Text out;
  std::size_t done = 0;
  for (std::size_t at = source.find_first_of("{}"); at != Text::kEnd; at = source.find_first_of("{}", done)) {
    const bool is_doubled = at + 1 < source.size() && source[at + 1] == source[at];
    out.append(pattern, done, is_doubled ? at + 1 : at);
    const std::size_t last = is_doubled ? at + 1 : source.find('}', at);
    require(last != Text::kEnd && last > at, "a format has a single {}", source[at]);
    if (!is_doubled) append_str(value_of(source.substr(at + 1, last - at - 1)), out);
    done = last + 1;
  }
  out.append(pattern, done);
  return out;
}

}  // namespace gyre::detail::jinja
