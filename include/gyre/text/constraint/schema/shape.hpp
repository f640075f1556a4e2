#pragma once

#include <algorithm>
#include <map>
#include <string_view>
#include <vector>

#include "gyre/text/constraint/grammar/rule.hpp"
#include "gyre/text/constraint/schema/document.hpp"
#include "gyre/text/constraint/schema/languages.hpp"

namespace gyre::detail {

/// Schemas that one value must all fit. Any value fits none.
using SchemaSet = std::vector<SchemaId>;

/// Bits for the kinds of value.
enum ValueTypes : unsigned {
  null_type = 1,
  true_type = 2,
  false_type = 4,
  number_type = 8,
  string_type = 16,
  array_type = 32,
  object_type = 64,
  all_types = 127,
};

/// What one alternative of a schema asks of a value, with no `$ref`, `anyOf` or `enum` left at its top.
struct Shape {
  struct Property {
    std::string_view name;
    SchemaSet value;
    auto operator<=>(const Property&) const = default;
  };

  unsigned types = all_types;
  LanguageId numbers = kAnyText;
  LanguageId strings = kAnyText;
  Bounds length = {};

  std::vector<SchemaSet> first_items = {};
  SchemaSet other_items = {};
  Bounds item_count = {};

  std::vector<Property> properties = {};  // in written order
  std::vector<std::string_view> required = {};
  SchemaSet other_properties = {};
  SchemaSet names = {};
  Bounds property_count = {};

  [[nodiscard]] bool has(ValueTypes type) const { return (types & type) != 0; }

  [[nodiscard]] const SchemaSet& item(std::size_t index) const {
    return index < first_items.size() ? first_items[index] : other_items;
  }

  [[nodiscard]] std::size_t name_bytes() const {
    std::size_t bytes = 0;
    for (const Property& property : properties) bytes += property.name.size();
    for (const std::string_view name : required) bytes += name.size();
    return bytes;
  }

  auto operator<=>(const Shape&) const = default;
};

/// Finds what a shape asks of the property with some name.
class PropertyIndex {
 public:
  explicit PropertyIndex(const Shape& shape) : others_(shape.other_properties) {
    for (const Shape::Property& property : shape.properties) declared_[property.name] = &property.value;
  }

  [[nodiscard]] bool declares(std::string_view name) const { return declared_.contains(name); }
  const SchemaSet& operator[](std::string_view name) const {
    return declares(name) ? *declared_.at(name) : others_;
  }

 private:
  const SchemaSet& others_;
  std::map<std::string_view, const SchemaSet*> declared_;
};

/// The shape of the values that have both shapes. The properties of `left` come first.
inline Shape merge(const Shape& left, const Shape& right, Languages& languages, Budget& budget) {
  const auto join = [&](SchemaSet all, const SchemaSet& more) {
    budget.add_parts(1 + (all.size() + more.size()) / 4);
    budget.add_steps(all.size() * more.size());
    for (const SchemaId id : more) {
      if (!std::ranges::contains(all, id)) all.push_back(id);
    }
    return all;
  };
  const auto tighter = [](Bounds one, Bounds other) {
    return Bounds{(std::max)(one.min, other.min), (std::min)(one.max, other.max)};
  };

  Shape both{.types = left.types & right.types};
  budget.add_steps(16);
  if (both.has(number_type)) both.numbers = languages.both(left.numbers, right.numbers);
  if (both.has(string_type)) {
    both.strings = languages.both(left.strings, right.strings);
    both.length = tighter(left.length, right.length);
  }
  if (both.has(array_type)) {
    for (std::size_t i = 0; i < (std::max)(left.first_items.size(), right.first_items.size()); ++i)
      both.first_items.push_back(join(left.item(i), right.item(i)));
    both.other_items = join(left.other_items, right.other_items);
    both.item_count = tighter(left.item_count, right.item_count);
  }
  if (both.has(object_type)) {
    budget.add_steps(left.name_bytes() + right.name_bytes());
    const PropertyIndex in_left(left);
    const PropertyIndex in_right(right);
    for (const auto& [name, value] : left.properties)
      both.properties.push_back({name, join(value, in_right[name])});
    for (const auto& [name, value] : right.properties) {
      if (!in_left.declares(name)) both.properties.push_back({name, join(left.other_properties, value)});
    }
    budget.add_parts(left.required.size() + right.required.size());
    both.required = left.required;
    both.required.insert(both.required.end(), right.required.begin(), right.required.end());
    both.other_properties = join(left.other_properties, right.other_properties);
    both.names = join(left.names, right.names);
    both.property_count = tighter(left.property_count, right.property_count);
  }
  return both;
}

}  // namespace gyre::detail
