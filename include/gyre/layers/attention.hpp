#pragma once

#include <array>
#include <optional>
#include <string>

#include "gyre/kernels/attention.hpp"
#include "gyre/kernels/projections.hpp"
#include "gyre/kernels/rope.hpp"
#include "gyre/layers/attention_config.hpp"
#include "gyre/layers/norm.hpp"

namespace gyre {

/// Causal self-attention with its projections: o(attention(rope(q x), rope(k x), v x)). An immutable mixer.
template <Real Scalar>
class Attention {
 public:
  using Cache = KvCache<Scalar>;

  /// Reads `prefix` + q, k, v, o and, if the config has them, q_norm and k_norm.
  Attention(const AttentionConfig& config, Index d_model, WeightReader<Scalar>& weights,
            const std::string& prefix = "", const NormConfig& norm = {})
      : config_(config) {
    validate(config);
    q_ = weights.linear(prefix + "q", query_width(), d_model, config.qkv_bias, Part::attention);
    k_ = weights.linear(prefix + "k", key_width(), d_model, config.qkv_bias, Part::attention);
    v_ = weights.linear(prefix + "v", key_width(), d_model, config.qkv_bias, Part::attention,
                        Precision::eight_bits);
    o_ = weights.linear(prefix + "o", d_model, query_width(), config.output_bias, Part::attention);
    if (config.qk_norm != QkNorm::none) {
      const bool per_head = config.qk_norm == QkNorm::per_head;
      q_norm_.emplace(norm, per_head ? config.head_dim : query_width(), weights, prefix + "q_norm");
      k_norm_.emplace(norm, per_head ? config.head_dim : key_width(), weights, prefix + "k_norm");
    }
    if (config.rope && !weights.only_lists()) rope_.emplace(config.head_dim, *config.rope);
  }

  [[nodiscard]] Cache make_cache(const CacheOptions& options = {}) const {
    return {config_.kv_heads, config_.head_dim, options};
  }

  /// x and out are [rows, d_model], and may be the same. The rows continue the runs' caches. If this throws,
  /// those may have taken them in.
  void apply(View<const Scalar> x, Runs<Cache> runs, const Target<Scalar>& out, Workspace& workspace) const {
    require_shape(out, x.rows(), o_.outputs(), "out");
    Scratch scratch(workspace);
    const auto [q, k, v] = project(x, runs, /*with_queries=*/true, scratch);
    View<Scalar> attended = scratch.matrix<Scalar>(x.rows(), query_width());
    attention(q, k, v, runs, attended, workspace, {{config_.window, config_.scale, config_.soft_cap}});
    o_.apply(attended, out, workspace);
  }

  /// One sequence.
  void apply(View<const Scalar> x, Cache& cache, const Target<Scalar>& out, Workspace& workspace) const {
    apply(x, std::array{Run{&cache, x.rows()}}, out, workspace);
  }

  /// Only adds the rows' keys and values to their caches: all that later tokens need of them.
  void prefill(View<const Scalar> x, Runs<Cache> runs, Workspace& workspace) const {
    Scratch scratch(workspace);
    const auto [none, k, v] = project(x, runs, /*with_queries=*/false, scratch);
    append(k, v, runs, workspace);
  }

 private:
  [[nodiscard]] Index query_width() const { return config_.heads * config_.head_dim; }
  [[nodiscard]] Index key_width() const { return config_.kv_heads * config_.head_dim; }

  /// Queries, keys and values, ready for attention.
  std::array<View<Scalar>, 3> project(View<const Scalar> x, Runs<Cache> runs, bool with_queries,
                                      Scratch& scratch) const {
    Workspace& workspace = scratch.workspace();
    const std::span positions = positions_of(runs, x.rows(), scratch);
    for (const Run<Cache>& run : runs) run.cache->require_heads(config_.kv_heads, config_.head_dim);
    const Index width = with_queries ? query_width() : 0;
    View<Scalar> qkv = scratch.matrix<Scalar>(x.rows(), width + 2 * key_width());
    View<Scalar> qk = qkv.columns(0, width + key_width());  // side by side, so that one turn serves both
    View<Scalar> q = qkv.columns(0, width);
    View<Scalar> k = qkv.columns(width, key_width());
    View<Scalar> v = qkv.columns(qk.cols(), key_width());

    if (with_queries) {
      linear(x, {{q_, q}, {k_, k}, {v_, v}}, workspace);
    } else {
      linear(x, {{k_, k}, {v_, v}}, workspace);
    }
    if (q_norm_ && with_queries) q_norm_->apply_to_heads(q, workspace);
    if (k_norm_) k_norm_->apply_to_heads(k, workspace);
    if (config_.clip) clip(qkv, *config_.clip, qkv, workspace);
    if (rope_) rope_->apply(qk, positions, qk, workspace);
    return {q, k, v};
  }

  AttentionConfig config_;
  Linear<Scalar> q_, k_, v_, o_;
  std::optional<Norm<Scalar>> q_norm_, k_norm_;
  std::optional<Rope<Scalar>> rope_;
};

}  // namespace gyre
