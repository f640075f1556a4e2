#pragma once

#include <limits>
#include <vector>

#include "gyre/core/finite.hpp"
#include "gyre/kernels/operands.hpp"

namespace gyre {

/// PyTorch's default: 2^-23, or 2^-52 for double.
template <class Scalar>
inline constexpr double kNormEpsilon = std::numeric_limits<Wide<Scalar>>::epsilon();

namespace reference {

/// gain is [1, width].
template <class Scalar>
Matrix<Scalar> rms_norm(const Matrix<Scalar>& x, const Matrix<Scalar>& gain,
                        double epsilon = kNormEpsilon<Scalar>) {
  const Matrix<Scalar> scales = (x.array().square().rowwise().mean() + static_cast<Scalar>(epsilon)).rsqrt();
  return scales.col(0).asDiagonal() * x * gain.row(0).asDiagonal();
}

}  // namespace reference

/// x / sqrt(mean(x^2) + epsilon) * gain, row by row.
template <class Scalar>
class RmsNorm {
 public:
  template <Dense Gain>
  explicit RmsNorm(const Gain& gain, double epsilon = kNormEpsilon<Scalar>)
      : gain_(detail::vector_of<Scalar>(gain, "the gain")), epsilon_(static_cast<Scalar>(epsilon)) {
    require(width() > 0, "the gain has 0 numbers");
    require(is_finite(epsilon) && epsilon >= 0, "the norm's epsilon is ", epsilon);
  }

  [[nodiscard]] Index width() const { return std::ssize(gain_); }

  /// x and out are [rows, width].
  template <Dense X, class Out>
  void apply(const X& x, Out&& out, Workspace& workspace) const {
    detail::require_shape(x, x.rows(), width(), "x");
    detail::require_shape(out, x.rows(), width(), "out");
    const auto kernel = [&](View<Scalar> result, View<const Scalar> rows) {
      workspace.for_each(rows.rows(), 30 + width() / 4,
                         [&](Index row) { apply_row(rows.row_data(row), result.row_data(row)); });
    };
    detail::on_rows<Scalar, detail::InPlace::yes>(workspace, out, kernel, x);
  }

  /// One row of `width` numbers. `out` is x, or lies apart from it.
  void apply_row(const Scalar* x, Scalar* out) const {
    detail::dispatch(detail::NormJob<Scalar>{x, gain_.data(), width(), epsilon_, out});
  }

 private:
  std::vector<Scalar> gain_;
  Scalar epsilon_;
};

template <Dense X, Dense Gain>
Matrix<typename X::Scalar> rms_norm(const X& x, const Gain& gain,
                                    double epsilon = kNormEpsilon<typename X::Scalar>,
                                    ThreadPool* pool = nullptr) {
  const RmsNorm<Wide<typename X::Scalar>> norm(gain, epsilon);
  return detail::into_new_matrix(
      x, pool, [&](const auto& rows, auto& out, Workspace& workspace) { norm.apply(rows, out, workspace); });
}

}  // namespace gyre
