#pragma once

#include <string>
#include <string_view>

#include "gyre/text/template/builtins/arguments.hpp"
#include "gyre/text/template/builtins/strings.hpp"
#include "gyre/text/template/values/access.hpp"
#include "gyre/text/template/values/arithmetic.hpp"
#include "gyre/text/template/values/comparison.hpp"

// What follows `is`.
namespace gyre::detail::jinja {
namespace tests {

template <Type... Types>
Value has_type(const Value& value, const Arguments& arguments) {
  arguments.require_none();
  return (value.is(Types) || ...);
}

/// The symbol is spelled as characters, such as '<', '='.
template <char... Symbol>
Value compares(const Value& value, const Arguments& arguments) {
  return compare(value, std::string{Symbol...}, arguments.only("other"));
}

inline bool defined(const Value& value) { return !value.is(Type::undefined); }
inline bool true_itself(const Value& value) { return value.is(Type::boolean) && is_true(value); }
inline bool false_itself(const Value& value) { return value.is(Type::boolean) && !is_true(value); }
inline bool odd(const Value& value) { return equal(arithmetic(value, "%", 2), 1); }
inline bool even(const Value& value) { return equal(arithmetic(value, "%", 2), 0); }
inline bool lower(const Value& value) { return is_in_case(to_str(value), Case::lower); }
inline bool upper(const Value& value) { return is_in_case(to_str(value), Case::upper); }

/// Whatever has a length and takes a subscript.
inline bool sequence(const Value& value) {
  return is_indexable(value) || value.is(Type::dict) || value.is(Type::undefined);
}

inline Value divisible_by(const Value& value, const Arguments& arguments) {
  return equal(arithmetic(value, "%", arguments.only("num")), 0);
}

inline Value same_as(const Value& value, const Arguments& arguments) {
  const Value other = arguments.only("other");
  if (value.type() != other.type()) return false;
  if (!value.is(Type::none) && !value.is(Type::boolean))
    refuse("the test \"sameas\" of a {}", value.type_name());
  return equal(value, other);
}

}  // namespace tests

inline Builtin find_test(std::string_view name) {
  using namespace tests;
  using enum Type;
  static const Builtins all{
      {"!=", compares<'!', '='>},
      {"<", compares<'<'>},
      {"<=", compares<'<', '='>},
      {"==", compares<'=', '='>},
      {">", compares<'>'>},
      {">=", compares<'>', '='>},
      {"boolean", has_type<boolean>},
      {"callable", has_type<function, macro, loop, undefined>},
      {"defined", without_arguments<defined>},
      {"divisibleby", divisible_by},
      {"eq", compares<'=', '='>},
      {"equalto", compares<'=', '='>},
      {"even", without_arguments<even>},
      {"false", without_arguments<false_itself>},
      {"float", has_type<real>},
      {"ge", compares<'>', '='>},
      {"greaterthan", compares<'>'>},
      {"gt", compares<'>'>},
      {"in", compares<'i', 'n'>},
      {"integer", has_type<integer>},
      {"iterable", has_type<string, sequence, dict, loop, undefined>},
      {"le", compares<'<', '='>},
      {"lessthan", compares<'<'>},
      {"lower", without_arguments<lower>},
      {"lt", compares<'<'>},
      {"mapping", has_type<dict>},
      {"ne", compares<'!', '='>},
      {"none", has_type<none>},
      {"number", has_type<boolean, integer, real>},
      {"odd", without_arguments<odd>},
      {"sameas", same_as},
      {"sequence", without_arguments<tests::sequence>},
      {"string", has_type<string>},
      {"true", without_arguments<true_itself>},
      {"undefined", has_type<undefined>},
      {"upper", without_arguments<upper>},
  };
  return look_up(all, "test", name);
}

}  // namespace gyre::detail::jinja
