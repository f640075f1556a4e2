#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/text/constraint/grammar/container_rules.hpp"
#include "gyre/text/constraint/grammar/grammar.hpp"
#include "gyre/text/constraint/grammar/text_rule.hpp"
#include "gyre/text/constraint/schema/alternatives.hpp"

namespace gyre::detail {

/// Turns a JSON Schema into a grammar, with a rule for each type of each shape.
class SchemaCompiler {
 public:
  static Grammar compile(std::string_view schema, Budget& budget) {
    SchemaCompiler compiler(schema, budget);
    Grammar& grammar = compiler.grammar_;
    grammar.roots = compiler.rules_of({SchemaDocument::kRoot});
    while (!compiler.unbuilt_.empty()) {  // a list in place of recursion, however deep references lead
      const auto [id, shape] = compiler.unbuilt_.back();
      compiler.unbuilt_.pop_back();
      Rule rule = compiler.build(*shape);
      grammar.rules[id] = std::move(rule);
    }
    compiler.alternatives_.require_disjoint_branches();
    return std::move(grammar);
  }

 private:
  SchemaCompiler(std::string_view schema, Budget& budget)
      : budget_(budget),
        document_(schema, budget),
        languages_(budget),
        alternatives_(document_, languages_, budget) {}

  const RuleChoice& rules_of(const SchemaSet& schemas) {
    const auto [entry, is_new] = choices_.try_emplace(schemas);
    budget_.add_parts(entry->second.size() / 4);  // the caller keeps a copy
    if (!is_new) return entry->second;
    for (const Shape& shape : alternatives_.of(schemas)) {
      for (const ValueTypes type :
           {null_type, true_type, false_type, number_type, string_type, array_type, object_type}) {
        if (shape.has(type)) entry->second.push_back(rule_of(only(type, shape)));
      }
    }
    sort_unique(entry->second);
    return entry->second;
  }

  /// Without what it asks of other types, so that more shapes share a rule.
  Shape only(ValueTypes type, const Shape& shape) {
    return merge({.types = type}, shape, languages_, budget_);
  }

  /// `shape` has one type.
  RuleId rule_of(Shape shape) {
    const auto [entry, is_new] =
        rules_.try_emplace(std::move(shape), static_cast<RuleId>(grammar_.rules.size()));
    if (is_new) {
      budget_.add_parts(8);
      grammar_.rules.emplace_back();
      unbuilt_.emplace_back(entry->second, &entry->first);
    }
    return entry->second;
  }

  Rule build(const Shape& shape) {
    if (shape.has(object_type)) return object_rule(members_of(shape), shape.property_count, budget_);
    if (shape.has(array_type)) {
      std::vector<RuleChoice> items;
      for (std::size_t i = 0; i <= shape.first_items.size(); ++i) items.push_back(rules_of(shape.item(i)));
      return array_rule(items, shape.item_count, budget_);
    }
    if (shape.has(string_type))
      return TextSpeller::json_string(languages_[shape.strings], shape.length, budget_);
    const std::string_view syntax = shape.has(number_type) ? kNumberSyntax
                                    : shape.has(null_type) ? "null"
                                    : shape.has(true_type) ? "true"
                                                           : "false";
    const LanguageId texts = languages_.both(shape.numbers, languages_.matching(syntax, Match::whole));
    return TextSpeller::plain(languages_[texts], budget_);
  }

  /// The declared properties, those that are only required, and one member for all others. No other may
  /// have the name of an earlier one, or its value would replace one that had to fit a schema.
  std::vector<MemberRules> members_of(const Shape& shape) {
    const PropertyIndex properties(shape);
    std::vector<std::string_view> names;
    for (const Shape::Property& property : shape.properties) names.push_back(property.name);
    std::set<std::string_view> required;
    for (const std::string_view name : shape.required) {
      if (required.insert(name).second && !properties.declares(name)) names.push_back(name);
    }

    const Shapes& allowed_names = alternatives_.of(shape.names);
    std::vector<MemberRules> members;
    for (const std::string_view name : names) {
      members.push_back({.value = rules_of(properties[name]), .is_required = required.contains(name)});
      if (fits(allowed_names, name)) members.back().key = {key_rule(name)};
    }

    MemberRules& others = members.emplace_back();
    others.value = rules_of(shape.other_properties);
    if (others.value.empty()) return members;
    const LanguageId unnamed = names.empty() ? kAnyText : languages_.outside(languages_.listing(names));
    for (const Shape& allowed : allowed_names) {
      if (!allowed.has(string_type)) continue;
      const LanguageId keys = languages_.both(allowed.strings, unnamed);
      others.key.push_back(rule_of({.types = string_type, .strings = keys, .length = allowed.length}));
    }
    return members;
  }

  RuleId key_rule(std::string_view name) {
    const auto [entry, is_new] = keys_.try_emplace(name);
    if (is_new)
      entry->second = rule_of({.types = string_type, .strings = languages_.listing(std::array{name})});
    return entry->second;
  }

  bool fits(const Shapes& shapes, std::string_view text) {
    budget_.add_steps((1 + shapes.size()) * (1 + text.size()));
    const std::u32string codes = code_points(text);
    return std::ranges::any_of(shapes, [&](const Shape& shape) {
      return shape.has(string_type) && shape.length.contains(codes.size()) &&
             languages_[shape.strings].accepts(codes);
    });
  }

  Budget& budget_;
  SchemaDocument document_;
  Languages languages_;
  Alternatives alternatives_;
  Grammar grammar_;
  std::map<SchemaSet, RuleChoice> choices_;
  std::map<Shape, RuleId> rules_;
  std::map<std::string_view, RuleId> keys_;
  std::vector<std::pair<RuleId, const Shape*>> unbuilt_;
};

}  // namespace gyre::detail
