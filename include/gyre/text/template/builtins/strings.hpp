#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "gyre/text/template/values/characters.hpp"
#include "gyre/text/template/values/value.hpp"

// The operations on strings that methods and filters share. A negative count of times means no limit.
namespace gyre::detail::jinja {

enum class Side { left, right, both };

/// `characters`: a string of those to take off, or none for white space.
inline Value stripped(const Value& string, const Value& characters, Side side) {
  const Text& text = string.text();
  const Text* listed = characters.is(Type::none) ? nullptr : &characters.text();
  const auto goes = [&](char32_t code) {
    count_step();
    return listed == nullptr ? is_space(code) : listed->find(utf8_of(code)) != Text::kEnd;
  };
  const std::size_t begin = side == Side::right ? 0 : leading(text.view(), goes);
  const std::size_t end = text.size() - (side == Side::left ? 0 : trailing(text.view().substr(begin), goes));
  return Value(text.part(begin, end)).as_safe(string.is_safe());
}

/// Whether a cased letter comes before the one at [begin, end) in its word, and none after.
inline bool ends_word(std::string_view text, std::size_t begin, std::size_t end) {
  std::string_view before = text.substr(0, begin);
  std::string_view after = text.substr(end);
  before.remove_suffix(trailing(before, is_case_ignorable));
  after.remove_prefix(leading(after, is_case_ignorable));
  return !before.empty() && is_cased(last_character(before).code) &&
         (after.empty() || !is_cased(first_character(after).code));
}

/// Puts each character in `case_after(previous)`, where `previous` is the one before it, if any.
inline Value recased(const Value& string, const auto& case_after) {
  const Text& text = string.text();
  Text out;
  std::optional<char32_t> previous;
  text.for_each_letter([&](const Text::Letter& letter) {
    const Case target = case_after(std::exchange(previous, letter.code));
    const bool is_final_sigma = letter.code == U'\u03A3' && target == Case::lower &&
                                ends_word(text.view(), letter.offset, letter.offset + letter.bytes.size());
    out.append(is_final_sigma ? "\u03C2" : full_case(letter.code, target), letter.is_input);
  });
  return Value(std::move(out)).as_safe(string.is_safe());
}

inline Value lowered(const Value& string) {
  return recased(string, [](auto) { return Case::lower; });
}

inline Value uppered(const Value& string) {
  return recased(string, [](auto) { return Case::upper; });
}

inline Value capitalized(const Value& string) {
  return recased(string, [](auto previous) { return previous ? Case::lower : Case::title; });
}

/// Whether it has cased letters, and all are in this case.
inline bool is_in_case(const Value& string, Case expected) {
  bool has_expected = false;
  bool has_other = false;
  string.text().for_each_letter([&](const Text::Letter& letter) {
    if (const std::optional<Case> found = case_of(letter.code))
      (found == expected ? has_expected : has_other) = true;
  });
  return has_expected && !has_other;
}

/// Cuts at most `times` times, starting from `side`.
inline Items split_at(const Text& text, std::string_view separator, Integer times, Side side = Side::left) {
  require(!separator.empty(), "the separator is empty");
  Items parts;
  std::size_t begin = 0;  // [begin, end) is not yet cut
  std::size_t end = text.size();
  for (; times != 0; times -= times > 0 ? 1 : 0) {
    const std::size_t at = side == Side::left ? text.find(separator, begin) : text.find_last(separator, end);
    if (at == Text::kEnd) break;
    const std::size_t after = at + separator.size();
    parts.emplace_back(side == Side::left ? text.part(std::exchange(begin, after), at)
                                          : text.part(after, std::exchange(end, at)));
  }
  parts.emplace_back(text.part(begin, end));
  if (side == Side::right) std::ranges::reverse(parts);
  return parts;
}

/// The same at runs of white space, which gives no empty parts.
inline Items split_words(const Text& text, Integer times, Side side) {
  count_step(text.size() * kBytesPerStep);
  std::size_t begin = 0;
  std::size_t end = text.size();
  const auto take = [&](const auto& test) {
    const std::string_view rest = text.view().substr(begin, end - begin);
    if (side == Side::left) {
      const std::size_t from = std::exchange(begin, begin + leading(rest, test));
      return text.part(from, begin);
    }
    const std::size_t to = std::exchange(end, end - trailing(rest, test));
    return text.part(end, to);
  };
  Items parts;
  take(is_space);
  while (begin < end) {
    const bool is_last = std::ssize(parts) == times;
    parts.emplace_back(take([&](char32_t code) { return is_last || !is_space(code); }));
    take(is_space);
  }
  if (side == Side::right) std::ranges::reverse(parts);
  return parts;
}

inline Items split_lines(const Text& text, bool keep_ends) {
  count_step(text.size() * kBytesPerStep);
  Items lines;
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = begin + leading(text.view().substr(begin), std::not_fn(is_line_break));
    const std::string_view rest = text.view().substr(end);
    const std::size_t next = end + (rest.empty()               ? 0
                                    : rest.starts_with("\r\n") ? 2
                                                               : first_character(rest).size);
    lines.emplace_back(text.part(std::exchange(begin, next), keep_ends ? next : end));
  }
  return lines;
}

inline Text join_strings(const Items& strings, const Text& separator) {
  Text out;
  for (std::size_t i = 0; i < strings.size(); ++i) {
    if (i > 0) out.append(separator);
    out.append(strings[i].text());
  }
  return out;
}

inline Text replaced(const Text& text, const Text& old_text, const Text& new_text, Integer times) {
  if (!old_text.empty()) return join_strings(split_at(text, old_text.view(), times), new_text);
  Text out;
  for (std::size_t i = 0; i <= text.length(); ++i) {  // nothing is found around every character
    if (times < 0 || std::cmp_less(i, times)) out.append(new_text);
    out.append(text, text.offset_of(i), text.offset_of(i + 1));
  }
  return out;
}

}  // namespace gyre::detail::jinja
