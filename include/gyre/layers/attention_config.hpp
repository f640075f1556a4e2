#pragma once

#include <optional>

#include "gyre/core/format.hpp"
#include "gyre/kernels/attention_options.hpp"
#include "gyre/kernels/rope_config.hpp"

namespace gyre {

template <Real Scalar>
class Attention;
template <Real Scalar>
class BidirectionalAttention;
template <Real Scalar>
class SharedAttention;

/// A norm of queries and keys before RoPE: over each head, or over all heads together.
enum class QkNorm { none, per_head, all_heads };

/// The settings of an Attention layer.
struct AttentionConfig {
  template <Real Scalar>
  using Layer = Attention<Scalar>;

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
  std::optional<double> soft_cap = {};  // a scaled score becomes cap * tanh(score / cap)
  bool value_norm = false;              // RMSNorm without a gain, of each head of v
  bool gated = false;                   // attention's result is multiplied by sigmoid(gate x)
  bool operator==(const AttentionConfig&) const = default;
};

/// The settings of a SharedAttention layer.
struct SharedAttentionConfig : AttentionConfig {
  template <Real Scalar>
  using Layer = SharedAttention<Scalar>;

  Index layer = 0;  // whose keys and values it reads
  bool operator==(const SharedAttentionConfig&) const = default;
};

/// The settings of a BidirectionalAttention layer.
struct BidirectionalAttentionConfig : AttentionConfig {
  template <Real Scalar>
  using Layer = BidirectionalAttention<Scalar>;

  bool operator==(const BidirectionalAttentionConfig&) const = default;
};

inline void validate(const AttentionConfig& config) {
  require_in_range(config.heads, 1, kMaxWidth, "heads");
  require_in_range(config.head_dim, 1, kMaxWidth / config.heads, "head_dim");
  require(config.kv_heads > 0 && config.heads % config.kv_heads == 0,
          "kv_heads is {}; it must divide heads, {}", config.kv_heads, config.heads);
  if (config.rope) validate(*config.rope, config.head_dim);
  validate(AttentionOptions{config.window, config.scale, config.soft_cap});
  if (config.clip) require_positive(*config.clip, "the bound on q, k and v");
}

}  // namespace gyre
