#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "gyre/model/block_config.hpp"
#include "gyre/model/encoder/encoder_config.hpp"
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
  Index layer_input_width = 0;                // of an embedding that each layer gets besides the stream
  std::optional<EncoderConfig> encoder = {};  // makes it an Encoder's config, and not a Transformer's

  [[nodiscard]] Index layers() const { return std::ssize(blocks); }
  [[nodiscard]] NormConfig norm_config() const { return {norm, norm_epsilon}; }
  bool operator==(const Config&) const = default;
};

inline const EncoderConfig& encoder_of(const Config& config) {
  if (!config.encoder) fail("the model is a decoder, not an encoder");
  return *config.encoder;
}

/// The most tokens that the model can take, whatever it was trained for.
inline Index longest_sequence(const Config& config) {
  if (config.learned_positions == 0) return kMaxPositions;
  return config.learned_positions - (config.encoder ? config.encoder->first_position() : 0);
}

/// Lets sessions run to `length`. Beyond its original length, a long RoPE takes its long factors for all
/// positions.
inline void set_context_length(Config& config, Index length) {
  require_in_range(length, 1, kMaxPositions, "the context length");
  config.context_length = length;
  for (BlockConfig& block : config.blocks) {
    for (BranchConfig& branch : block.branches) {
      auto* attention = branch.as<AttentionConfig>();
      auto* lists = attention != nullptr && attention->rope
                        ? std::get_if<LongRopeScaling>(&attention->rope->scaling)
                        : nullptr;
      if (lists != nullptr) lists->stretched = length > lists->original_positions;
    }
  }
}

inline void validate(const EncoderConfig& encoder, const Config& config) {
  require(!config.tied_head, "an encoder has no head to tie");
  require(config.layer_input_width == 0, "an encoder has no inputs for each layer");
  require_in_range(encoder.token_types, 0, kMaxVocabulary, "the number of token types");
  if (encoder.padding_id)
    require_in_range(*encoder.padding_id, 0, config.learned_positions - 2,
                     "the padding id before the positions");
  require(!encoder.relative_bias || (config.learned_positions > 0 && config.layers() > 0),
          "a relative bias needs learned positions, and a layer");
  if (encoder.classifier)
    require_in_range(std::ssize(encoder.classifier->labels), 1, kMaxWidth, "the number of labels");
}

inline void validate(const Config& config) {
  require_in_range(config.vocab_size, 1, kMaxVocabulary, "vocab_size");
  require_in_range(config.d_model, 1, kMaxWidth, "d_model");
  require_in_range(config.layers(), 0, kMaxLayers, "layers");
  require_in_range(config.learned_positions, 0, kMaxPositions, "learned_positions");
  for (const BlockConfig& block : config.blocks) {
    validate(block);
    require(config.encoder || block.find<BidirectionalAttentionConfig>() == nullptr,
            "bidirectional attention needs Config::encoder");
  }
  require_in_range(config.layer_input_width, 0, kMaxWidth / (std::max)(config.layers(), Index{1}),
                   "layer_input_width");
  if (config.encoder) validate(*config.encoder, config);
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
