#pragma once

#include <limits>
#include <string>
#include <string_view>

#include "gyre/core/finite.hpp"
#include "gyre/core/shared.hpp"
#include "gyre/kernels/detail/column_sums.hpp"
#include "gyre/kernels/recorder.hpp"

namespace gyre {

/// PyTorch's default: 2^-23, or 2^-52 for double.
template <class Scalar>
inline constexpr auto kNormEpsilon = static_cast<double>(std::numeric_limits<Wide<Scalar>>::epsilon());

namespace reference {

/// x is [rows, width]; gain is a row or a column.
template <class X, class Gain>
Matrix<typename X::Scalar> rms_norm(const X& x, const Gain& gain,
                                    double epsilon = kNormEpsilon<typename X::Scalar>) {
  using Scalar = typename X::Scalar;
  const Matrix<Scalar> scales = (x.array().square().rowwise().mean() + static_cast<Scalar>(epsilon)).rsqrt();
  return scales.col(0).asDiagonal() * x.matrix() *
         gain.matrix().template cast<Scalar>().reshaped().asDiagonal();
}

/// The gradient of x.
template <class X, class Gain, class Dy>
Matrix<typename X::Scalar> rms_norm_backward(const X& x, const Gain& gain, const Dy& dy,
                                             double epsilon = kNormEpsilon<typename X::Scalar>) {
  using Scalar = typename X::Scalar;
  const Matrix<Scalar> scales = (x.array().square().rowwise().mean() + static_cast<Scalar>(epsilon)).rsqrt();
  const Matrix<Scalar> normed = scales.col(0).asDiagonal() * x.matrix();
  const Matrix<Scalar> dnormed = dy.matrix() * gain.matrix().template cast<Scalar>().reshaped().asDiagonal();
  const Matrix<Scalar> along = normed.cwiseProduct(dnormed).rowwise().mean();
  return scales.col(0).asDiagonal() * (dnormed - along.col(0).asDiagonal() * normed);
}

/// The gradient of the gain, as a row.
template <class X, class Dy>
Matrix<typename X::Scalar> rms_norm_backward_gain(const X& x, const Dy& dy,
                                                  double epsilon = kNormEpsilon<typename X::Scalar>) {
  const auto ones = Matrix<typename X::Scalar>::Ones(1, x.cols());
  return reference::rms_norm(x, ones, epsilon).cwiseProduct(dy.matrix()).colwise().sum();
}

}  // namespace reference

template <Real Scalar>
class WeightReader;

inline void validate_norm(Index width, double epsilon) {
  require(width > 0, "the gain has 0 numbers");
  require(is_finite(epsilon) && epsilon >= 0, "the norm's epsilon is {}", epsilon);
}

namespace detail {

/// Normalises each stretch of a row that is as long as the gain.
template <class Scalar, Dense X, class Out>
void normalize(const X& x, std::span<const Scalar> gain, double epsilon, Out& out, Workspace& workspace) {
  const Index width = std::ssize(gain);
  const auto kernel = [&](View<Scalar> result, const View<const Scalar>& rows) {
    workspace.for_each(rows.rows(), 30 * rows.cols() / width + rows.cols() / 4, [&](Index row) {
      for (Index first = 0; first < rows.cols(); first += width) {
        if constexpr (Tuned<Scalar>) {
          dispatch(NormJob<Scalar>{rows.row_data(row) + first, gain.data(), width,
                                   static_cast<Scalar>(epsilon), result.row_data(row) + first});
        } else {
          result.block(row, first, 1, width) =
              reference::rms_norm(rows.block(row, first, 1, width), view_of(gain.data(), 1, width), epsilon);
        }
      }
    });
  };
  on_rows<Scalar, InPlace::yes>(workspace, out, kernel, x);
}

/// The backward pass of that or, if `centred`, of LayerNorm. `dgain` is added to, or is empty.
template <class Scalar>
void normalize_backward(const View<const Scalar>& x, std::span<const Scalar> gain, double epsilon,
                        bool centred, const View<Scalar>& gradient, std::span<Scalar> dgain,
                        Workspace& workspace) {
  const Index width = std::ssize(gain);
  require(width > 0 && x.cols() % width == 0, "x has {} columns, not whole heads of {}", x.cols(), width);
  require_shape(gradient, x.rows(), x.cols(), "the gradient");
  constexpr Index kBand = 32;  // rows that share a sum for the gain, whatever the threads
  Scratch scratch(workspace);
  const View<Scalar> sums = scratch.matrix<Scalar>(divide_up(x.rows(), kBand), width);
  workspace.for_each(sums.rows(), kBand * (50 + x.cols()), [&](Index band) {
    std::fill_n(sums.row_data(band), width, Scalar{0});
    for (Index row = band * kBand; row < (std::min)((band + 1) * kBand, x.rows()); ++row) {
      for (Index first = 0; first < x.cols(); first += width) {
        dispatch(NormBackwardJob<Scalar>{x.row_data(row) + first, gain.data(), width,
                                         static_cast<Scalar>(epsilon), centred,
                                         gradient.row_data(row) + first, sums.row_data(band)});
      }
    }
  });
  add_column_sums<Scalar>(sums, dgain, workspace);
}

}  // namespace detail

/// x / sqrt(mean(x^2) + epsilon) * gain, row by row. Immutable. A default one has no gain.
template <Real Scalar>
class RmsNorm {
 public:
  RmsNorm() = default;

