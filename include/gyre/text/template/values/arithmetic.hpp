#pragma once

#include <cmath>
#include <string_view>
#include <utility>

#include "gyre/text/template/values/formatting.hpp"

namespace gyre::detail::jinja {

/// `symbol`: +, - or *. Python's integers grow without bound, so an overflow is refused.
inline Integer checked(Integer left, char symbol, Integer right) {
  Integer result = 0;
  const bool overflows = symbol == '+'   ? __builtin_add_overflow(left, right, &result)
                         : symbol == '-' ? __builtin_sub_overflow(left, right, &result)
                                         : __builtin_mul_overflow(left, right, &result);
  if (overflows) refuse("an integer beyond 64 bits");
  return result;
}

/// Division rounds down, so a remainder has the sign of the divisor.
inline Integer whole_arithmetic(Integer left, std::string_view symbol, Integer right) {
  if (symbol == "**") {
    Integer power = 1;
    for (Integer i = 0; i < right; ++i, count_step()) power = checked(power, '*', left);
    return power;
  }
  if (symbol != "//" && symbol != "%") return checked(left, symbol[0], right);
  if (right == -1) return symbol == "%" ? 0 : checked(0, '-', left);
  const bool rounded_up = left % right != 0 && (left < 0) != (right < 0);
  return symbol == "%" ? left % right + (rounded_up ? right : 0) : left / right - (rounded_up ? 1 : 0);
}

inline double real_arithmetic(double left, std::string_view symbol, double right) {
  if (symbol == "+") return left + right;
  if (symbol == "-") return left - right;
  if (symbol == "*") return left * right;
  if (symbol == "/") return left / right;
  if (symbol == "**") {
    const double power = std::pow(left, right);
    require(is_finite(power), "{} ** {} is not a finite real number", left, right);
    return power;
  }
  double remainder = std::fmod(left, right);
  const bool rounded_up = remainder != 0 && (remainder < 0) != (right < 0);
  const double quotient = std::round((left - remainder) / right) - (rounded_up ? 1 : 0);
  if (symbol == "//") return quotient == 0 ? std::copysign(0.0, left / right) : quotient;
  if (rounded_up) remainder += right;
  return std::copysign(remainder, right);
}

inline Value number_arithmetic(const Value& left, std::string_view symbol, const Value& right) {
  require(right.real() != 0 || !is_one_of(symbol, {"/", "//", "%"}), "division by zero");
  const bool is_whole =
      left.is_whole() && right.is_whole() && symbol != "/" && (symbol != "**" || right.integer() >= 0);
  const Value result = is_whole ? Value(whole_arithmetic(left.integer(), symbol, right.integer()))
                                : Value(real_arithmetic(left.real(), symbol, right.real()));
  return result.as_input(left.is_input() || right.is_input());
}

/// Of two strings, two lists or two tuples.
inline Value joined(const Value& left, const Value& right) {
  if (left.is(Type::sequence)) {
    Items items = left.sequence().items;
    items.insert(items.end(), right.sequence().items.begin(), right.sequence().items.end());
    return {std::move(items), left.sequence().kind};
  }
  if (left.is_safe() != right.is_safe()) return joined(html_escaped(left), html_escaped(right));
  Text text = left.text();
  text.append(right.text());
  return Value(std::move(text)).as_safe(left.is_safe());
}

/// Of a string, a list or a tuple.
inline Value repeated(const Value& value, Integer times) {
  if (!is_true(value)) return value;
  if (value.is(Type::string)) {
    Text text;
    for (Integer i = 0; i < times; ++i) text.append(value.text());
    return Value(std::move(text)).as_safe(value.is_safe());
  }
  const Sequence& once = value.sequence();
  Items items;
  for (Integer i = 0; i < times; ++i) items.insert(items.end(), once.items.begin(), once.items.end());
  return {std::move(items), once.kind};
}

/// `symbol`: +, -, *, /, //, % or **.
inline Value arithmetic(const Value& left, std::string_view symbol, const Value& right) {
  if (symbol == "%" && left.is(Type::string)) return percent_format(left, right);
  left.require_defined();
  right.require_defined();
  if (left.is_number() && right.is_number()) return number_arithmetic(left, symbol, right);
  const auto is_series = [](const Value& value) {
    return value.is(Type::string) || value.is_list_or_tuple();
  };
  if (symbol == "+" && is_series(left) && left.type_name() == right.type_name()) return joined(left, right);
  if (symbol == "*" && is_series(left) && right.is_whole()) return repeated(left, right.integer());
  if (symbol == "*" && is_series(right) && left.is_whole()) return repeated(right, left.integer());
  fail("{} cannot be applied to {} and {}", symbol, left.type_name(), right.type_name());
}

/// `-value` for a `sign` of -1, and `+value` for 1.
inline Value with_sign(int sign, const Value& value) {
  if (!value.is_number()) value.fail_to_be("a number");
  return number_arithmetic(sign, "*", value);
}

}  // namespace gyre::detail::jinja
