#pragma once

#include <optional>
#include <span>
#include <string>

#include "gyre/kernels/attention_options.hpp"
#include "gyre/kernels/projections.hpp"
#include "gyre/kernels/rope.hpp"
#include "gyre/layers/attention_config.hpp"
#include "gyre/layers/norm.hpp"

namespace gyre {

/// Which of q, k and v.
enum class QkvParts { all, queries, keys_and_values };

/// All of an attention layer but attention itself: from x to q, k and v, and from the heads back. Immutable.
template <Real Scalar>
class AttentionProjections {
 public:
  /// Reads `prefix` + q, k, v, o and, if the config has them, gate, q_norm and k_norm. Without `has_keys`,
  /// only those of the queries and the output.
  AttentionProjections(const AttentionConfig& config, Index d_model, WeightReader<Scalar>& weights,
                       const std::string& prefix, const NormConfig& norm, bool has_keys = true)
      : config_(config) {
    validate(config);
    const auto read = [&](const char* name, Index width, Precision precision = Precision::as_asked) {
      return weights.linear_after_norm(prefix + name, width, d_model, config.qkv_bias, Part::attention,
                                       precision);
    };
    q_ = read("q", query_width());
    if (has_keys) k_ = read("k", key_width());
    if (has_keys) v_ = read("v", key_width(), Precision::six_bits);
    if (config.gated) gate_ = read("gate", query_width());
    o_ = weights.linear(prefix + "o", d_model, query_width(), config.output_bias, Part::attention);
    if (config.qk_norm != QkNorm::none) {
      const bool per_head = config.qk_norm == QkNorm::per_head;
      q_norm_.emplace(norm, per_head ? config.head_dim : query_width(), weights, prefix + "q_norm");
      if (has_keys)
        k_norm_.emplace(norm, per_head ? config.head_dim : key_width(), weights, prefix + "k_norm");
    }
    if (weights.only_lists()) return;
    if (config.value_norm)
      v_norm_.emplace(Matrix<Scalar>::Ones(1, config.head_dim), norm.epsilon.value_or(kNormEpsilon<Scalar>));
    if (config.rope) rope_.emplace(config.head_dim, *config.rope);
  }

  [[nodiscard]] const AttentionConfig& config() const { return config_; }
  [[nodiscard]] AttentionOptions options() const { return {config_.window, config_.scale, config_.soft_cap}; }

  /// Ready for attention, in scratch. What is not wanted has no columns.
  Qkv<View<Scalar>> project(View<const Scalar> x, std::span<const Index> positions, QkvParts wanted,
                            Scratch& scratch) const {
    Workspace& workspace = scratch.workspace();
    const Index q_width = wanted == QkvParts::keys_and_values ? 0 : query_width();
    const Index k_width = wanted == QkvParts::queries ? 0 : key_width();
    View<Scalar> qkv = scratch.matrix<Scalar>(x.rows(), q_width + 2 * k_width);
    View<Scalar> qk = qkv.columns(0, q_width + k_width);  // side by side, so that one turn serves both
    View<Scalar> q = qkv.columns(0, q_width);
    View<Scalar> k = qkv.columns(q_width, k_width);
    View<Scalar> v = qkv.columns(qk.cols(), k_width);

    if (wanted == QkvParts::all) linear(x, {{q_, q}, {k_, k}, {v_, v}}, workspace);
    if (wanted == QkvParts::queries) linear(x, {{q_, q}}, workspace);
    if (wanted == QkvParts::keys_and_values) linear(x, {{k_, k}, {v_, v}}, workspace);
    if (q_norm_ && q_width > 0) q_norm_->apply_to_heads(q, workspace);
    if (k_norm_ && k_width > 0) k_norm_->apply_to_heads(k, workspace);
    if (v_norm_ && k_width > 0) v_norm_->apply_to_heads(v, v, workspace);
    if (config_.clip) clip(qkv, *config_.clip, qkv, workspace);
    if (rope_) rope_->apply(qk, positions, qk, workspace);
    return {q, k, v};
  }

  /// From attention's result, which it overwrites, to `out`.
  void output(View<const Scalar> x, View<Scalar> attended, const Target<Scalar>& out,
              Workspace& workspace) const {
    Scratch scratch(workspace);
    if (config_.gated) {
      View<Scalar> gate = scratch.matrix<Scalar>(x.rows(), query_width());
      linear(x, {{gate_, gate, Activation::sigmoid}}, workspace);
      multiply(attended, gate, attended, workspace);
    }
    o_.apply(attended, out, workspace);
  }

 private:
  [[nodiscard]] Index query_width() const { return config_.heads * config_.head_dim; }
  [[nodiscard]] Index key_width() const { return config_.kv_heads * config_.head_dim; }

  AttentionConfig config_;
  Linear<Scalar> q_, k_, v_, gate_, o_;
  std::optional<Norm<Scalar>> q_norm_, k_norm_;
  std::optional<RmsNorm<Scalar>> v_norm_;
  std::optional<Rope<Scalar>> rope_;
};

}  // namespace gyre
