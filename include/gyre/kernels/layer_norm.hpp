#pragma once

#include "gyre/kernels/rms_norm.hpp"

namespace gyre {

/// PyTorch's default.
inline constexpr double kLayerNormEpsilon = 1e-5;

namespace reference {

/// x is [rows, width]; gain and bias are rows or columns.
template <class X, class Gain, class Bias>
Matrix<typename X::Scalar> layer_norm(const X& x, const Gain& gain, const Bias& bias,
                                      double epsilon = kLayerNormEpsilon) {
  using Scalar = typename X::Scalar;
  const Matrix<Scalar> centred = x.matrix().colwise() - x.matrix().rowwise().mean();
  return reference::rms_norm(centred, gain, epsilon).rowwise() +
         bias.matrix().template cast<Scalar>().reshaped().transpose();
}

/// The gradient of x. That of the gain is RMSNorm's for the centred x, and that of the bias is dy's column
/// sums.
template <class X, class Gain, class Dy>
Matrix<typename X::Scalar> layer_norm_backward(const X& x, const Gain& gain, const Dy& dy,
                                               double epsilon = kLayerNormEpsilon) {
  using Scalar = typename X::Scalar;
  const Matrix<Scalar> centred = x.matrix().colwise() - x.matrix().rowwise().mean();
  const Matrix<Scalar> dcentred = reference::rms_norm_backward(centred, gain, dy, epsilon);
  return dcentred.colwise() - dcentred.rowwise().mean();
}

}  // namespace reference

/// (x - mean(x)) / sqrt(variance(x) + epsilon) * gain + bias, row by row. Immutable. A default one has no
/// gain.
template <Real Scalar>
class LayerNorm {
 public:
  LayerNorm() = default;

  template <Dense Gain, Dense Bias>
  LayerNorm(const Gain& gain, const Bias& bias, double epsilon = kLayerNormEpsilon)
      : gain_(detail::row_of<Scalar>(gain, "the gain")),
        bias_(detail::row_of<Scalar>(bias, "the bias")),
        epsilon_(epsilon) {
    validate_norm(width(), epsilon);
    require(bias.size() == width(), "the bias has {} numbers, and the gain {}", bias.size(), width());
  }

  [[nodiscard]] Index width() const { return gain_ ? gain_->size() : 0; }

  /// What a WeightReader read it as, without ".weight" or ".bias"; else empty.
  [[nodiscard]] std::string_view name() const { return name_ ? *name_ : std::string_view(); }

  /// x and out are [rows, width].
  template <Dense X, Writable Out>
  void apply(const X& x, Out&& out, Workspace& workspace) const {
    require(width() > 0, "this LayerNorm has no gain");
    require_shape(x, x.rows(), width(), "x");
    require_shape(out, x.rows(), width(), "out");
    if constexpr (Tuned<Scalar>) {
      if (auto* recorder = workspace.recorder<Scalar>()) [[unlikely]] {
        return recorder->layer_norm(*this, detail::recorded<Scalar>(x, "LayerNorm"),
                                    detail::recorded_target<Scalar>(out, "LayerNorm"));
      }
      const auto kernel = [&](const View<Scalar>& result, const View<const Scalar>& rows) {
        workspace.for_each(rows.rows(), 60 + width() / 3, [&](Index row) {
          detail::dispatch(detail::LayerNormJob<Scalar>{rows.row_data(row), gain_->data(), bias_->data(),
                                                        width(), static_cast<Scalar>(epsilon_),
                                                        result.row_data(row)});
        });
      };
      detail::on_rows<Scalar, detail::InPlace::yes>(workspace, out, kernel, x);
    } else {
      detail::deliver(reference::layer_norm(x.template cast<Scalar>(), *gain_, *bias_, epsilon_), out);
    }
  }

  /// Turns `gradient` from that of the result into that of x, and adds to `dgain` and `dbias` unless they are
  /// empty.
  void backward(View<const Scalar> x, View<Scalar> gradient, std::span<Scalar> dgain, std::span<Scalar> dbias,
                Workspace& workspace) const
    requires Tuned<Scalar>
  {
    require(width() > 0, "this LayerNorm has no gain");
    require_shape(x, x.rows(), width(), "x");
    detail::add_column_sums<Scalar>(gradient, dbias, workspace);
    detail::normalize_backward<Scalar>(x, {gain_->data(), to_size(width())}, epsilon_, /*centred=*/true,
                                       gradient, dgain, workspace);
  }

 private:
  friend class WeightReader<Scalar>;

  detail::Shared<std::string> name_;
  detail::Shared<Matrix<Scalar>> gain_, bias_;  // [1, width]
  double epsilon_ = 0;
};

template <Dense X, Dense Gain, Dense Bias>
Matrix<typename X::Scalar> layer_norm(const X& x, const Gain& gain, const Bias& bias,
                                      double epsilon = kLayerNormEpsilon, ThreadPool* pool = nullptr) {
  const LayerNorm<Wide<typename X::Scalar>> norm(gain, bias, epsilon);
  Workspace workspace(pool);
  return detail::into_new_matrix(x, workspace, [&](const auto& rows, auto& out, Index /*first_row*/) {
    norm.apply(rows, out, workspace);
  });
}

}  // namespace gyre
