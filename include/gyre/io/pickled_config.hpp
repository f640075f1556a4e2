#pragma once

#include <bit>
#include <nlohmann/json.hpp>
#include <string>

#include "gyre/io/pickle.hpp"

namespace gyre::detail {

/// Turns pickled settings into JSON within a config's limits, which shared and cyclic values could pass.
class PickledToJson {
 public:
  nlohmann::json convert(const Pickled& value, Index depth = 0) {
    using Kind = Pickled::Kind;
    require(depth < kMaxNesting, "its config is nested deeper than the limit, ", kMaxNesting);
    charge(value);
    switch (value.kind) {
      case Kind::none:
        return nullptr;
      case Kind::boolean:
        return value.integer != 0;
      case Kind::integer:
        return value.integer;
      case Kind::real:
        return std::bit_cast<double>(value.integer);
      case Kind::string:
        return std::string(value.text);
      case Kind::list: {
        nlohmann::json list = nlohmann::json::array();
        for (const Pickled* item : value.items) list.push_back(convert(*item, depth + 1));
        return list;
      }
      case Kind::dict: {
        nlohmann::json object = nlohmann::json::object();
        for (std::size_t index = 0; index < value.items.size(); index += 2) {
          const Pickled& key = *value.items[index];
          charge(key);
          object[std::string(key.text)] = convert(*value.items[index + 1], depth + 1);
        }
        return object;
      }
      default:  // harmless under a key that nothing reads; else the error shows it
        return "<Python " + std::string(value.text) + '>';
    }
  }

 private:
  void charge(const Pickled& value) {
    bytes_ += std::ssize(value.text) + 4;  // about what it would take as JSON text
    require(bytes_ <= kMaxConfigBytes, "its config is over the limit of ", kMaxConfigBytes, " bytes");
  }

  Index bytes_ = 0;
};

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

/// The model's config among what a training checkpoint keeps beside the weights. Empty if there is none.
inline nlohmann::json pickled_config(const Pickled& checkpoint) {
  for (const char* key : {"model_config", "config", "cfg", "model_args", "hyper_parameters", "args"}) {
    const Pickled* outer = attributes_of(entry_of(checkpoint, key));
    if (outer == nullptr) continue;
    for (const Pickled* config : {attributes_of(entry_of(*outer, "model")), outer}) {
      if (config == nullptr) continue;
      const auto has = [&](const char* name) { return entry_of(*config, name) != nullptr; };
      if (has("d_model") || (has("model_type") && has("hidden_size")))
        return PickledToJson().convert(*config);
    }
  }
  return nlohmann::json::object();
}

}  // namespace gyre::detail
