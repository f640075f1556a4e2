#pragma once

#include <array>
#include <span>
#include <string>

#include "gyre/model/attention_layer.hpp"
#include "gyre/model/feed_forward.hpp"

namespace gyre {

/// x += attention(norm1(x)); x += ffn(norm2(x)). Immutable.
template <class Scalar>
class Block {
 public:
  /// Reads `prefix` + norm1, attention.*, norm2 and ffn.*.
  Block(const BlockConfig& config, Index d_model, WeightReader<Scalar>& weights,
        const std::string& prefix = "", double norm_epsilon = kNormEpsilon<Scalar>)
      : norm1_(weights.norm(prefix + "norm1", d_model, norm_epsilon)),
        attention_(config.attention, d_model, weights, prefix + "attention.", norm_epsilon),
        norm2_(weights.norm(prefix + "norm2", d_model, norm_epsilon)),
        ffn_(config.ffn, d_model, weights, prefix + "ffn."),
        residual_scale_(config.residual_scale) {
    validate(config);
  }

  [[nodiscard]] KvCache<Scalar> make_cache(const CacheOptions& options = {}) const {
    return attention_.make_cache(options);
  }

  /// Updates x [rows, d_model] in place. The runs are as Attention::apply takes them.
  void apply(View<Scalar> x, std::span<const Run<Scalar>> runs, Workspace& workspace,
             LayerRouting* log = nullptr) const {
    detail::Scratch scratch(workspace);
    View<Scalar> normed = scratch.matrix<Scalar>(x.rows(), x.cols());
    norm1_.apply(x, normed, workspace);
    attention_.apply(normed, runs, add_to(x, residual_scale_), workspace);
    norm2_.apply(x, normed, workspace);
    ffn_.apply(normed, add_to(x, residual_scale_), workspace, log);
  }

  /// One sequence.
  void apply(View<Scalar> x, KvCache<Scalar>& cache, Workspace& workspace,
             LayerRouting* log = nullptr) const {
    apply(x, std::array{Run<Scalar>{&cache, x.rows()}}, workspace, log);
  }

  /// Only fills the caches, for rows whose result nobody needs. Overwrites x.
  void remember(View<Scalar> x, std::span<const Run<Scalar>> runs, Workspace& workspace) const {
    norm1_.apply(x, x, workspace);
    attention_.remember(x, runs, workspace);
  }

 private:
  RmsNorm<Scalar> norm1_;
  Attention<Scalar> attention_;
  RmsNorm<Scalar> norm2_;
  FeedForward<Scalar> ffn_;
  double residual_scale_;
};

}  // namespace gyre
