#pragma once

#include <bit>
#include <string_view>

#include "gyre/io/json/builder.hpp"
#include "gyre/io/torch/pickle.hpp"

namespace gyre::detail {

/// The builder's limits stop shared and cyclic values.
inline void add_pickled(const Pickled& value, JsonBuilder& json) {
  using Kind = Pickled::Kind;
  switch (value.kind) {
    case Kind::none:
      return json.add(nullptr);
    case Kind::boolean:
      return json.add(value.integer != 0);
    case Kind::integer:
      return json.add(value.integer);
    case Kind::real:
      return json.add(std::bit_cast<double>(value.integer));
    case Kind::string:
      return json.add_string(value.text);
    case Kind::list:
      json.open();
      for (const Pickled* item : value.items) add_pickled(*item, json);
      return json.close_list();
    case Kind::dict:
      json.open();
      for (std::size_t index = 0; index < value.items.size(); index += 2) {
        json.add_key(value.items[index]->text);
        add_pickled(*value.items[index + 1], json);
      }
      return json.close_object();
    default:  // harmless under a key that nothing reads; else the error shows it
      return json.add_string(std::format("<Python {}>", value.text));
  }
}

/// The value under a string key of a dict, or null.
inline const Pickled* entry_of(const Pickled& dict, std::string_view key) {
  if (dict.kind != Pickled::Kind::dict) return nullptr;
  for (std::size_t index = 0; index < dict.items.size(); index += 2) {
    if (dict.items[index]->text == key) return dict.items[index + 1];
  }
  return nullptr;
}

/// The attributes of an object such as a dataclass or a Namespace; any other value as it is.
inline const Pickled* attributes_of(const Pickled* value) {
  return value != nullptr && value->kind == Pickled::Kind::call ? value->state : value;
}

/// The model's config among what a training checkpoint keeps beside the weights. Null if there is none.
inline Json pickled_config(const Pickled& checkpoint) {
  for (const char* key : {"model_config", "config", "cfg", "model_args", "hyper_parameters", "args"}) {
    const Pickled* outer = attributes_of(entry_of(checkpoint, key));
    if (outer == nullptr) continue;
    for (const Pickled* config : {attributes_of(entry_of(*outer, "model")), outer}) {
      if (config == nullptr) continue;
      const auto has = [&](const char* name) { return entry_of(*config, name) != nullptr; };
      if (!has("d_model") && !(has("model_type") && has("hidden_size"))) continue;
      JsonBuilder json({.bytes = kMaxConfigBytes});
      within("its config", [&] { add_pickled(*config, json); });
      return json.finish();
    }
  }
  return nullptr;
}

}  // namespace gyre::detail
