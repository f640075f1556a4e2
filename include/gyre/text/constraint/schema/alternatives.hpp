#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/text/constraint/schema/keywords.hpp"

namespace gyre::detail {

/// A value fits if it has one of these shapes.
using Shapes = std::vector<Shape>;

/// Multiplies out `$ref`, `allOf`, `anyOf`, `oneOf`, `enum` and `const`. The schemas of items and properties
/// are read only when they are asked for, so recursion through them ends.
class Alternatives {
 public:
  Alternatives(SchemaDocument& document, Languages& languages, Budget& budget)
      : document_(document), languages_(languages), budget_(budget) {}

  const Shapes& of(const SchemaSet& schemas) {
    if (schemas.size() == 1) return of_schema(schemas[0]);
    if (const auto known = of_sets_.find(schemas); known != of_sets_.end()) return known->second;
    Shapes shapes{Shape{}};
    for (const SchemaId id : schemas) shapes = product(shapes, of_schema(id));
    return of_sets_[schemas] = std::move(shapes);
  }

  /// A `oneOf` is read as an `anyOf`, which is right if no value fits two of its branches. Call this last.
  void require_disjoint_branches() {
    while (!one_ofs_.empty()) {
      const auto [id, branches] = std::move(one_ofs_.back());
      one_ofs_.pop_back();
      for (std::size_t i = 0; i < branches.size(); ++i) {
        budget_.add_steps(i);
        for (std::size_t j = 0; j < i; ++j) {
          if (!is_plainly_empty(product(branches[j], branches[i]), /*depth=*/1))
            fail(
                R"({}: "oneOf" is not supported where a value may fit two branches, as {} and {}; use "anyOf")",
                document_.path(id), j, i);
        }
      }
    }
  }

 private:
  const Shapes& of_schema(SchemaId id) {
    if (const auto known = of_schemas_.find(id); known != of_schemas_.end()) return known->second;
    if (std::ranges::contains(open_, id))
      fail(R"({}: a "$ref" leads back here with no array or object between)", document_.path(id));
    if (std::ssize(open_) == kMaxConstraintDepth)
      fail(R"({}: "$ref"s and branches nest deeper than the limit, {})", document_.path(id),
           kMaxConstraintDepth);
    open_.push_back(id);
    Shapes shapes = document_.is_literal(id) ? of_literals({id}) : read(id);
    open_.pop_back();
    return of_schemas_[id] = std::move(shapes);
  }

  Shapes read(SchemaId id) {
    const Json& schema = document_[id];
    if (schema.is_boolean()) return Shapes(schema == true ? 1 : 0);
    Shapes shapes{document_.at(id, [&] {
      JsonNode(schema, "a schema").expect(schema.is_object(), "an object, true or false");
      if (schema.contains("$schema")) read_dialect(JsonNode(schema["$schema"], R"("$schema")"));
      Shape shape = KeywordReader(document_, id, languages_).read();
      if (ref_hides_siblings_ && schema.contains("$ref")) require_lone_reference(id, shape);
      return shape;
    })};
    if (schema.contains("$ref")) {
      const JsonNode reference(schema["$ref"], R"("$ref")");
      const SchemaId target = document_.at(id, [&] { return document_.resolve(id, reference.text()); });
      shapes = product(shapes, of_schema(target));
    }
    for (const SchemaId part : listed(id, "allOf")) shapes = product(shapes, of_schema(part));
    if (schema.contains("const"))
      shapes = product(of_literals({document_.child(id, "const", schema["const"], true)}), shapes);
    if (schema.contains("enum")) shapes = product(of_literals(listed(id, "enum")), shapes);
    for (const std::string_view keyword : {"anyOf", "oneOf"}) {
      if (schema.contains(keyword)) shapes = branch(id, keyword, shapes);
    }
    return shapes;
  }

  void read_dialect(const JsonNode& dialect) {
    if (!dialect.text().contains("json-schema.org/")) dialect.refuse();  // its keywords may mean anything
    ref_hides_siblings_ = ref_hides_siblings_ || dialect.text().contains("/draft-0");
  }

  /// Up to draft 7, what stands beside a `$ref` is ignored, though its author can hardly have meant that.
  void require_lone_reference(SchemaId id, const Shape& own) const {
    const Json& schema = document_[id];
    const bool moves_base = id != SchemaDocument::kRoot && schema.contains("$id");
    constexpr std::array kCombining{"allOf", "anyOf", "oneOf", "const", "enum"};
    require(own == Shape{} && !moves_base &&
                std::ranges::none_of(kCombining, [&](auto key) { return schema.contains(key); }),
            R"(under this "$schema" the keywords beside "$ref" would be ignored; put both in an "allOf")");
  }

