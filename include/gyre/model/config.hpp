#pragma once

#include <optional>
#include <vector>

#include "gyre/core/activation.hpp"
#include "gyre/core/error.hpp"
#include "gyre/core/finite.hpp"
#include "gyre/core/types.hpp"
#include "gyre/kernels/attention_options.hpp"
#include "gyre/kernels/rope_config.hpp"
#include "gyre/model/generation_defaults.hpp"

namespace gyre {

/// Limits of a config, far above real models. Within them no parameter count overflows.
inline constexpr Index kMaxVocabulary = Index{1} << 24;
inline constexpr Index kMaxLayers = 1024;
inline constexpr Index kMaxExperts = 1024;

/// An RMSNorm of queries and keys before RoPE: over each head, or over all heads together.
enum class QkNorm { none, per_head, all_heads };

struct AttentionConfig {
  Index heads = 0;
  Index kv_heads = 0;  // divides heads
  Index head_dim = 0;
  std::optional<RopeConfig> rope = RopeConfig{};  // empty: no rotation
  std::optional<Index> window = {};               // a token sees this many, itself included
  std::optional<double> scale = {};               // of the scores; empty: 1 / sqrt(head_dim)
  std::optional<double> clip = {};                // bounds |q|, |k| and |v|, after their norm
  QkNorm qk_norm = QkNorm::none;
  bool qkv_bias = false;
  bool output_bias = false;
};

/// What multiplies the shared expert's output: the sigmoid of its router score, or nothing.
enum class SharedGate { sigmoid, none };

struct FfnConfig {
  std::vector<Index> widths = {};  // hidden width of each expert, the shared one last
  Activation activation = Activation::gelu;
  bool gated = false;        // down(activation(gate x) * up x) rather than down(activation(up x))
  Index top_k = 0;           // routed experts per token; 0: one expert and no router
  bool renormalize = false;  // the chosen experts' probabilities are scaled to sum to 1
  bool shared_expert = false;
  SharedGate shared_gate = SharedGate::sigmoid;
  bool bias = false;

  /// A sparse layer's router has one row for each expert, the shared one included.
  [[nodiscard]] bool sparse() const { return top_k > 0; }
  [[nodiscard]] Index experts() const { return std::ssize(widths); }
  [[nodiscard]] Index routed_experts() const { return experts() - (shared_expert ? 1 : 0); }
  bool operator==(const FfnConfig&) const = default;
};

struct BlockConfig {
  AttentionConfig attention = {};
  FfnConfig ffn = {};
  double residual_scale = 1;  // multiplies both branches
};

/// How the routers' balance becomes one loss. docs/model.md has both formulas.
enum class AuxLoss { mean_of_layers, pooled };

/// A model, setting by setting. `make_config` in presets.hpp fills one in from a few sizes.
struct Config {
  Index vocab_size = 0;
  Index d_model = 0;
  std::vector<BlockConfig> blocks = {};
  std::optional<double> norm_epsilon = {};  // empty: the scalar's machine epsilon
  bool tied_head = true;                    // the head is the embedding
  double embedding_scale = 1;
  double logit_scale = 1;
  double aux_coefficient = 0;
  AuxLoss aux_loss = AuxLoss::mean_of_layers;
  std::optional<Index> context_length = {};  // what the model was trained for; sessions stop there
  std::vector<Token> stop_tokens = {};
  GenerationDefaults generation = {};

  [[nodiscard]] Index layers() const { return std::ssize(blocks); }
};

inline void validate(const AttentionConfig& config) {
  require_in_range(config.heads, 1, kMaxWidth, "heads");
  require_in_range(config.head_dim, 1, kMaxWidth / config.heads, "head_dim");
  require(config.kv_heads > 0 && config.heads % config.kv_heads == 0,
          "kv_heads is {}; it must divide heads, {}", config.kv_heads, config.heads);
  if (config.rope) validate(*config.rope, config.head_dim);
  validate(AttentionOptions{config.window, config.scale});
  if (config.clip) require_positive(*config.clip, "the bound on q, k and v");
}

inline void validate(const FfnConfig& config) {
  require_in_range(config.experts(), 1, kMaxExperts, "the number of experts");
  for (const Index width : config.widths) require_in_range(width, 1, kMaxWidth, "an expert's width");
  const bool needs_router = config.experts() > 1 || config.shared_expert;
  require_in_range(config.top_k, needs_router ? 1 : 0, config.routed_experts(), "top_k");
}

inline void validate(const BlockConfig& config) {
  validate(config.attention);
  validate(config.ffn);
  require(is_finite(config.residual_scale), "the residual scale is {}", config.residual_scale);
}

inline void validate(const Config& config) {
  require_in_range(config.vocab_size, 1, kMaxVocabulary, "vocab_size");
  require_in_range(config.d_model, 1, kMaxWidth, "d_model");
  require_in_range(config.layers(), 0, kMaxLayers, "layers");
  for (const BlockConfig& block : config.blocks) validate(block);
  if (const auto epsilon = config.norm_epsilon) {
    require(is_finite(*epsilon) && *epsilon >= 0, "the norms' epsilon is {}", *epsilon);
  }
  require(is_finite(config.embedding_scale), "the embedding scale is {}", config.embedding_scale);
  require(is_finite(config.logit_scale), "the logit scale is {}", config.logit_scale);
  require(is_finite(config.aux_coefficient), "aux_coefficient is {}", config.aux_coefficient);
  if (const auto length = config.context_length) {
    require(*length > 0, "the context length must be positive, not {}", *length);
  }
}

}  // namespace gyre
