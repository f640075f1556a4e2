#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <string>

#include "gyre/kernels/projections.hpp"
#include "gyre/kernels/recurrent/delta_rule.hpp"
#include "gyre/kernels/weights/weight_reader.hpp"
#include "gyre/layers/norm_config.hpp"

namespace gyre {

template <Real Scalar>
class DeltaNet;

/// The settings of a DeltaNet layer.
struct DeltaNetConfig {
  template <Real Scalar>
  using Layer = DeltaNet<Scalar>;

  DeltaRuleShape heads = {};
  Index taps = 4;                            // of the convolution
  Activation activation = Activation::silu;  // after it
  bool operator==(const DeltaNetConfig&) const = default;
};

inline void validate(const DeltaNetConfig& config) {
  validate(config.heads);
  require_in_range(config.taps, 1, kMaxTaps, "the number of taps");
}

/// Gated DeltaNet, Qwen3.5's linear attention: q, k and v go through a convolution and the gated delta rule,
/// whose result is normalised and gated. Immutable.
template <Real Scalar>
class DeltaNet {
 public:
  /// Its two parts hold the same positions.
  struct Cache {
    RecurrentCache<Scalar> convolution, rule;

    [[nodiscard]] Index length() const { return (std::max)(convolution.length(), rule.length()); }
    [[nodiscard]] Index capacity() const { return (std::min)(convolution.capacity(), rule.capacity()); }
    void reserve(Index positions) {
      convolution.reserve(positions);
      rule.reserve(positions);
    }
    void truncate(Index positions) {
      do {  // after an error they may differ, and either may go further back
        convolution.truncate((std::min)({positions, convolution.length(), rule.length()}));
        rule.truncate(convolution.length());
      } while (rule.length() < convolution.length());
    }
  };

  /// Reads `prefix` + qkv, gate, beta, step, step_bias, log_rate, convolution, norm and out.
  DeltaNet(const DeltaNetConfig& config, Index d_model, WeightReader<Scalar>& weights,
           const std::string& prefix = "", const NormConfig& norm = {})
      : config_(config), rule_(config.heads) {
    validate(config);
    const DeltaRuleShape& heads = config.heads;
    const auto read = [&](const char* name, Index outputs, Precision precision) {
      return weights.linear_after_norm(prefix + name, outputs, d_model, /*bias=*/false, Part::recurrence,
                                       precision);
    };
    qkv_ = read("qkv", 2 * heads.key_width() + heads.value_width(), Precision::as_asked);
    gate_ = read("gate", heads.value_width(), Precision::as_asked);
    beta_ = read("beta", heads.value_heads, Precision::stored);
    step_ = read("step", heads.value_heads, Precision::stored);
    step_bias_ = weights.vector(prefix + "step_bias", heads.value_heads, Part::recurrence);
    log_rate_ = weights.vector(prefix + "log_rate", heads.value_heads, Part::recurrence);
    convolution_ = weights.convolution(prefix + "convolution", qkv_.outputs(), config.taps, /*bias=*/false,
                                       Part::recurrence);
    norm_ = weights.norm(prefix + "norm", heads.value_dim, norm.epsilon.value_or(kNormEpsilon<Scalar>));
    out_ = weights.linear(prefix + "out", d_model, heads.value_width(), /*bias=*/false, Part::recurrence);
    if (weights.only_lists()) return;
    q_norm_ = to_length(1 / std::sqrt(static_cast<double>(heads.key_dim)));
    k_norm_ = to_length(1);
  }

  [[nodiscard]] Cache make_cache(const CacheOptions& options = {}) const {
    return {convolution_.make_cache(options), rule_.make_cache(options)};
  }

  /// x and out are [rows, d_model], and may be the same. The rows continue the runs' caches.
  void apply(View<const Scalar> x, Runs<Cache> runs, const Target<Scalar>& out, Workspace& workspace) const {
    validate(runs, x.rows());
    const DeltaRuleShape& heads = config_.heads;
    Scratch scratch(workspace);
    const auto rows_of = [&](Index width) { return scratch.matrix<Scalar>(x.rows(), width); };
    View<Scalar> projected = rows_of(qkv_.outputs());
    View<Scalar> qkv = rows_of(qkv_.outputs());
    View<Scalar> gate = rows_of(heads.value_width());
    View<Scalar> beta = rows_of(heads.value_heads);
    View<Scalar> decay = rows_of(heads.value_heads);
    View<Scalar> q = qkv.columns(0, heads.key_width());
    View<Scalar> k = qkv.columns(heads.key_width(), heads.key_width());
    View<Scalar> v = qkv.columns(2 * heads.key_width(), heads.value_width());

    linear(x,
           {{qkv_, projected},
            {gate_, gate, Activation::silu},
            {beta_, beta, Activation::sigmoid},
            {step_, decay}},
           workspace);
    steps_to_decays(decay);
    convolution_.apply(projected, parts(runs, &Cache::convolution, scratch), qkv, workspace,
                       config_.activation);
    q_norm_.apply_to_heads(q, q, workspace);
    k_norm_.apply_to_heads(k, k, workspace);
    rule_.apply(q, k, v, decay, beta, parts(runs, &Cache::rule, scratch), v, workspace);
    norm_.apply_to_heads(v, v, workspace);
    multiply(v, gate, v, workspace);
    out_.apply(v, out, workspace);
  }

 private:
  /// length * x / sqrt(sum(x^2) + 1e-6), for each key head.
  [[nodiscard]] RmsNorm<Scalar> to_length(double length) const {
    const auto width = static_cast<double>(config_.heads.key_dim);
    const auto gain = static_cast<Scalar>(length / std::sqrt(width));
    return RmsNorm<Scalar>(Matrix<Scalar>::Constant(1, config_.heads.key_dim, gain), 1e-6 / width);
  }

  /// decay = exp(-exp(log_rate) * softplus(step + step_bias))
  void steps_to_decays(View<Scalar> steps) const {
    using std::exp, std::log1p;
    for (Index row = 0; row < steps.rows(); ++row) {
      for (Index head = 0; head < steps.cols(); ++head) {
        const Scalar step = steps(row, head) + step_bias_(head);
        const Scalar softplus = step > Scalar{20} ? step : Scalar(log1p(exp(step)));
        steps(row, head) = exp(-exp(log_rate_(head)) * softplus);
      }
    }
  }

  static Runs<RecurrentCache<Scalar>> parts(Runs<Cache> runs, RecurrentCache<Scalar> Cache::* part,
                                            Scratch& scratch) {
    const std::span own = scratch.array<Run<RecurrentCache<Scalar>>>(std::ssize(runs));
    for (std::size_t i = 0; i < runs.size(); ++i) own[i] = {&(runs[i].cache->*part), runs[i].rows};
    return own;
  }

  DeltaNetConfig config_;
  GatedDeltaRule<Scalar> rule_;
  Linear<Scalar> qkv_, gate_, beta_, step_, out_;
  Matrix<Scalar> step_bias_, log_rate_;  // [1, value_heads]
  CausalConvolution<Scalar> convolution_;
  RmsNorm<Scalar> q_norm_, k_norm_, norm_;
};

}  // namespace gyre
