#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string_view>

#include "gyre/model/parameters.hpp"
#include "gyre/model/presets.hpp"

namespace gyre {

constexpr std::string_view name_of(Part part) {
  constexpr std::array kNames{"embedding", "attention", "convolution", "recurrence", "router",
                              "experts",   "norms",     "head",        "other"};
  return kNames.at(static_cast<std::size_t>(part));
}

/// The parameters in each part that has any. A dense feed-forward layer counts as one expert.
inline std::map<Part, std::int64_t> parameters_by_part(const Config& config) {
  std::map<Part, std::int64_t> parts;
  for_each_parameter(config, [&](const Parameter& parameter) { parts[parameter.part] += parameter.count(); });
  std::erase_if(parts, [](const auto& part) { return part.second == 0; });
  return parts;
}

/// The width of the dense layer that has as many parameters as the model's mean feed-forward layer.
inline Index dense_equivalent_width(const Config& config) {
  require(config.layers() > 0, "a model of no layers has no feed-forward budget");
  auto parts = parameters_by_part(config);
  const std::int64_t per_unit = std::int64_t{2} * config.d_model * config.layers();
  return static_cast<Index>((parts[Part::router] + parts[Part::experts] + per_unit / 2) / per_unit);
}

/// The same model with every feed-forward layer replaced by `kind`, at the budget of a dense one of `hidden`.
inline Config with_ffn(Config config, FfnKind kind, Index hidden) {
  for (BlockConfig& block : config.blocks) {
    if (FfnConfig* ffn = block.find<FfnConfig>()) *ffn = ffn_preset(kind, hidden);
  }
  return config;
}

}  // namespace gyre
