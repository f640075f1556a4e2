#pragma once

#include <array>
#include <span>
#include <string>

#include "gyre/kernels/attention.hpp"
#include "gyre/kernels/varlen_attention.hpp"
#include "gyre/layers/attention_projections.hpp"
#include "gyre/layers/mixer.hpp"

// The mixers o(attention(rope(q x), rope(k x), v x)). They differ in where their keys and values lie, and are
// immutable. x and out are [rows, d_model], and may be the same.

namespace gyre {

/// Causal self-attention.
template <Real Scalar>
class Attention {
 public:
  using Cache = KvCache<Scalar>;

  Attention(const AttentionConfig& config, Index d_model, WeightReader<Scalar>& weights,
            const std::string& prefix = "", const NormConfig& norm = {})
      : projections_(config, d_model, weights, prefix, norm) {}

  [[nodiscard]] Cache make_cache(const CacheOptions& options = {}) const {
    return {projections_.config().kv_heads, projections_.config().head_dim, options};
  }

  /// The rows continue the runs' caches. If this throws, those may have taken them in.
  void apply(View<const Scalar> x, Runs<Cache> runs, const Target<Scalar>& out, Workspace& workspace) const {
    require_shape(out, x.rows(), x.cols(), "out");
    Scratch scratch(workspace);
    const auto [q, k, v] = project(x, runs, QkvParts::all, scratch);
    View<Scalar> attended = scratch.matrix<Scalar>(q.rows(), q.cols());
    attention(q, k, v, runs, attended, workspace, {projections_.options()});
    projections_.output(x, attended, out, workspace);
  }

  /// One sequence.
  void apply(View<const Scalar> x, Cache& cache, const Target<Scalar>& out, Workspace& workspace) const {
    apply(x, std::array{Run{&cache, x.rows()}}, out, workspace);
  }

  /// Only adds the rows' keys and values to their caches: all that later tokens need of them.
  void prefill(View<const Scalar> x, Runs<Cache> runs, Workspace& workspace) const {
    Scratch scratch(workspace);
    const auto [none, k, v] = project(x, runs, QkvParts::keys_and_values, scratch);
    append(k, v, runs, workspace);
  }

 private:
  Qkv<View<Scalar>> project(View<const Scalar> x, Runs<Cache> runs, QkvParts wanted, Scratch& scratch) const {
    const std::span positions = positions_of(runs, x.rows(), scratch);
    for (const Run<Cache>& run : runs)
      run.cache->require_heads(projections_.config().kv_heads, projections_.config().head_dim);
    return projections_.project(x, positions, wanted, scratch);
  }

  AttentionProjections<Scalar> projections_;
};

/// Causal attention to the keys and values of an earlier layer.
template <Real Scalar>
class SharedAttention {
 public:
  using Cache = KvCache<Scalar>;

  SharedAttention(const SharedAttentionConfig& config, Index d_model, WeightReader<Scalar>& weights,
                  const std::string& prefix = "", const NormConfig& norm = {})
      : projections_(config, d_model, weights, prefix, norm, /*has_keys=*/false), layer_(config.layer) {}

  [[nodiscard]] Index cache_layer() const { return layer_; }

  /// The rows are the last positions of the runs' caches.
  void apply(View<const Scalar> x, Runs<Cache> runs, const Target<Scalar>& out, Workspace& workspace) const {
    validate(runs, x.rows());
    Scratch scratch(workspace);
    const std::span positions = scratch.array<Index>(x.rows());
    for (auto next = positions.begin(); const auto& [cache, rows] : runs) {
      cache->require_heads(projections_.config().kv_heads, projections_.config().head_dim);
      for (Index left = rows; left > 0; --left) *next++ = cache->length() - left;
    }
    const View<Scalar> q = projections_.project(x, positions, QkvParts::queries, scratch).q;
    View<Scalar> attended = scratch.matrix<Scalar>(q.rows(), q.cols());
    cached_attention(q, runs, attended, workspace, {projections_.options()});
    projections_.output(x, attended, out, workspace);
  }

 private:
  AttentionProjections<Scalar> projections_;
  Index layer_;
};

/// An encoder's attention: each token sees its whole sequence, or the window on either side.
template <Real Scalar>
class BidirectionalAttention {
 public:
  BidirectionalAttention(const BidirectionalAttentionConfig& config, Index d_model,
                         WeightReader<Scalar>& weights, const std::string& prefix = "",
                         const NormConfig& norm = {})
      : projections_(config, d_model, weights, prefix, norm) {}

  void apply(View<const Scalar> x, const SideInputs<Scalar>& side, const Target<Scalar>& out,
             Workspace& workspace) const {
    Scratch scratch(workspace);
    const auto [q, k, v] =
        projections_.project(x, positions_of(side.lengths, x.rows(), scratch), QkvParts::all, scratch);
    View<Scalar> attended = scratch.matrix<Scalar>(q.rows(), q.cols());
    varlen_attention(q, k, v, side.lengths, projections_.config().head_dim, attended, workspace,
                     {projections_.options(), /*causal=*/false}, side.position_bias);
    projections_.output(x, attended, out, workspace);
  }

 private:
  AttentionProjections<Scalar> projections_;
};

}  // namespace gyre
