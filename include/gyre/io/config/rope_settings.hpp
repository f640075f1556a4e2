#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>
#include <variant>

#include "gyre/io/json/node.hpp"
#include "gyre/kernels/rope_config.hpp"

namespace gyre::detail {

/// An object of RoPE's keys, over a second one that gives those it lacks.
struct RopeKeys {
  JsonNode first;
  JsonNode second = {};

  JsonNode operator[](std::string_view key) const {
    return first[key].is_absent() && !second[key].is_absent() ? second[key] : first[key];
  }
};

inline YarnScaling read_yarn(const RopeKeys& rope, double positions, double original_positions) {
  const auto nonzero = [&](const char* key, double fallback) {
    return rope[key].number_or(0) != 0 ? rope[key].number_or(0) : fallback;
  };
  require_positive(original_positions, "original_max_position_embeddings");
  const double factor = rope["factor"].number_or(positions / original_positions);
  const auto gain = [&](double weight) { return factor <= 1 ? 1 : 1 + 0.1 * weight * std::log(factor); };
  const double weight = rope["mscale"].number_or(0);
  const double all_weight = rope["mscale_all_dim"].number_or(0);
  const double magnitude = weight != 0 && all_weight != 0 ? gain(weight) / gain(all_weight) : gain(1);
  return {.factor = factor,
          .original_positions = original_positions,
          .beta_fast = nonzero("beta_fast", 32),
          .beta_slow = nonzero("beta_slow", 1),
          .truncate = rope["truncate"].flag_or(rope["truncate"].is_absent()),  // to Python, null is false
          .magnitude = rope["attention_factor"].number_or(magnitude)};
}

/// Reads one RoPE's keys over `config`. `positions` is the context length, and `original_positions` overrides
/// the key for the length before scaling.
inline RopeConfig read_rope_keys(const JsonNode& model, const RopeKeys& rope, RopeConfig config,
                                 Index positions, std::optional<double> original_positions = {}) {
  const double share = rope["partial_rotary_factor"].number_or(model["partial_rotary_factor"].number_or(1));
  require(share == 1, "partial_rotary_factor is {}; gyre rotates whole heads", share);

  config.base = rope["rope_theta"].number_or(config.base);
  const auto context = static_cast<double>(positions);
  const double original =
      original_positions.value_or(rope["original_max_position_embeddings"].number_or(context));
  const std::string_view kind = rope["rope_type"].text_or(rope["type"].text_or("default"));
  if (kind == "linear") {
    config.scaling = LinearScaling{rope["factor"].number()};
  } else if (kind == "llama3") {
    config.scaling = Llama3Scaling{rope["factor"].number(), rope["low_freq_factor"].number(),
                                   rope["high_freq_factor"].number(), original};
  } else if (kind == "yarn") {
    config.scaling = read_yarn(rope, context, original);
  } else {
    require(kind == "default", "rope_type is {}; gyre has default, linear, llama3 and yarn", in_quotes(kind));
  }
  return config;
}

/// The one RoPE of all layers, from transformers' keys of 4.x or 5.x over the family's `config`.
inline RopeConfig read_rope(const JsonNode& model, RopeConfig config, Index positions) {
  JsonNode rope = model["rope_scaling"];  // replaces rope_parameters whole
  if (rope.object().empty()) rope = model["rope_parameters"];
  require(rope["full_attention"].is_absent() && rope["sliding_attention"].is_absent(),
          "gyre does not implement rope_parameters for each layer type in this family");
  config.base = model["rope_theta"].number_or(config.base);
  return read_rope_keys(model, {rope}, config, positions,
                        model["original_max_position_embeddings"].optional_number());
}

/// Configs that switch YaRN on often leave max_position_embeddings as it was. `rope` must be valid.
inline void lengthen_context(const RopeConfig& rope, std::optional<Index>& length) {
  const auto* yarn = std::get_if<YarnScaling>(&rope.scaling);
  if (yarn == nullptr) return;
  const double reach =
      std::clamp(yarn->factor * yarn->original_positions, 1.0, static_cast<double>(kMaxFileSize));
  length = (std::max)(length.value_or(0), static_cast<Index>(std::llround(reach)));
}

}  // namespace gyre::detail
