#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "gyre/io/config/common_settings.hpp"

namespace gyre::detail {

/// A model with other feed-forward settings, and the keys of config.json that ask for them.
struct FfnVariant {
  Config config;
  std::string keys = {};  // "key": value, ...
  int changes = 0;
};

/// Adds to `variants` a copy of each with one setting changed to `value`, which JSON spells `text`.
template <class T>
void vary(std::vector<FfnVariant>& variants, T FfnConfig::* setting, T value, const char* key,
          const auto& text) {
  const T stated = variants.front().config.blocks.front().ffn().*setting;
  if (value == stated) return;
  for (std::size_t index = 0, count = variants.size(); index < count; ++index) {
    if (variants[index].config.blocks.front().ffn().*setting != stated) continue;
    FfnVariant variant = variants[index];
    for (BlockConfig& block : variant.config.blocks) block.ffn().*setting = value;
    variant.keys += std::format("{}{}: {}", variant.changes++ > 0 ? ", " : "", in_quotes(key), text);
    variants.push_back(std::move(variant));
  }
}

/// Every other combination of the settings that no tensor's shape reveals, those of fewest changes first.
inline std::vector<FfnVariant> ffn_variants(const Config& config) {
  constexpr Index kMostExpertsPerToken = 8;
  if (config.blocks.empty()) return {};
  const FfnConfig& ffn = config.blocks.front().ffn();
  std::vector<FfnVariant> variants{{config}};
  for (const Activation activation :
       {Activation::gelu, Activation::gelu_tanh, Activation::relu, Activation::silu}) {
    vary(variants, &FfnConfig::activation, activation, "activation", in_quotes(activation_name(activation)));
  }
  if (ffn.sparse()) {
    for (Index top_k = 1; top_k <= (std::min)(ffn.experts(), kMostExpertsPerToken); ++top_k) {
      vary(variants, &FfnConfig::top_k, top_k, "experts_per_token", top_k);
    }
    vary(variants, &FfnConfig::renormalize, !ffn.renormalize, "renormalize",
         ffn.renormalize ? "false" : "true");
    vary(variants, &FfnConfig::shared_expert, !ffn.shared_expert, "shared_expert",
         ffn.shared_expert ? "false" : "true");
    vary(variants, &FfnConfig::shared_gate, SharedGate::sigmoid, "shared_gate", in_quotes("sigmoid"));
    vary(variants, &FfnConfig::shared_gate, SharedGate::none, "shared_gate", in_quotes("none"));
  }
  const auto is_pointless = [&](const BlockConfig& block) {
    return block.ffn().top_k > block.ffn().routed_experts() ||
           (!block.ffn().shared_expert && block.ffn().shared_gate != ffn.shared_gate);
  };
  std::erase_if(variants, [&](const FfnVariant& variant) {
    const auto& blocks = variant.config.blocks;
    return variant.keys.empty() || std::any_of(blocks.begin(), blocks.end(), is_pointless);
  });
  std::stable_sort(variants.begin(), variants.end(), [](const FfnVariant& left, const FfnVariant& right) {
    return left.changes < right.changes;
  });
  return variants;
}

}  // namespace gyre::detail