  template <Dense Gain>
  explicit RmsNorm(const Gain& gain, double epsilon = kNormEpsilon<Scalar>)
      : gain_(detail::row_of<Scalar>(gain, "the gain")), epsilon_(epsilon) {
    validate_norm(width(), epsilon);
  }

  [[nodiscard]] Index width() const { return gain_ ? gain_->size() : 0; }

  /// The parameter that a WeightReader read its gain from; else empty.
  [[nodiscard]] std::string_view name() const { return name_ ? *name_ : std::string_view(); }

  /// x and out are [rows, width].
  template <Dense X, Writable Out>
  void apply(const X& x, Out&& out, Workspace& workspace) const {
    require_shape(x, x.rows(), width(), "x");
    apply_to_heads(x, out, workspace);
  }

  /// x and out are [rows, heads * width], and each head is normalised on its own.
  template <Dense X, Writable Out>
  void apply_to_heads(const X& x, Out&& out, Workspace& workspace) const {
    require(width() > 0 && x.cols() % width() == 0, "x has {} columns, not whole heads of {}", x.cols(),
            width());
    require_shape(out, x.rows(), x.cols(), "out");
    if constexpr (Tuned<Scalar>) {
      if (auto* recorder = workspace.recorder<Scalar>()) [[unlikely]] {
        return recorder->rms_norm(*this, detail::recorded<Scalar>(x, "RmsNorm"),
                                  detail::recorded_target<Scalar>(out, "RmsNorm"));
      }
    }
    detail::normalize<Scalar>(x, gain(), epsilon_, out, workspace);
  }

  /// Turns `gradient` from that of the result into that of x, and adds to `dgain` unless that is empty.
  void backward(View<const Scalar> x, View<Scalar> gradient, std::span<Scalar> dgain,
                Workspace& workspace) const
    requires Tuned<Scalar>
  {
    detail::normalize_backward(x, gain(), epsilon_, /*centred=*/false, gradient, dgain, workspace);
  }

 private:
  friend class WeightReader<Scalar>;

  [[nodiscard]] std::span<const Scalar> gain() const {
    return {gain_ ? gain_->data() : nullptr, to_size(width())};
  }

  detail::Shared<std::string> name_;
  detail::Shared<Matrix<Scalar>> gain_;  // [1, width]
  double epsilon_ = 0;
};

template <Dense X, Dense Gain>
Matrix<typename X::Scalar> rms_norm(const X& x, const Gain& gain,
                                    double epsilon = kNormEpsilon<typename X::Scalar>,
                                    ThreadPool* pool = nullptr) {
  using Scalar = Wide<typename X::Scalar>;
  Workspace workspace(pool);
  Scratch scratch(workspace);
  const std::span numbers = detail::numbers_of<Scalar>(gain, "the gain", scratch);
  validate_norm(gain.size(), epsilon);
  require_shape(x, x.rows(), gain.size(), "x");
  return detail::into_new_matrix(x, workspace, [&](const auto& rows, auto& out, Index /*first_row*/) {
    detail::normalize(rows, numbers, epsilon, out, workspace);
  });
}

}  // namespace gyre
