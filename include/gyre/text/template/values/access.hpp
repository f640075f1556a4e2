#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "gyre/text/template/values/characters.hpp"
#include "gyre/text/template/values/iteration.hpp"

// value.name, value[key] and value[start:stop:step].
namespace gyre::detail::jinja {

/// All of Python's, also those that cannot be called here: a dict's method hides its key of the same name.
inline bool has_method(const Value& value, std::string_view name) {
  if (value.is(Type::dict)) return is_one_of(name, {"copy", "fromkeys", "get", "items", "keys", "values"});
  if (value.is(Type::loop)) return is_one_of(name, {"changed", "cycle"});
  if (value.is(Sequence::Kind::list) && name == "copy") return true;
  if (value.is_list_or_tuple()) return is_one_of(name, {"count", "index"});
  return value.is(Type::string) &&
         is_one_of(name,
                   {"capitalize",   "casefold",    "center",    "count",      "encode",       "endswith",
                    "expandtabs",   "find",        "format",    "format_map", "index",        "isalnum",
                    "isalpha",      "isascii",     "isdecimal", "isdigit",    "isidentifier", "islower",
                    "isnumeric",    "isprintable", "isspace",   "istitle",    "isupper",      "join",
                    "ljust",        "lower",       "lstrip",    "maketrans",  "partition",    "removeprefix",
                    "removesuffix", "replace",     "rfind",     "rindex",     "rjust",        "rpartition",
                    "rsplit",       "rstrip",      "split",     "splitlines", "startswith",   "strip",
                    "swapcase",     "title",       "translate", "upper",      "zfill"});
}

/// transformers' sandbox makes these undefined.
inline bool is_changing_method(const Value& value, std::string_view name) {
  if (value.is(Type::dict)) return is_one_of(name, {"clear", "pop", "popitem", "setdefault", "update"});
  return value.is(Sequence::Kind::list) &&
         is_one_of(name, {"append", "clear", "extend", "insert", "pop", "remove", "reverse", "sort"});
}

inline std::optional<Value> find_attribute(const Value& value, std::string_view name) {
  if (has_method(value, name)) return function_value(name, value);
  if (is_changing_method(value, name))
    return Undefined{
        std::format("a template may not change a {}, so {}", value.type_name(), in_quotes(name))};
  if (value.is(Type::loop)) return value.loop().attribute(name);
  if (value.is_number() && is_one_of(name, {"real", "imag", "numerator", "denominator", "is_integer"}))
    refuse("a number's {}", in_quotes(name));
  const Value* member = value.is(Type::space) ? value.members().find_name(name) : nullptr;
  return member == nullptr ? std::nullopt : std::optional(*member);
}

inline bool is_indexable(const Value& value) {
  return value.is(Type::string) || value.is_list_or_tuple() || value.is(Sequence::Kind::range);
}

inline std::optional<Value> find_item(const Value& value, const Value& key) {
  if (value.is(Type::dict)) {
    const bool can_be_key = !key.is(Type::dict) && !key.is(Sequence::Kind::list);
    const Value* found = can_be_key ? value.dict().find(key) : nullptr;
    return found == nullptr ? std::nullopt : std::optional(*found);
  }
  if (!is_indexable(value) || !key.is_whole()) return std::nullopt;
  const auto length = static_cast<Integer>(length_of(value));
  if (key.integer() < -length || key.integer() >= length) return std::nullopt;
  const std::size_t index = to_size(key.integer() + (key.integer() < 0 ? length : 0));
  if (value.is(Type::sequence)) return value.sequence().items[index];
  const Text& text = value.text();
  return Value(text.part(text.offset_of(index), text.offset_of(index + 1))).as_safe(value.is_safe());
}

/// `value.name`: an attribute, or else an item.
inline Value attribute_of(const Value& value, std::string_view name) {
  value.require_defined();
  if (std::optional<Value> attribute = find_attribute(value, name)) return *std::move(attribute);
  const Value* item = value.is(Type::dict) ? value.dict().find_name(name) : nullptr;
  return item == nullptr ? Undefined{in_quotes(name)} : *item;
}

/// `value[key]`: an item, or else an attribute.
inline Value item_of(const Value& value, const Value& key) {
  value.require_defined();
  if (std::optional<Value> item = find_item(value, key)) return *std::move(item);
  if (key.is(Type::string)) return attribute_of(value, key.text().view());
  return Undefined{key.is_whole() ? std::format("item {}", key.integer()) : "the item"};
}

/// Each of the three may be none.
inline Value slice_of(const Value& value, const Value& start, const Value& stop, const Value& step_value) {
  if (!is_indexable(value)) value.fail_to_be("something to slice");
  const auto length = static_cast<Integer>(length_of(value));
  const Integer step =
      step_value.is(Type::none) ? 1 : std::clamp(step_value.integer(), -length - 1, length + 1);
  require(step != 0, "a slice's step cannot be zero");
  const Integer lowest = step < 0 ? -1 : 0;
  const Integer highest = lowest + length;
  const auto bound = [&](const Value& given, Integer otherwise) {
    if (given.is(Type::none)) return otherwise;
    return std::clamp(given.integer() + (given.integer() < 0 ? length : 0), lowest, highest);
  };
  const Integer first = bound(start, step < 0 ? highest : lowest);
  const Integer end = bound(stop, step < 0 ? lowest : highest);

  if (value.is(Type::sequence)) {
    Items items;
    for (Integer i = first; step < 0 ? i > end : i < end; i += step)
      items.push_back(value.sequence().items[to_size(i)]);
    return {std::move(items), value.sequence().kind};
  }
  const Text& whole = value.text();
  Text text;
  for (Integer i = first; step < 0 ? i > end : i < end; i += step)
    text.append(whole, whole.offset_of(to_size(i)), whole.offset_of(to_size(i + 1)));
  return Value(std::move(text)).as_safe(value.is_safe());
}

}  // namespace gyre::detail::jinja
