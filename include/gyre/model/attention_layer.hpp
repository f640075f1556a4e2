#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>

#include "gyre/kernels/attention.hpp"
#include "gyre/kernels/rope.hpp"
#include "gyre/model/config.hpp"
#include "gyre/model/target.hpp"
#include "gyre/model/weight_reader.hpp"

namespace gyre {

/// Causal self-attention with its projections: o(attention(rope(q x), rope(k x), v x)). Immutable.
template <class Scalar>
class Attention {
 public:
  /// Reads `prefix` + q, k, v, o and, if the config has them, q_norm and k_norm.
  Attention(const AttentionConfig& config, Index d_model, WeightReader<Scalar>& weights,
            const std::string& prefix = "", double norm_epsilon = kNormEpsilon<Scalar>)
      : config_((validate(config), config)),
        q_(weights.linear(prefix + "q", query_width(), d_model, config.qkv_bias)),
        k_(weights.linear(prefix + "k", key_width(), d_model, config.qkv_bias)),
        v_(weights.linear(prefix + "v", key_width(), d_model, config.qkv_bias, Precision::eight_bits)),
        o_(weights.linear(prefix + "o", d_model, query_width(), config.output_bias)) {
    if (config.rope) rope_.emplace(config.head_dim, *config.rope);
    if (config.qk_norm == QkNorm::none) return;
    const bool per_head = config.qk_norm == QkNorm::per_head;
    q_norm_ = weights.norm(prefix + "q_norm", per_head ? config.head_dim : query_width(), norm_epsilon);
    k_norm_ = weights.norm(prefix + "k_norm", per_head ? config.head_dim : key_width(), norm_epsilon);
  }

  [[nodiscard]] KvCache<Scalar> make_cache(const CacheOptions& options = {}) const {
    return {config_.kv_heads, config_.head_dim, options};
  }

  /// x and out are [rows, d_model], and may be the same. The rows continue the runs' caches, run after run;
  /// a cache appears once. If this throws, caches that came before the fault keep their new rows.
  void apply(View<const Scalar> x, std::span<const Run<Scalar>> runs, const Target<Scalar>& out,
             Workspace& workspace) const {
    detail::require_shape(out.rows, x.rows(), o_.outputs(), "out");
    detail::Scratch scratch(workspace);
    const View<Scalar> q = project(x, runs, /*with_queries=*/true, scratch);
    const View<Scalar> attended = scratch.matrix<Scalar>(x.rows(), query_width());
    detail::attend<Scalar>(q, runs, {config_.window, config_.scale}, attended, workspace);
    detail::multiply_rows<Scalar>(o_.affine(), attended, out.destination(), workspace);
  }

  /// One sequence.
  void apply(View<const Scalar> x, KvCache<Scalar>& cache, const Target<Scalar>& out,
             Workspace& workspace) const {
    apply(x, std::array{Run<Scalar>{&cache, x.rows()}}, out, workspace);
  }

  /// Only adds the rows' keys and values to their caches: all that later tokens need of them.
  void remember(View<const Scalar> x, std::span<const Run<Scalar>> runs, Workspace& workspace) const {
    detail::Scratch scratch(workspace);
    project(x, runs, /*with_queries=*/false, scratch);
  }

 private:
  [[nodiscard]] Index query_width() const { return config_.heads * config_.head_dim; }
  [[nodiscard]] Index key_width() const { return config_.kv_heads * config_.head_dim; }

  /// Appends keys and values to the caches, and returns the queries.
  View<Scalar> project(View<const Scalar> x, std::span<const Run<Scalar>> runs, bool with_queries,
                       detail::Scratch& scratch) const {
    Workspace& workspace = scratch.workspace();
    const std::span<const Index> positions = positions_of(x, runs, scratch);
    const Index width = with_queries ? query_width() : 0;
    const View<Scalar> qkv = scratch.matrix<Scalar>(x.rows(), width + 2 * key_width());
    const View<Scalar> q = qkv.columns(0, width);
    const View<Scalar> k = qkv.columns(width, key_width());
    const View<Scalar> v = qkv.columns(width + key_width(), key_width());

    const detail::Operand<Scalar> input = detail::prepare(x, q_.affine().weights, scratch);
    const std::array<detail::Product<Scalar>, 3> products{
        {{.x = input, .linear = q_.affine(), .out = detail::into(q)},
         {.x = input, .linear = k_.affine(), .out = detail::into(k)},
         {.x = input, .linear = v_.affine(), .out = detail::into(v)}}};
    detail::multiply<Scalar>(std::span(products).subspan(with_queries ? 0 : 1), workspace);

    // q and k lie side by side, so one turn serves the heads of both.
    workspace.for_each(x.rows(), 100 + qkv.cols() / 4, [&](Index row) {
      if (q_norm_) normalize(*q_norm_, q.row_data(row), q.cols());
      if (k_norm_) normalize(*k_norm_, k.row_data(row), k.cols());
      Scalar* features = qkv.row_data(row);
      if (config_.clip) clip(static_cast<Scalar>(*config_.clip), features, qkv.cols());
      if (rope_)
        rope_->apply_row(features, (q.cols() + k.cols()) / config_.head_dim, positions[to_size(row)],
                         features);
    });

    Index first = 0;
    for (const auto& [cache, rows] : runs) {
      require(rows == 0 || cache->length() == positions[to_size(first)], "two runs share a cache");
      cache->append(k.slice(first, rows), v.slice(first, rows), workspace);
      first += rows;
    }
    return q;
  }

  /// Checks the runs against x and this layer, and gives each row's position.
  std::span<Index> positions_of(View<const Scalar> x, std::span<const Run<Scalar>> runs,
                                detail::Scratch& scratch) const {
    detail::require_shape(x, x.rows(), q_.inputs(), "x");
    const std::span<Index> positions = scratch.array<Index>(x.rows());
    Index row = 0;
    for (const auto& [cache, rows] : runs) {
      require(cache != nullptr, "a run has no cache");
      require(cache->kv_heads() == config_.kv_heads && cache->head_dim() == config_.head_dim,
              "the cache has {} heads of {}, not {} of {}", cache->kv_heads(), cache->head_dim(),
              config_.kv_heads, config_.head_dim);
      require_in_range(rows, 0, x.rows() - row, "the length of a run");
      for (Index i = 0; i < rows; ++i) positions[to_size(row++)] = cache->length() + i;
    }
    require(row == x.rows(), "the runs cover {} of {} rows", row, x.rows());
    return positions;
  }

  static void normalize(const RmsNorm<Scalar>& norm, Scalar* features, Index count) {
    for (Index first = 0; first < count; first += norm.width())
      norm.apply_row(features + first, features + first);
  }

  static void clip(Scalar bound, Scalar* features, Index count) {
    std::transform(features, features + count, features,
                   [=](Scalar x) { return std::clamp(x, -bound, bound); });
  }

  AttentionConfig config_;
  Linear<Scalar> q_, k_, v_, o_;
  std::optional<RmsNorm<Scalar>> q_norm_, k_norm_;
  std::optional<Rope<Scalar>> rope_;
};

}  // namespace gyre
