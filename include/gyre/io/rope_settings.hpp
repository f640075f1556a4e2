#pragma once

#include <cmath>
#include <string_view>

#include "gyre/io/settings.hpp"
#include "gyre/kernels/rope_config.hpp"

namespace gyre::detail {

inline YarnScaling read_yarn(const Settings& rope, double positions, double original_positions) {
  const auto nonzero = [&](const char* key, double fallback) {
    return rope.number(key, 0) != 0 ? rope.number(key, 0) : fallback;
  };
  require_positive(original_positions, "original_max_position_embeddings");
  const double factor = rope.number("factor", positions / original_positions);
  const auto gain = [&](double weight) { return factor <= 1 ? 1 : 1 + 0.1 * weight * std::log(factor); };
  const double weight = rope.number("mscale", 0);
  const double all_weight = rope.number("mscale_all_dim", 0);
  const double magnitude = weight != 0 && all_weight != 0 ? gain(weight) / gain(all_weight) : gain(1);
  return {.factor = factor,
          .original_positions = original_positions,
          .beta_fast = nonzero("beta_fast", 32),
          .beta_slow = nonzero("beta_slow", 1),
          .truncate = rope.flag("truncate", !rope.mentions("truncate")),  // to Python, null is false
          .magnitude = rope.number("attention_factor", magnitude)};
}

/// Reads transformers' keys of 4.x or 5.x over the family's `config`. `positions` is the context length.
inline RopeConfig read_rope(const Settings& model, RopeConfig config, Index positions) {
  Settings rope = model.object("rope_scaling");  // replaces rope_parameters whole
  if (rope.empty()) rope = model.object("rope_parameters");
  require(!rope.mentions("full_attention") && !rope.mentions("sliding_attention"),
          "gyre does not implement rope_parameters for each layer type");
  const double share = rope.number("partial_rotary_factor", model.number("partial_rotary_factor", 1));
  require(share == 1, "partial_rotary_factor is {}; gyre rotates whole heads", share);

  config.base = rope.number("rope_theta", model.number("rope_theta", config.base));
  const char* original_key = "original_max_position_embeddings";
  const auto context = static_cast<double>(positions);
  const double original = model.number(original_key, rope.number(original_key, context));
  const std::string_view kind = rope.text("rope_type", rope.text("type", "default"));
  if (kind == "linear") {
    config.scaling = LinearScaling{rope.required<double>("factor")};
  } else if (kind == "llama3") {
    config.scaling = Llama3Scaling{rope.required<double>("factor"), rope.required<double>("low_freq_factor"),
                                   rope.required<double>("high_freq_factor"), original};
  } else if (kind == "yarn") {
    config.scaling = read_yarn(rope, context, original);
  } else {
    require(kind == "default", "rope_type is {}; gyre has default, linear, llama3 and yarn", in_quotes(kind));
  }
  return config;
}

}  // namespace gyre::detail
