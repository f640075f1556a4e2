#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "gyre/text/tokenizer/tokenizer.hpp"
#include "support/fixtures.hpp"

namespace gyre::test {

/// A file that tests/reference/tokenizer_fixtures.py wrote: a style, or "cases".
inline nlohmann::json tokenizer_fixture(const std::string& name) { return fixture("tokenizers/" + name); }

inline std::optional<Index> optional_index(const nlohmann::json& value) {
  return value.is_null() ? std::nullopt : std::optional(value.get<Index>());
}

/// A style with some keys replaced; those of "model" are replaced one by one.
inline Tokenizer tokenizer_of(const std::string& style,
                              const nlohmann::json& changes = nlohmann::json::object()) {
  nlohmann::json file = tokenizer_fixture(style);
  for (const auto& change : changes.items()) {
    if (change.key() == "model") {
      file["model"].update(change.value());
    } else {
      file[change.key()] = change.value();
    }
  }
  return Tokenizer::from_json(file.dump());
}

}  // namespace gyre::test
