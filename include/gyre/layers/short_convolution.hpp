#pragma once

#include <string>

#include "gyre/kernels/projections.hpp"
#include "gyre/kernels/weights/weight_reader.hpp"

namespace gyre {

template <Real Scalar>
class ShortConvolution;

/// The settings of a ShortConvolution layer.
struct ShortConvolutionConfig {
  template <Real Scalar>
  using Layer = ShortConvolution<Scalar>;

  Index taps = 3;  // a token sees this many, itself included
  bool bias = false;
  bool operator==(const ShortConvolutionConfig&) const = default;
};

inline void validate(const ShortConvolutionConfig& config) {
  require_in_range(config.taps, 1, kMaxTaps, "the number of taps");
}

/// LFM2's mixer: out(output_gate x * convolution(input_gate x * in x)). Immutable.
template <Real Scalar>
class ShortConvolution {
 public:
  using Cache = RecurrentCache<Scalar>;

  /// Reads `prefix` + input_gate, output_gate, in, convolution and out.
  ShortConvolution(const ShortConvolutionConfig& config, Index d_model, WeightReader<Scalar>& weights,
                   const std::string& prefix = "") {
    validate(config);
    const auto read = [&](const char* name) {
      return weights.linear_after_norm(prefix + name, d_model, d_model, config.bias, Part::convolution);
    };
    input_gate_ = read("input_gate");
    in_ = read("in");
    output_gate_ = read("output_gate");
    convolution_ =
        weights.convolution(prefix + "convolution", d_model, config.taps, config.bias, Part::convolution);
    out_ = weights.linear(prefix + "out", d_model, d_model, config.bias, Part::convolution);
  }

  [[nodiscard]] Cache make_cache(const CacheOptions& options = {}) const {
    return convolution_.make_cache(options);
  }

  /// x and out are [rows, d_model], and may be the same. The rows continue the runs' caches.
  void apply(View<const Scalar> x, Runs<Cache> runs, const Target<Scalar>& out, Workspace& workspace) const {
    Scratch scratch(workspace);
    View<Scalar> gated = scratch.matrix<Scalar>(x.rows(), x.cols());
    View<Scalar> gate = scratch.matrix<Scalar>(x.rows(), x.cols());
    View<Scalar> mixed = scratch.matrix<Scalar>(x.rows(), x.cols());
    linear(x, {{in_, gated, Activation::identity, &input_gate_}, {output_gate_, gate}}, workspace);
    convolution_.apply(gated, runs, mixed, workspace);
    multiply(mixed, gate, mixed, workspace);
    out_.apply(mixed, out, workspace);
  }

 private:
  Linear<Scalar> input_gate_, in_, output_gate_, out_;
  CausalConvolution<Scalar> convolution_;
};

}  // namespace gyre
