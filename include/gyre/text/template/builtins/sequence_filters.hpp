#pragma once

#include <algorithm>
#include <string_view>
#include <utility>

#include "gyre/text/template/builtins/scalar_filters.hpp"
#include "gyre/text/template/builtins/tests.hpp"

namespace gyre::detail::jinja {

// The filters that go through a sequence.
namespace filters {

inline Value generator_of(Items items) { return {std::move(items), Sequence::Kind::generator}; }

/// `path`: none for the item itself, an index, or keys and indices with dots between, as "function.name".
inline Value follow(Value item, const Value& path, const Value& otherwise = None()) {
  count_step();
  if (path.is(Type::none)) return item;
  for (const Value& key : path.is(Type::string) ? split_at(path.text(), ".", -1) : Items{path}) {
    const bool is_index =
        key.is(Type::string) && is_true(key) && std::ranges::all_of(key.text().view(), is_ascii_digit);
    item = item_of(item, is_index ? to_int(key, {}) : key);
    if (item.is(Type::undefined) && !otherwise.is(Type::none)) item = otherwise;
  }
  return item;
}

inline Value sort_key(const Value& item, const Value& path, const Value& case_sensitive) {
  const Value key = follow(item, path);
  return key.is(Type::string) && !is_true(case_sensitive) ? lowered(key) : key;
}

/// Items with equal keys keep their order.
inline Items sorted(const Items& items, const auto& key_of, bool reverse) {
  CountedVector<Dict::Entry> keyed;
  for (const Value& item : items) keyed.push_back({key_of(item), item});
  std::ranges::stable_sort(keyed, [&](const Dict::Entry& a, const Dict::Entry& b) {
    return compare(a.key, reverse ? ">" : "<", b.key);
  });
  Items result;
  for (const Dict::Entry& entry : keyed) result.push_back(entry.value);
  return result;
}

inline Value sort(const Value& value, const Arguments& arguments) {
  const auto [reverse, case_sensitive, attribute] =
      arguments.bind({{"reverse", false}, {"case_sensitive", false}, {"attribute", None()}});
  const Items paths = attribute.is(Type::string) ? split_at(attribute.text(), ",", -1) : Items{attribute};
  const auto key_of = [&](const Value& item) {
    Items keys;
    for (const Value& path : paths) keys.push_back(sort_key(item, path, case_sensitive));
    return Value(std::move(keys));
  };
  return sorted(Elements(value).items(), key_of, reverse.integer() != 0);
}

inline Value dictsort(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, by, reverse] =
      arguments.bind({{"case_sensitive", false}, {"by", "key"}, {"reverse", false}});
  require(is_one_of(by.text().view(), {"key", "value"}), "a dict is sorted by \"key\" or \"value\"");
  const Value place = by.text().view() == "key" ? 0 : 1;
  const auto key_of = [&](const Value& pair) { return sort_key(pair, place, case_sensitive); };
  return sorted(pairs_of(value.dict()), key_of, reverse.integer() != 0);
}

/// min and max.
template <bool Largest>
Value extreme(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, attribute] = arguments.bind({{"case_sensitive", false}, {"attribute", None()}});
  const auto key_of = [&](const Value& item) { return sort_key(item, attribute, case_sensitive); };
  const Items items = sorted(Elements(value).items(), key_of, Largest);
  return items.empty() ? Undefined{"the extreme of no items"} : items.front();
}

inline Value unique(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, attribute] = arguments.bind({{"case_sensitive", false}, {"attribute", None()}});
  Dict seen;
  Items items;
  for (const Value& item : Elements(value)) {
    seen.set(sort_key(item, attribute, case_sensitive), None());
    if (seen.size() > items.size()) items.push_back(item);
  }
  return generator_of(std::move(items));
}

inline Value length(const Value& value) { return count_value(length_of(value)); }
inline Value list(const Value& value) { return Elements(value).items(); }

inline Value items(const Value& value) {
  return generator_of(value.is(Type::undefined) ? Items() : pairs_of(value.dict()));
}

inline Value first(const Value& value) {
  if (value.is(Type::string)) return item_of(value, 0).as_safe(false);
  const Elements elements(value);
  if (elements.size() > 1) elements.stop_early();
  return elements.size() == 0 ? Undefined{"the first of no items"} : elements.items().front();
}

inline Value last(const Value& value) {
  if (value.is(Type::string)) return item_of(value, -1);
  return length_of(value) == 0 ? Undefined{"the last of no items"} : Elements(value).items().back();
}

inline Value reverse(const Value& value) {
  if (value.is(Type::string)) return slice_of(value, None(), None(), -1);
  Items reversed = Elements(value).items();
  std::ranges::reverse(reversed);
  return value.is(Sequence::Kind::generator) ? Value(std::move(reversed)) : generator_of(std::move(reversed));
}

inline Value join(const Value& value, const Arguments& arguments) {
  const auto [separator, attribute] = arguments.bind({{"d", ""}, {"attribute", None()}});
  Items strings;
  for (const Value& item : Elements(value)) strings.push_back(to_str(follow(item, attribute)));
  return join_strings(strings, to_str(separator).text());
}

inline Value sum(const Value& value, const Arguments& arguments) {
  auto [attribute, total] = arguments.bind({{"attribute", None()}, {"start", 0}});
  require(!total.is(Type::string), "strings cannot be summed");
  for (const Value& item : Elements(value)) total = arithmetic(total, "+", follow(item, attribute));
  return total;
}

/// select, reject, selectattr and rejectattr. The arguments are a path if `ByAttribute`, then perhaps a test
/// and its own.
template <bool Keeps, bool ByAttribute>
Value select(const Value& value, const Arguments& arguments) {
  if (!is_true(value)) return generator_of({});
  const Arguments test_call = arguments.after(ByAttribute ? 1 : 0);
  const Value path = ByAttribute ? arguments.positional[0] : None();
  const bool has_test = !test_call.positional.empty();
  const Builtin test = has_test ? find_test(test_call.positional[0].text().view()) : nullptr;
  const Arguments rest = test_call.after(has_test ? 1 : 0);
  Items kept;
  for (const Value& item : Elements(value)) {
    const Value subject = follow(item, path);
    if (is_true(has_test ? test(subject, rest) : subject) == Keeps) kept.push_back(item);
  }
  return generator_of(std::move(kept));
}

}  // namespace filters
}  // namespace gyre::detail::jinja
