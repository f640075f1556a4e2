#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/text/constraint/schema/formats.hpp"
#include "gyre/text/constraint/schema/shape.hpp"

namespace gyre::detail {

/// The keywords of any draft that restrict values and are not enforced. Those that no draft knows are
/// annotations.
inline constexpr auto kRefusedKeywords = std::to_array<std::string_view>(
    {"$dynamicRef", "$recursiveRef", "contains", "dependencies", "dependentRequired", "dependentSchemas",
     "disallow", "divisibleBy", "else", "extends", "if", "maxContains", "minContains", "not",
     "patternProperties", "then", "unevaluatedItems", "unevaluatedProperties", "uniqueItems"});

/// Reads the keywords of one schema object that leave it a single shape.
class KeywordReader {
 public:
  KeywordReader(SchemaDocument& document, SchemaId id, Languages& languages)
      : document_(document), id_(id), schema_(document[id]), languages_(languages) {}

  Shape read() {
    for (const auto& [keyword, json] : JsonNode(schema_).object()) {
      const JsonNode value(json, in_quotes(keyword));
      if (keyword == "type") read_type(value);
      read_for_numbers(keyword, value);
      read_for_strings(keyword, value);
      read_for_arrays(keyword, value);
      read_for_objects(keyword, value);
      if (keyword == "not" && (json == true || json == Json::object()))
        shape_.types = 0;  // zod's `never`
      else if (keyword != "uniqueItems" || json != false)
        require(!std::ranges::contains(kRefusedKeywords, keyword), "the keyword {} is not supported",
                value.path());
    }
    return shape_;
  }

 private:
  SchemaId place(std::string_view keyword, const JsonNode& value) {
    return document_.child(id_, keyword, value.json());
  }

  static Count count(const JsonNode& value) {
    const double number = value.number();
    value.expect(number >= 0 && std::trunc(number) == number, "a whole number that is not negative");
    return static_cast<Count>((std::min)(number, double{Bounds::kNone}));
  }

  void narrow(LanguageId& language, LanguageId to) { language = languages_.both(language, to); }

  void read_type(const JsonNode& value) {
    static const std::map<std::string_view, unsigned> types{
        {"null", null_type},      {"boolean", true_type | false_type},
        {"integer", number_type}, {"number", number_type},
        {"string", string_type},  {"array", array_type},
        {"object", object_type}};
    std::vector<std::string_view> names;
    if (value.json().is_array()) {
      for (const JsonNode& item : value.items()) names.push_back(item.text());
    } else {
      names.push_back(value.text());
    }
    unsigned allowed = 0;
    for (const std::string_view name : names) {
      require(types.contains(name), R"("type" names {}, which is no type of JSON Schema)", in_quotes(name));
      allowed |= types.at(name);
    }
    shape_.types &= allowed;
    if (std::ranges::contains(names, "integer") && !std::ranges::contains(names, "number"))
      narrow(shape_.numbers, languages_.matching(kIntegerSyntax, Match::whole));
  }

  void read_for_numbers(std::string_view keyword, const JsonNode& value) {
    if (keyword == "multipleOf") read_divisor(value);
    const bool is_minimum = keyword == "minimum" || keyword == "exclusiveMinimum";
    if (!is_minimum && keyword != "maximum" && keyword != "exclusiveMaximum") return;
    const bool is_exclusive = keyword.starts_with("exclusive");
    const Json* number = &value.json();
    if (is_exclusive && number->is_boolean()) {  // draft 4 says so whether the bound beside it is exclusive
      const auto bound = schema_.find(is_minimum ? "minimum" : "maximum");
      if (!value.flag() || bound == schema_.end()) return;
      number = &*bound;
    }
    value.expect(number->is_number(), "a number");
    narrow(shape_.numbers, languages_.within(NumberBound::of(*number, is_minimum, is_exclusive)));
  }

  void read_divisor(const JsonNode& value) {
    constexpr double kLargest = 10'000;  // each remainder is a state
    const double divisor = value.number();
    require(divisor >= 1 && divisor <= kLargest && std::trunc(divisor) == divisor,
            R"("multipleOf" is supported only for whole numbers from 1 to {}, not {})", kLargest, divisor);
    narrow(shape_.numbers, languages_.matching(kIntegerSyntax, Match::whole));
    narrow(shape_.numbers, languages_.multiples(static_cast<std::uint32_t>(divisor)));
  }

  void read_for_strings(std::string_view keyword, const JsonNode& value) {
    if (keyword == "minLength") shape_.length.min = count(value);
    if (keyword == "maxLength") shape_.length.max = count(value);
    if (keyword == "pattern") narrow(shape_.strings, languages_.matching(value.text(), Match::anywhere));
    if (keyword != "format" || (is_name_of_a_pattern(value.text()) && schema_.contains("pattern"))) return;
    const auto pattern = format_patterns().find(value.text());
    if (pattern == format_patterns().end()) value.refuse();
    // The drafts leave open whether a format restricts. With a type, it plainly describes the value wanted.
    require(schema_.contains("type"), R"("format" is supported only beside "type")");
    narrow(shape_.strings, languages_.matching(pattern->second, Match::whole));
  }

  void read_for_arrays(std::string_view keyword, const JsonNode& value) {
    if (keyword == "minItems") shape_.item_count.min = count(value);
    if (keyword == "maxItems") shape_.item_count.max = count(value);
    if (keyword != "prefixItems" && keyword != "items" && keyword != "additionalItems") return;
    // Before draft 2020-12, a list under `items` gave the first items, and `additionalItems` the others.
    const bool items_is_list = schema_.contains("items") && schema_["items"].is_array();
    if (keyword == (items_is_list ? "additionalItems" : "items")) {
      shape_.other_items = {place(keyword, value)};
    } else if (keyword != "additionalItems") {
      require(shape_.first_items.empty(), R"("prefixItems" is not supported beside a list of "items")");
      const SchemaId list = place(keyword, value);
      for (const Json& item : value.list())
        shape_.first_items.push_back(
            {document_.child(list, std::to_string(shape_.first_items.size()), item)});
    }
  }

  void read_for_objects(std::string_view keyword, const JsonNode& value) {
    if (keyword == "additionalProperties") shape_.other_properties = {place(keyword, value)};
    if (keyword == "propertyNames") shape_.names = {place(keyword, value)};
    if (keyword == "maxProperties") shape_.property_count.max = count(value);
    if (keyword == "minProperties") {
      shape_.property_count.min = count(value);  // a key that came twice would count twice
      require(shape_.property_count.min <= 1, R"("minProperties" is supported only up to 1)");
    }
    if (keyword == "required") {
      for (const JsonNode& name : value.items()) shape_.required.push_back(name.text());
    }
    if (keyword == "properties") {
      const SchemaId all = place(keyword, value);
      for (const auto& [name, json] : value.object())
        shape_.properties.push_back({name, {document_.child(all, name, json)}});
    }
  }

  SchemaDocument& document_;
  SchemaId id_;
  const Json& schema_;
  Languages& languages_;
  Shape shape_;
};

}  // namespace gyre::detail
