#pragma once

#include <algorithm>
#include <compare>
#include <string_view>

#include "gyre/text/template/values/iteration.hpp"

namespace gyre::detail::jinja {

inline std::partial_ordering order_of_numbers(const Value& left, const Value& right) {
  if (left.is_whole() && right.is_whole()) return left.integer() <=> right.integer();
  return left.real() <=> right.real();
}

/// The order of UTF-8's bytes is that of its characters.
inline std::strong_ordering order_of_strings(const Text& left, const Text& right) {
  count_step((std::min)(left.size(), right.size()));
  return left.view() <=> right.view();
}

inline bool equal(const Value& left, const Value& right) {
  count_step();
  if (left.is_number() && right.is_number()) return std::is_eq(order_of_numbers(left, right));
  if (left.type_name() != right.type_name()) return false;
  if (left.is(Type::undefined) || left.is(Type::none)) return true;
  if (left.is(Type::string)) return std::is_eq(order_of_strings(left.text(), right.text()));
  if (left.is(Type::space)) return &left.members() == &right.members();
  if (left.is(Type::dict)) {
    const auto is_in_right = [&](const Dict::Entry& entry) {
      const Value* other = right.dict().find(entry.key);
      return other != nullptr && equal(entry.value, *other);
    };
    return &left.dict() == &right.dict() ||
           (left.dict().size() == right.dict().size() && std::ranges::all_of(left.dict(), is_in_right));
  }
  if (!left.is_list_or_tuple() && !left.is(Sequence::Kind::range)) refuse("comparing a {}", left.type_name());
  return &left.sequence() == &right.sequence() ||
         std::ranges::equal(left.sequence().items, right.sequence().items, equal);
}

inline std::partial_ordering order_of(const Value& left, const Value& right) {
  count_step();
  left.require_defined();
  right.require_defined();
  if (left.is_number() && right.is_number()) return order_of_numbers(left, right);
  if (left.is(Type::string) && right.is(Type::string)) return order_of_strings(left.text(), right.text());
  require(left.is_list_or_tuple() && left.type_name() == right.type_name(), "{} and {} have no order",
          left.type_name(), right.type_name());
  const Items& a = left.sequence().items;
  const Items& b = right.sequence().items;
  const auto [in_a, in_b] = std::ranges::mismatch(a, b, equal);
  return in_a == a.end() || in_b == b.end() ? a.size() <=> b.size() : order_of(*in_a, *in_b);
}

inline bool contains(const Value& container, const Value& item) {
  if (container.is(Type::string)) return container.text().find(item.text().view()) != Text::kEnd;
  if (container.is(Type::dict)) return container.dict().find(item) != nullptr;
  const Elements elements(container);
  const bool found =
      std::ranges::any_of(elements, [&](const Value& element) { return equal(element, item); });
  if (found) elements.stop_early();
  return found;
}

/// `symbol`: ==, !=, <, <=, >, >=, "in" or "not in".
inline bool compare(const Value& left, std::string_view symbol, const Value& right) {
  if (symbol == "==" || symbol == "!=") return equal(left, right) == (symbol == "==");
  if (symbol == "in" || symbol == "not in") return contains(right, left) == (symbol == "in");
  const std::partial_ordering order = order_of(left, right);
  return (symbol[0] == '<' ? std::is_lt(order) : std::is_gt(order)) ||
         (symbol.ends_with('=') && std::is_eq(order));
}

}  // namespace gyre::detail::jinja
