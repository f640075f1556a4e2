#pragma once

#include <algorithm>
#include <optional>

#include "gyre/io/json/node.hpp"
#include "gyre/model/generation_defaults.hpp"

namespace gyre::detail {

/// The keys of a generation_config.json. An absent or null one has the value that transformers gives it.
inline GenerationDefaults read_generation_defaults(const JsonNode& settings) {
  const auto share = [&](const char* key) {
    const std::optional<double> value = settings[key].optional_number();
    settings[key].expect(!value || (*value >= 0 && *value <= 1), "from 0 to 1");
    return value;
  };
  GenerationDefaults defaults{.repetition_penalty = settings["repetition_penalty"].optional_number()};
  settings["repetition_penalty"].expect(defaults.repetition_penalty.value_or(1) > 0, "positive");
  if (!settings["do_sample"].flag_or(false)) return defaults;

  const double temperature = settings["temperature"].number_or(1);
  settings["temperature"].expect(temperature >= 0, "0 or more");
  defaults.temperature = temperature;
  defaults.top_k = (std::max)(settings["top_k"].integer_or(50), Index{0});  // some files say -1 for all
  defaults.top_p = share("top_p");
  defaults.min_p = share("min_p");
  return defaults;
}

}  // namespace gyre::detail
