#pragma once

#include <algorithm>
#include <charconv>
#include <deque>
#include <map>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>

#include "gyre/io/json/parse.hpp"
#include "gyre/text/constraint/limits.hpp"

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
      const SchemaId resource = opens_resource(json) ? entry->second : places_[parent].resource;
      places_.push_back({&json, parent, std::string(key), resource, is_literal});
    }
    return entry->second;
  }

  /// Where a `$ref` at `from` leads.
  SchemaId resolve(SchemaId from, std::string_view reference) {
    require(reference == "#" || reference.starts_with("#/"),
            R"("$ref" is {}, but only pointers within the schema, such as "#/$defs/name", are supported)",
            in_quotes(reference));
    SchemaId id = places_[from].resource;
    const std::string pointer = percent_decoded(reference.substr(1));
    for (const auto part : pointer | std::views::split('/') | std::views::drop(1)) {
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

  static bool opens_resource(const Json& json) {
    const auto id = json.find("$id");
    return id != json.end() && id->is_string() && !id->get_ref<const std::string&>().starts_with('#');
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

  static std::string percent_decoded(std::string_view text) {
    std::string decoded;
    while (!text.empty()) {
      unsigned char byte = 0;
      const bool is_escape = text.size() >= 3 && text[0] == '%' &&
                             std::from_chars(&text[1], &text[2] + 1, byte, 16).ptr == &text[2] + 1;
      decoded += is_escape ? static_cast<char>(byte) : text[0];
      text.remove_prefix(is_escape ? 3 : 1);
    }
    return decoded;
  }

  Json root_;
  Budget& budget_;
  std::deque<Place> places_;
  std::map<std::pair<const Json*, bool>, SchemaId> ids_;
};

}  // namespace gyre::detail
