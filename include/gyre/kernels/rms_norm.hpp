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

namespace detail {

inline void validate_norm(Index width, double epsilon) {
  require(width > 0, "the gain has 0 numbers");
  require(is_finite(epsilon) && epsilon >= 0, "the norm's epsilon is {}", epsilon);
}

template <class Scalar, Dense X, class Out>
void normalize(const X& x, const Scalar* gain, Scalar epsilon, Out& out, Workspace& workspace) {
  const Index width = x.cols();
  const auto kernel = [&](const View<Scalar>& result, const View<const Scalar>& rows) {
    workspace.for_each(rows.rows(), 30 + width / 4, [&](Index row) {
      dispatch(NormJob<Scalar>{rows.row_data(row), gain, width, epsilon, result.row_data(row)});
    });
  };
  on_rows<Scalar, InPlace::yes>(workspace, out, kernel, x);
}

}  // namespace detail

/// x / sqrt(mean(x^2) + epsilon) * gain, row by row.
template <class Scalar>
class RmsNorm {
 public:
  template <Dense Gain>
  explicit RmsNorm(const Gain& gain, double epsilon = kNormEpsilon<Scalar>)
      : gain_(detail::vector_of<Scalar>(gain, "the gain")), epsilon_(static_cast<Scalar>(epsilon)) {
    detail::validate_norm(width(), epsilon);
  }

  [[nodiscard]] Index width() const { return std::ssize(gain_); }

  /// x and out are [rows, width].
  template <Dense X, class Out>
  void apply(const X& x, Out&& out, Workspace& workspace) const {
    detail::require_shape(x, x.rows(), width(), "x");
    detail::require_shape(out, x.rows(), width(), "out");
    detail::normalize(x, gain_.data(), epsilon_, out, workspace);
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
  using Scalar = Wide<typename X::Scalar>;
  Workspace workspace(pool);
  detail::Scratch scratch(workspace);
  const std::span numbers = detail::numbers_of<Scalar>(gain, "the gain", scratch);
  detail::validate_norm(gain.size(), epsilon);
  detail::require_shape(x, x.rows(), gain.size(), "x");
  return detail::into_new_matrix(x, workspace, [&](const auto& rows, auto& out, Index /*first_row*/) {
    detail::normalize(rows, numbers.data(), static_cast<Scalar>(epsilon), out, workspace);
  });
}

}  // namespace gyre