  /// The items of a keyword's list; none if it is absent.
  SchemaSet listed(SchemaId id, std::string_view keyword) {
    SchemaSet items;
    const auto list = document_[id].find(keyword);
    if (list == document_[id].end()) return items;
    document_.at(id, [&] { JsonNode(*list, in_quotes(keyword)).expect(list->is_array(), "a list"); });
    const SchemaId parent = document_.child(id, keyword, *list);
    for (const Json& item : *list)
      items.push_back(document_.child(parent, std::to_string(items.size()), item, keyword == "enum"));
    return items;
  }

  Shapes branch(SchemaId id, std::string_view keyword, const Shapes& common) {
    Shapes all;
    std::vector<Shapes> branches;
    for (const SchemaId part : listed(id, keyword)) {
      branches.push_back(product(common, of_schema(part)));
      for (const Shape& shape : branches.back()) add(all, shape);
    }
    if (keyword == "oneOf") one_ofs_.emplace_back(id, std::move(branches));
    return all;
  }

  Shapes of_literals(const SchemaSet& literals) {
    Shapes shapes;
    Shape scalars{.types = 0};
    std::vector<std::string_view> strings;
    std::vector<std::string> numbers;
    for (const SchemaId id : literals) {
      const Json& value = document_[id];
      if (value.is_structured()) add(shapes, of_container(id));
      if (value.is_null()) scalars.types |= null_type;
      if (value.is_boolean()) scalars.types |= value == true ? true_type : false_type;
      if (value.is_string()) strings.emplace_back(value.get_ref<const std::string&>());
      if (value.is_number()) {
        numbers.push_back(positional(value));
        budget_.add_parts(numbers.back().size());
        if (value.is_number_float() && !numbers.back().contains('.'))
          numbers.push_back(numbers.back() + ".0");
      }
    }
    if (!strings.empty()) {
      scalars.types |= string_type;
      scalars.strings = languages_.listing(strings);
    }
    if (!numbers.empty()) {
      scalars.types |= number_type;
      scalars.numbers = languages_.listing(numbers);
    }
    add(shapes, std::move(scalars));
    return shapes;
  }

  Shape of_container(SchemaId id) {
    const Json& value = document_[id];
    const Bounds size{static_cast<Count>(value.size()), static_cast<Count>(value.size())};
    if (value.is_array()) {
      Shape shape{.types = array_type, .item_count = size};
      for (const Json& item : value)
        shape.first_items.push_back(
            {document_.child(id, std::to_string(shape.first_items.size()), item, true)});
      return shape;
    }
    static const Json nothing = false;
    Shape shape{.types = object_type, .other_properties = {document_.child(id, "", nothing)}};
    for (const auto& [name, member] : JsonNode(value).object()) {
      shape.properties.push_back({name, {document_.child(id, name, member, true)}});
      shape.required.emplace_back(name);
    }
    return shape;
  }

  Shapes product(const Shapes& left, const Shapes& right) {
    Shapes shapes;
    for (const Shape& one : left) {
      for (const Shape& other : right) add(shapes, merge(one, other, languages_, budget_));
    }
    return shapes;
  }

  void add(Shapes& shapes, Shape shape) {
    if (shape.types == 0) return;
    require(std::ssize(shapes) < kMaxAlternatives, "a value has more alternatives than the limit, {}",
            kMaxAlternatives);
    budget_.add_parts(4);
    shapes.push_back(std::move(shape));
  }

  /// By types, by the strings and numbers allowed, or by required properties down to `depth`.
  bool is_plainly_empty(const Shapes& shapes, int depth) {
    return std::ranges::all_of(shapes, [&](const Shape& shape) {
      if ((shape.types & (null_type | true_type | false_type | array_type)) != 0) return false;
      if (shape.has(number_type) && !is_empty(shape.numbers, kNumberSyntax)) return false;
      if (shape.has(string_type) && !is_empty(shape.strings, "[^]*")) return false;
      if (!shape.has(object_type)) return true;
      const PropertyIndex properties(shape);
      return depth > 0 && std::ranges::any_of(shape.required, [&](std::string_view name) {
               return is_plainly_empty(of(properties[name]), depth - 1);
             });
    });
  }

  bool is_empty(LanguageId language, std::string_view syntax) {
    const Dfa& dfa = languages_[languages_.both(language, languages_.matching(syntax, Match::whole))];
    budget_.add_steps(dfa.states.size());
    return dfa.accepts_nothing();
  }

  SchemaDocument& document_;
  Languages& languages_;
  Budget& budget_;
  bool ref_hides_siblings_ = false;
  std::vector<SchemaId> open_;  // the schemas being read, each within the one before
  std::map<SchemaId, Shapes> of_schemas_;
  std::map<SchemaSet, Shapes> of_sets_;
  std::vector<std::pair<SchemaId, std::vector<Shapes>>> one_ofs_;
};

}  // namespace gyre::detail
