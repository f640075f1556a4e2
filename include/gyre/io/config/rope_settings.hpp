#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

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

  [[nodiscard]] std::string_view kind() const {
    return (*this)["rope_type"].text_or((*this)["type"].text_or("default"));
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

inline LongRopeScaling read_long_rope(const RopeKeys& rope, Index positions, Index original_positions) {
  const auto factors = [&](const char* key) {
    const JsonNode list = rope[key];
    return std::vector<double>(std::from_range, list.items() | std::views::transform(&JsonNode::number));
  };
  const auto original = static_cast<double>(original_positions);
  const double factor = rope["factor"].number_or(static_cast<double>(positions) / original);
  return {.short_factors = factors("short_factor"),
          .long_factors = factors("long_factor"),
          .original_positions = original_positions,
          .magnitude = rope["attention_factor"].number_or(
              factor <= 1 ? 1 : std::sqrt(1 + std::log(factor) / std::log(original)))};
}

/// `RopeConfig::width` for a share of each head.
inline std::optional<Index> turned_width(double share, Index head_dim) {
  require(share > 0 && share <= 1, "partial_rotary_factor is {}; it must be above 0 and at most 1", share);
  return share < 1 ? std::optional(static_cast<Index>(share * static_cast<double>(head_dim))) : std::nullopt;
}

/// Reads one RoPE's base and scaling over `config`. `positions` is the context length, and
/// `original_positions` overrides the key for the length before scaling.
inline RopeConfig read_scaling(const RopeKeys& rope, RopeConfig config, Index positions,
                               std::optional<double> original_positions = {}) {
  config.base = rope["rope_theta"].number_or(config.base);
  const auto context = static_cast<double>(positions);
  const double original =
      original_positions.value_or(rope["original_max_position_embeddings"].number_or(context));
  const std::string_view kind = rope.kind();
  if (kind == "linear") {
    config.scaling = LinearScaling{rope["factor"].number()};
  } else if (kind == "llama3") {
    config.scaling = Llama3Scaling{rope["factor"].number(), rope["low_freq_factor"].number(),
                                   rope["high_freq_factor"].number(), original};
  } else if (kind == "yarn") {
    config.scaling = read_yarn(rope, context, original);
  } else {
    require(kind == "default", "rope_type is {}; this family has default, linear, llama3 and yarn",
            in_quotes(kind));
  }
  return config;
}

/// In most families, transformers ignores the key or fails on it.
inline void require_whole_heads(const JsonNode& model, const RopeKeys& rope) {
  const double share = rope["partial_rotary_factor"].number_or(model["partial_rotary_factor"].number_or(1));
  require(share == 1, "partial_rotary_factor is {}; this family rotates whole heads", share);
}

/// Of the one RoPE of all layers, as transformers 4 or 5 has them.
inline RopeKeys rope_keys_of(const JsonNode& model) {
  JsonNode rope = model["rope_scaling"];  // replaces rope_parameters whole
  if (rope.object().empty()) rope = model["rope_parameters"];
  require(rope["full_attention"].is_absent() && rope["sliding_attention"].is_absent(),
          "gyre does not implement rope_parameters for each layer type in this family");
  return {rope};
}

/// That RoPE, over the family's `config`.
inline RopeConfig read_rope(const JsonNode& model, RopeConfig config, Index positions) {
  const RopeKeys rope = rope_keys_of(model);
  require_whole_heads(model, rope);
  config.base = model["rope_theta"].number_or(config.base);
  return read_scaling(rope, std::move(config), positions,
                      model["original_max_position_embeddings"].optional_number());
}

/// For the layers with no window, and for those with one.
struct RopeByWindow {
  RopeConfig global, local;
};

inline RopeByWindow read_rope_by_window(const JsonNode& model, Index positions, double global_base,
                                        double local_base) {
  const JsonNode by_type = model["rope_parameters"];
  for (const auto& [key, rope] : by_type.members()) {
    require(key == "full_attention" || key == "sliding_attention",
            "rope_parameters has {}; in this family its keys are full_attention and sliding_attention",
            in_quotes(key));
  }
  const auto read = [&](const RopeKeys& rope, double base) {
    require_whole_heads(model, rope);
    return read_scaling(rope, {.base = base, .pairs = RopePairs::halves}, positions);
  };
  return {read({model["rope_scaling"], by_type["full_attention"]}, global_base),
          read({by_type["sliding_attention"]}, local_base)};
}

/// Configs that switch YaRN on often leave max_position_embeddings as it was; and a long RoPE starts with its
/// short factors, which end early. `rope` must be valid.
inline void fit_context(const RopeConfig& rope, std::optional<Index>& length) {
  if (const auto* yarn = std::get_if<YarnScaling>(&rope.scaling)) {
    const double reach =
        std::clamp(yarn->factor * yarn->original_positions, 1.0, static_cast<double>(kMaxFileSize));
    length = (std::max)(length.value_or(0), static_cast<Index>(std::llround(reach)));
  } else if (std::holds_alternative<LongRopeScaling>(rope.scaling)) {
    length = (std::min)(length.value_or(kMaxPositions), rope_positions(rope));
  }
}

}  // namespace gyre::detail
