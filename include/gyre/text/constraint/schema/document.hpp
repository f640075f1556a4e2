#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <deque>
#include <map>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>

#include "gyre/io/json/parse.hpp"
#include "gyre/text/constraint/limits.hpp"
#include "gyre/text/constraint/schema/uri.hpp"
#include "gyre/text/utf8.hpp"

namespace gyre::detail {

/// A place in a schema's JSON.
using SchemaId = std::size_t;

/// The JSON of a schema: names its places, and follows references between them.
class SchemaDocument {
 public:
  static constexpr SchemaId kRoot = 0;

  SchemaDocument(std::string_view text, Budget& budget)
      : root_(parse_json(text, {.bytes = kMaxConstraintBytes, .depth = kMaxConstraintDepth})),
        budget_(budget) {
    places_.push_back({&root_, kRoot, "#", kRoot, false});
  }
  SchemaDocument(const SchemaDocument&) = delete;
  SchemaDocument& operator=(const SchemaDocument&) = delete;

  const Json& operator[](SchemaId id) const { return *places_[id].json; }

  /// Whether it is a value within a `const` or an `enum`, which as a schema allows itself alone.
  [[nodiscard]] bool is_literal(SchemaId id) const { return places_[id].is_literal; }

  /// The place of `json`, which is the member or item `key` of `parent`.
  SchemaId child(SchemaId parent, std::string_view key, const Json& json, bool is_literal = false) {
    const auto [entry, is_new] = ids_.try_emplace({&json, is_literal}, places_.size());
    if (is_new) {
      budget_.add_parts(2);
      const SchemaId resource = address_of(json).empty() ? places_[parent].resource : entry->second;
      places_.push_back({&json, parent, std::string(key), resource, is_literal});
    }
    return entry->second;
  }

  /// Where a `$ref` at `from` leads: to an `$id` or an anchor, and on along a JSON pointer.
  SchemaId resolve(SchemaId from, std::string_view reference) {
    const std::string_view address = reference.substr(0, reference.find('#'));
    const std::string fragment =
        percent_decoded(reference.substr((std::min)(address.size() + 1, reference.size())));
    const bool is_anchor = !fragment.empty() && !fragment.starts_with('/');
    SchemaId id = places_[from].resource;
    if (is_anchor || !address.empty()) {
      if (named_.empty()) add_names(kRoot);
      const auto named = named_.find(resolve_uri(uri_of(id), address) + '#' + (is_anchor ? fragment : ""));
      require(named != named_.end(), R"("$ref" is {}, which is not within the schema; no other is fetched)",
              in_quotes(reference));
      id = named->second;
    }
    if (is_anchor) return id;
    for (const auto part : fragment | std::views::split('/') | std::views::drop(1)) {
      std::string with_slashes;
      std::string key;
      append_replacing(std::string_view(part), "~1", "/", with_slashes);
      append_replacing(with_slashes, "~0", "~", key);
      const Json* next = find((*this)[id], key);
      require(next != nullptr, R"("$ref" is {}, which leads nowhere)", in_quotes(reference));
      id = child(id, key, *next);
    }
    return id;
  }

  /// Returns `work()`, and puts the place, such as "#/properties/age", before the message of any Error.
  template <class Work>
  auto at(SchemaId id, const Work& work) const {
    try {
      return work();
    } catch (const Error& error) {
      fail("{}: {}", path(id), error.what());
    }
  }

  [[nodiscard]] std::string path(SchemaId id) const {
    return id == kRoot ? "#" : path(places_[id].parent) + '/' + printable(places_[id].key);
  }

 private:
  struct Place {
    const Json* json;
    SchemaId parent;
    std::string key;
    SchemaId resource;  // what "#" means here: the nearest schema with an `$id`
    bool is_literal;
  };

  /// Empty unless `json` has a string under `key`.
  static std::string_view text_at(const Json& json, std::string_view key) {
    const auto member = json.find(key);
    return member != json.end() && member->is_string() ? JsonNode(*member).text() : "";
  }

  static std::string_view address_of(const Json& json) {
    const std::string_view id = text_at(json, "$id");
    return id.substr(0, id.find('#'));
  }

  std::string uri_of(SchemaId resource) {
    const std::string base = resource == kRoot ? "/" : uri_of(places_[places_[resource].parent].resource);
    std::string uri = resolve_uri(base, address_of((*this)[resource]));
    budget_.add_steps(uri.size() + (*this)[resource].size());
    return uri;
  }

  /// Notes the `$id`s and anchors in a schema, or in a list of them, and in all the schemas within.
  void add_names(SchemaId id) {
    constexpr auto kHoldSchemas = std::to_array<std::string_view>(
        {"additionalItems", "additionalProperties", "allOf", "anyOf", "contains", "else", "if", "items",
         "not", "oneOf", "prefixItems", "propertyNames", "then"});
    const Json& json = (*this)[id];
    const SchemaId resource = places_[id].resource;
    const std::string_view old_anchor = text_at(json, "$id");  // before draft 2019-09
    const std::string_view anchor =
        old_anchor.starts_with('#') ? old_anchor.substr(1) : text_at(json, "$anchor");
    if (id == resource) named_.emplace(uri_of(resource) + '#', id);
    if (!anchor.empty()) named_.emplace(uri_of(resource) + '#' + std::string(anchor), id);

    if (!json.is_structured()) return;
    for (const auto& [key, value] : json.items()) {
      if (json.is_array() || std::ranges::contains(kHoldSchemas, key)) add_names(child(id, key, value));
      if (!value.is_object() || (key != "$defs" && key != "definitions" && key != "properties")) continue;
      for (const auto& [name, schema] : value.items()) add_names(child(child(id, key, value), name, schema));
    }
  }

  const Json* find(const Json& parent, const std::string& key) {
    if (parent.is_object()) {
      budget_.add_steps(parent.size());
      const auto member = parent.find(key);
      return member != parent.end() ? &*member : nullptr;
    }
    std::size_t index = 0;
    std::from_chars(key.data(), key.data() + key.size(), index);
    return parent.is_array() && key == std::to_string(index) && index < parent.size() ? &parent[index]
                                                                                      : nullptr;
  }

  Json root_;
  Budget& budget_;
  std::deque<Place> places_;
  std::map<std::pair<const Json*, bool>, SchemaId> ids_;
  std::map<std::string, SchemaId> named_;  // by URI, with the anchor if any; filled when first needed
};

}  // namespace gyre::detail
