#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <compare>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "gyre/io/json/builder.hpp"
#include "gyre/text/constraint/regular/dfa.hpp"

namespace gyre::detail {

inline constexpr std::string_view kIntegerSyntax = R"(0|-?[1-9]\d*)";

/// An exponent follows one digit and stays below 308, so that it cannot overflow a double.
inline constexpr std::string_view kNumberSyntax =
    R"(-?((0|[1-9]\d*)(\.\d+)?|\d(\.\d+)?[eE](-\d{1,3}|\+?(\d\d?|[12]\d\d|30[0-7]))))";

/// The shortest digits that give this double back, with no exponent.
inline std::string positional(double value) {
  if (value == 0) return "0";    // also for -0
  std::array<char, 400> text{};  // the smallest double has 324 decimals
  return {text.data(),
          std::to_chars(text.data(), text.data() + text.size(), value, std::chars_format::fixed).ptr};
}

inline std::string positional(const Json& number) {
  return number.is_number_float() ? positional(number.get<double>()) : number.dump();
}

/// Accepts the digits of the multiples of `divisor`, with any sign. A state is the remainder so far.
inline Dfa multiples_of(std::uint32_t divisor, Budget& budget) {
  return explore(std::uint64_t{0}, budget, [&](std::uint64_t remainder, const auto& add_edge) {
    add_edge({'-', '-'}, remainder);
    for (char32_t digit = '0'; digit <= '9'; ++digit)
      add_edge({digit, digit}, (remainder * 10 + digit - '0') % divisor);
    return remainder == 0;
  });
}

/// A minimum or a maximum.
struct NumberBound {
  std::string value;  // positional
  bool is_minimum;
  bool is_exclusive;

  /// 0.99999999999999999 is below 1, but is read as 1. So where a double has fractions, an exclusive
  /// bound becomes the next double.
  static NumberBound of(const Json& number, bool is_minimum, bool is_exclusive) {
    constexpr double kLargest = (std::numeric_limits<double>::max)();
    const auto value = number.get<double>();
    if (!is_exclusive || std::abs(value) >= 0x1p53) return {positional(number), is_minimum, is_exclusive};
    return {positional(std::nextafter(value, is_minimum ? kLargest : -kLargest)), is_minimum, false};
  }

  auto operator<=>(const NumberBound&) const = default;
};

/// Compares a number with a bound, digit by digit. The number's syntax is for another automaton to check.
class BoundChecker {
 public:
  explicit BoundChecker(const NumberBound& bound)
      : bound_(bound), is_negative_(bound.value.starts_with('-')) {
    const std::string_view magnitude = std::string_view(bound.value).substr(is_negative_ ? 1 : 0);
    whole_ = magnitude.substr(0, magnitude.find('.'));
    if (whole_.size() < magnitude.size()) fraction_ = magnitude.substr(whole_.size() + 1);
  }

  /// Accepts the numbers within the bound that have no exponent.
  Dfa automaton(Budget& budget) const {
    return explore(Progress{}, budget, [&](const Progress& at, const auto& add_edge) {
      if (at == Progress{}) add_edge({'-', '-'}, {.is_negative = true});
      if (!at.in_fraction && at.digits <= kDigitsBeforeFraction)
        add_edge({'.', '.'}, {at.is_negative, true, 0, order_of_whole(at)});
      for (char32_t digit = '0'; digit <= '9'; ++digit) add_edge({digit, digit}, after(at, digit));
      return is_within(at);
    });
  }

 private:
  /// Past these a double drops the fraction, and could round across a bound that is an integer.
  static constexpr std::size_t kDigitsBeforeFraction = 15;

  struct Progress {
    bool is_negative = false;
    bool in_fraction = false;
    std::size_t digits = 0;  // of the part being read, as far as their number matters
    int order = 0;           // the sign of the first difference from the bound's digits
    auto operator<=>(const Progress&) const = default;
  };

  static int compare(std::size_t left, std::size_t right) { return left < right ? -1 : left > right ? 1 : 0; }

  [[nodiscard]] Progress after(Progress at, char32_t digit) const {
    const std::string_view digits = at.in_fraction ? fraction_ : whole_;
    if (at.order == 0)
      at.order = compare(digit, at.digits < digits.size() ? byte_of(digits[at.digits]) : '0');
    if (at.in_fraction) {
      at.digits = at.order == 0 ? (std::min)(at.digits + 1, fraction_.size()) : 0;
    } else {
      at.digits = (std::min)(at.digits, (std::max)(whole_.size(), kDigitsBeforeFraction)) + 1;
      if (at.digits > whole_.size()) at.order = 1;
    }
    return at;
  }

  [[nodiscard]] int order_of_whole(const Progress& at) const {
    return at.digits < whole_.size() ? -1 : at.order;
  }

  [[nodiscard]] bool is_within(const Progress& at) const {
    int order = at.in_fraction ? at.order : order_of_whole(at);
    if (order == 0 && (at.in_fraction ? at.digits : 0) < fraction_.size()) order = -1;
    if (at.is_negative != is_negative_) order = 1;  // then the sign alone decides
    if (at.is_negative) order = -order;
    return order == 0 ? !bound_.is_exclusive : (order > 0) == bound_.is_minimum;
  }

  const NumberBound& bound_;
  bool is_negative_;
  std::string_view whole_;
  std::string_view fraction_;  // ends in no zero
};

}  // namespace gyre::detail
