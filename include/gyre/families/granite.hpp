#pragma once

#include "gyre/families/common/llama_style.hpp"

namespace gyre::detail {

inline void read_granite_multipliers(const JsonNode& settings, Config& config) {
  const double divisor = settings["logits_scaling"].number_or(1);
  require_positive(divisor, "logits_scaling");
  config.logit_scale = 1 / divisor;
  config.embedding_scale = settings["embedding_multiplier"].number_or(1);
  for (BlockConfig& block : config.blocks) {
    block.attention().scale = settings["attention_multiplier"].number_or(1);
    for (BranchConfig& branch : block.branches) branch.scale = settings["residual_multiplier"].number_or(1);
  }
}

/// Llama with multipliers.
inline Config read_granite(const JsonNode& settings) {
  Config config = read_llama_style(settings, {.sizes = {32000, 4096, 11008, 32, 32, 2048}});
  read_granite_multipliers(settings, config);
  for (const HubLayer& layer : layers_of(settings, config)) {
    layer.attention_bias();
    layer.mlp_bias();
  }
  return config;
}

inline constexpr Family kGranite{"granite", read_granite, llama_names};

}  // namespace gyre::detail
