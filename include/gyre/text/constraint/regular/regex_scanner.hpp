#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/io/messages.hpp"
#include "gyre/text/constraint/limits.hpp"
#include "gyre/text/constraint/regular/characters.hpp"

namespace gyre::detail {

/// Reads the parts of a regular expression that stand for one character: literals, escapes and classes.
/// They mean what they do in ECMAScript under its `u` flag, as JSON Schema asks.
class RegexScanner {
 public:
  RegexScanner(std::string_view pattern, Budget& budget)
      : pattern_(pattern), rest_(pattern), budget_(budget) {
    require_utf8(pattern, "the pattern");
  }

  [[nodiscard]] std::string_view rest() const { return rest_; }

  [[nodiscard]] bool is_next_in(std::string_view letters) const {
    return !rest_.empty() && letters.contains(rest_[0]);
  }

  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  /// What comes before `end`, which is taken too.
  std::string_view take_until(char end) {
    const std::string_view text = rest_.substr(0, rest_.find(end));
    if (text.size() == rest_.size()) fault(std::format("a missing {}", end));
    rest_.remove_prefix(text.size() + 1);
    return text;
  }

  CharacterSet take_set() {
    if (take(".")) return all_but({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}});
    return take("[") ? take_class() : take_member();
  }

  /// All of `digits` as a number.
  [[nodiscard]] std::uint32_t number(std::string_view digits, int base) const {
    std::uint32_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
    if (error != std::errc() || end != digits.data() + digits.size())
      fault(std::format("the bad number {}", in_quotes(digits)));
    return value;
  }

  [[noreturn]] void fault(std::string_view what) const {
    fail("the pattern {} has {} near byte {}", in_quotes(pattern_), what, pattern_.size() - rest_.size());
  }

  [[noreturn]] void refuse(std::string_view what) const {
    fault(std::format("{}, which is not supported,", what));
  }

 private:
  static bool is_one_character(const CharacterSet& set) {
    return set.size() == 1 && set[0].first == set[0].last;
  }
  static CharacterSet just(char32_t code) { return {{code, code}}; }

  char32_t take_character() {
    if (rest_.empty()) fault("an unfinished escape or class");
    const Character next = first_character(rest_);
    rest_.remove_prefix(next.size);
    return next.code;
  }

  CharacterSet take_class() {
    const bool negated = take("^");
    std::vector<CodeRange> ranges;
    while (!take("]")) {
      if (rest_.starts_with("[:")) refuse("a POSIX class");
      CharacterSet set = take_class_member();
      if (is_one_character(set) && !rest_.starts_with("-]") && take("-")) {
        const CharacterSet end = take_class_member();
        if (!is_one_character(end) || end[0].last < set[0].first) fault("a range with a bad end");
        set[0].last = end[0].last;
      }
      ranges.insert(ranges.end(), set.begin(), set.end());
    }
    const CharacterSet set = union_of(std::move(ranges));
    return negated ? all_but(set) : set;
  }

  CharacterSet take_class_member() { return take("\\b") ? just('\b') : take_member(); }

  CharacterSet take_member() {
    CharacterSet set = take("\\") ? take_escape() : just(take_character());
    budget_.add_parts(set.size());
    return set;
  }

  CharacterSet take_escape() {
    static const CharacterSet digits{{'0', '9'}};
    static const CharacterSet word{{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
    static const CharacterSet spaces{{'\t', '\r'},     {' ', ' '},       {0xA0, 0xA0},     {0x1680, 0x1680},
                                     {0x2000, 0x200A}, {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F},
                                     {0x3000, 0x3000}, {0xFEFF, 0xFEFF}};
    static const std::map<char32_t, CharacterSet> fixed{
        {'d', digits},     {'D', all_but(digits)}, {'w', word},       {'W', all_but(word)},
        {'s', spaces},     {'S', all_but(spaces)}, {'t', just('\t')}, {'n', just('\n')},
        {'v', just('\v')}, {'f', just('\f')},      {'r', just('\r')}};
    const char32_t letter = take_character();
    if (const auto found = fixed.find(letter); found != fixed.end()) return found->second;
    if (letter == 'p') return take_category();
    if (letter == 'P') return all_but(take_category());
    if (letter == 'x') return just(take_hex(2));
    if (letter == 'u') return just(take_unicode_escape());
    if (letter == 'c' && is_next_in(kLetters)) return just(take_character() % 32);
    if (letter == '0' && !is_next_in("0123456789")) return just(0);
    if (letter == 'b' || letter == 'B') refuse("a word boundary");
    if (letter == 'k' || (letter >= '1' && letter <= '9')) refuse("a backreference");
    if (letter == '0' || (letter < 0x80 && kLetters.contains(static_cast<char>(letter))))
      refuse("the escape \\" + utf8_of(letter));
    return just(letter);
  }

  char32_t take_hex(std::size_t digits) {
    if (rest_.size() < digits) fault("an unfinished escape");
    const char32_t code = number(rest_.substr(0, digits), 16);
    rest_.remove_prefix(digits);
    return code;
  }

  char32_t take_unicode_escape() {
    const char32_t code = take("{") ? number(take_until('}'), 16) : take_hex(4);
    if (code > kLastCharacter) fault("a code past U+10FFFF");
    if (!kHighSurrogates.contains(code)) return code;
    const std::string_view after_high = rest_;
    if (const char32_t low = take("\\u") ? take_hex(4) : 0; kLowSurrogates.contains(low))
      return 0x10000 + ((code - kHighSurrogates.first) << 10) + (low - kLowSurrogates.first);
    rest_ = after_high;
    return code;
  }

  CharacterSet take_category() {
    static const std::map<std::string_view, std::string_view> long_names{
        {"Letter", "L"},   {"Uppercase_Letter", "Lu"}, {"Lowercase_Letter", "Ll"}, {"Mark", "M"},
        {"Number", "N"},   {"Decimal_Number", "Nd"},   {"Punctuation", "P"},       {"Symbol", "S"},
        {"Separator", "Z"}};
    if (!take("{")) fault("a \\p without braces");
    const std::string_view name = take_until('}');
    budget_.add_steps(4000);  // about the number of runs that Unicode's categories make
    CharacterSet set = general_category(long_names.contains(name) ? long_names.at(name) : name);
    if (set.empty()) refuse(std::format("the Unicode property {}", in_quotes(name)));
    return set;
  }

  static constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

  std::string_view pattern_;
  std::string_view rest_;
  Budget& budget_;
};

}  // namespace gyre::detail
