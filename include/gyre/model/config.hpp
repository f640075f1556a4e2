#pragma once

#include <optional>
#include <vector>

#include "gyre/model/block_config.hpp"
#include "gyre/model/generation_defaults.hpp"

namespace gyre {

/// Far above real models.
inline constexpr Index kMaxLayers = 1024;

/// How the routers' balance becomes one loss. docs/model.md has both formulas.
enum class AuxLoss { mean_of_layers, pooled };

/// A model, setting by setting. `make_config` in presets.hpp fills one in from a few sizes.
struct Config {
  Index vocab_size = 0;
  Index d_model = 0;
  std::vector<BlockConfig> blocks = {};
  NormKind norm = NormKind::rms;            // of every norm
  std::optional<double> norm_epsilon = {};  // empty: the kernel's default
  Index learned_positions = 0;  // rows of a table that is added to the embedding; no sequence can be longer
  bool tied_head = true;        // the head is the embedding
  double embedding_scale = 1;
  double logit_scale = 1;
  double aux_coefficient = 0;
  AuxLoss aux_loss = AuxLoss::mean_of_layers;
  std::optional<Index> context_length = {};  // what the model was trained for; sessions stop there
  std::vector<Token> stop_tokens = {};
  GenerationDefaults generation = {};
  std::optional<double> logit_soft_cap = {};  // a scaled logit becomes cap * tanh(logit / cap)

  [[nodiscard]] Index layers() const { return std::ssize(blocks); }
  [[nodiscard]] NormConfig norm_config() const { return {norm, norm_epsilon}; }
  bool operator==(const Config&) const = default;
};

/// Lets sessions run to `length`. Beyond its original length, a long RoPE takes its long factors for all
/// positions.
inline void set_context_length(Config& config, Index length) {
  require_in_range(length, 1, kMaxPositions, "the context length");
  config.context_length = length;
  for (BlockConfig& block : config.blocks) {
    for (BranchConfig& branch : block.branches) {
      auto* attention = std::get_if<AttentionConfig>(&branch.mixer);
      auto* lists = attention != nullptr && attention->rope
                        ? std::get_if<LongRopeScaling>(&attention->rope->scaling)
                        : nullptr;
      if (lists != nullptr) lists->stretched = length > lists->original_positions;
    }
  }
}

inline void validate(const Config& config) {
  require_in_range(config.vocab_size, 1, kMaxVocabulary, "vocab_size");
  require_in_range(config.d_model, 1, kMaxWidth, "d_model");
  require_in_range(config.layers(), 0, kMaxLayers, "layers");
  require_in_range(config.learned_positions, 0, kMaxPositions, "learned_positions");
  for (const BlockConfig& block : config.blocks) validate(block);
  if (const auto epsilon = config.norm_epsilon) {
    require(is_finite(*epsilon) && *epsilon >= 0, "the norms' epsilon is {}", *epsilon);
  }
  require(is_finite(config.embedding_scale), "the embedding scale is {}", config.embedding_scale);
  require(is_finite(config.logit_scale), "the logit scale is {}", config.logit_scale);
  if (config.logit_soft_cap) require_positive(*config.logit_soft_cap, "the soft cap of the logits");
  require(is_finite(config.aux_coefficient), "aux_coefficient is {}", config.aux_coefficient);
  if (const auto length = config.context_length) {
    require(*length > 0, "the context length must be positive, not {}", *length);
  }
}

}  // namespace gyre
