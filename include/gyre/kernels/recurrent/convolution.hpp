#pragma once

#include <algorithm>
#include <array>

#include "gyre/core/shared.hpp"
#include "gyre/kernels/elementwise.hpp"
#include "gyre/kernels/recurrent/recurrent_cache.hpp"

// A causal convolution along time, each channel on its own. x is [rows, channels] and the weight
// [channels, taps], whose last tap meets the row itself. Rows before the first count as zeros.

namespace gyre {

inline constexpr Index kMaxTaps = 64;

namespace reference {

template <class X, class W>
Matrix<typename X::Scalar> causal_convolution(const X& x, const W& weight) {
  using Scalar = typename X::Scalar;
  Matrix<Scalar> out = Matrix<Scalar>::Zero(x.rows(), x.cols());
  for (Index delay = 0; delay < (std::min)(weight.cols(), x.rows()); ++delay) {
    const auto tap = weight.matrix().col(weight.cols() - 1 - delay).template cast<Scalar>();
    out.bottomRows(x.rows() - delay) += x.matrix().topRows(x.rows() - delay) * tap.asDiagonal();
  }
  return out;
}

}  // namespace reference

/// activation(convolution(x) + bias). Immutable. A default one has no weights.
template <Real Scalar>
class CausalConvolution {
 public:
  /// Its state is the last taps - 1 rows of x.
  using Cache = RecurrentCache<Scalar>;

  CausalConvolution() = default;

  template <Dense W, Dense Bias>
  CausalConvolution(const W& weight, const Bias& bias)
      : weights_(weight.matrix().transpose().template cast<Scalar>()),
        bias_(detail::row_of<Scalar>(bias, "the bias")) {
    require_in_range(weight.rows(), 1, kMaxWidth, "the number of channels");
    require_in_range(weight.cols(), 1, kMaxTaps, "the number of taps");
    require(bias.size() == channels(), "the bias has {} numbers for {} channels", bias.size(), channels());
  }

  template <Dense W>
  explicit CausalConvolution(const W& weight)
      : CausalConvolution(weight, Matrix<Scalar>::Zero(1, weight.rows())) {}

  [[nodiscard]] Index channels() const { return weights().cols(); }
  [[nodiscard]] Index taps() const { return weights().rows(); }

  [[nodiscard]] Cache make_cache(const CacheOptions& options = {}) const {
    return {taps() - 1, channels(), channels(), options};
  }

  /// x and out are [rows, channels], and the rows continue the runs' caches.
  template <Dense X, Writable Out>
  void apply(const X& x, Runs<Cache> runs, Out&& out, Workspace& workspace,
             Activation activation = Activation::identity) const {
    require_shape(x, x.rows(), channels(), "x");
    require_shape(out, x.rows(), channels(), "out");
    validate(runs, x.rows());
    for (const Run<Cache>& run : runs) run.cache->require_shapes(taps() - 1, channels(), channels());
    const auto step = [&](View<Scalar> earlier, View<const Scalar> rows, View<Scalar> result) {
      convolve(earlier, rows, activation, result, workspace);
      for (Index row = 0; row < earlier.rows(); ++row)
        std::copy_n(input(earlier, rows, row + rows.rows()), channels(), earlier.row_data(row));
    };
    const auto kernel = [&](const View<Scalar>& result, const View<const Scalar>& rows) {
      advance_caches(runs, rows, result, workspace, step);
    };
    detail::on_rows<Scalar>(workspace, out, kernel, x);
  }

 private:
  [[nodiscard]] const Matrix<Scalar>& weights() const {
    require(bool{weights_}, "this CausalConvolution has no weights");
    return *weights_;
  }

  /// A row of `earlier` and x, one above the other.
  static const Scalar* input(const View<const Scalar>& earlier, const View<const Scalar>& x, Index row) {
    return row < earlier.rows() ? earlier.row_data(row) : x.row_data(row - earlier.rows());
  }

  void convolve(const View<const Scalar>& earlier, const View<const Scalar>& x, Activation activation,
                View<Scalar> out, const Workspace& workspace) const {
    if constexpr (Tuned<Scalar>) {
      workspace.for_each(x.rows(), channels(), [&](Index row) {
        std::array<const Scalar*, kMaxTaps> inputs{};
        for (Index tap = 0; tap < taps(); ++tap) inputs[to_size(tap)] = input(earlier, x, row + tap);
        Scalar* result = out.row_data(row);
        detail::dispatch(detail::ConvolveJob<Scalar>{inputs.data(), weights_->data(), bias_->data(), taps(),
                                                     channels(), result});
        if (activation != Activation::identity)
          detail::dispatch(detail::ActivateJob<Scalar>{result, channels(), activation, result});
      });
    } else {
      Matrix<Scalar> all(earlier.rows() + x.rows(), channels());
      all << earlier, x;
      const Matrix<Scalar> sums = reference::causal_convolution(all, weights_->transpose());
      out = reference::activate(sums.bottomRows(x.rows()).rowwise() + bias_->row(0), activation);
    }
  }

  detail::Shared<Matrix<Scalar>> weights_;  // [taps, channels]
  detail::Shared<Matrix<Scalar>> bias_;     // [1, channels]
};

/// A whole sequence at once.
template <Dense X, Dense W>
Matrix<typename X::Scalar> causal_convolution(const X& x, const W& weight, ThreadPool* pool = nullptr) {
  const CausalConvolution<Wide<typename X::Scalar>> convolution(weight);
  auto cache = convolution.make_cache();
  Matrix<typename X::Scalar> out(x.rows(), x.cols());
  Workspace workspace(pool);
  convolution.apply(x, std::array{Run{&cache, x.rows()}}, out, workspace);
  return out;
}

}  // namespace gyre
