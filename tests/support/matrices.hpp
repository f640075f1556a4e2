#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <type_traits>

#include "gyre/core/matrix.hpp"

namespace gyre::test {

/// A few dozen roundings: what `distance` may be after one kernel. In double, the fixtures' digits set it.
template <class Scalar>
inline constexpr double kTolerance = sizeof(Scalar) >= sizeof(double) ? 1e-12 : 5e-6;

/// Seeded test data, the same with any standard library.
class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}

  Index below(Index bound) { return static_cast<Index>(engine_()) % bound; }

  /// Uniform in [-bound, bound).
  template <class Scalar>
  Matrix<Scalar> matrix(Index rows, Index cols, double bound = 1) {
    Matrix<Scalar> result(rows, cols);
    std::generate_n(result.data(), result.size(), [&] {
      return static_cast<Scalar>((static_cast<double>(engine_()) / 0x1p31 - 1) * bound);
    });
    return result;
  }

 private:
  std::mt19937 engine_;
};

/// The largest difference, as a share of the largest expected magnitude or of 1, whichever is more.
/// Infinite if the shapes differ or a number is NaN.
template <class Actual, class Expected>
double distance(const Actual& actual, const Expected& expected) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (actual.rows() != expected.rows() || actual.cols() != expected.cols()) return kInfinity;
  double difference = 0;
  double magnitude = 1;
  for (Index row = 0; row < actual.rows(); ++row) {
    for (Index col = 0; col < actual.cols(); ++col) {
      const auto wanted = static_cast<double>(expected(row, col));
      const double error = std::abs(static_cast<double>(actual(row, col)) - wanted);
      if (std::isnan(error)) return kInfinity;
      difference = (std::max)(difference, error);
      magnitude = (std::max)(magnitude, std::abs(wanted));
    }
  }
  return difference / magnitude;
}

/// Whether two matrices of contiguous rows have one shape and the same bytes.
template <class Left, class Right>
bool same_bits(const Left& left, const Right& right) {
  static_assert(std::is_same_v<typename Left::Scalar, typename Right::Scalar>);
  static_assert(ContiguousRows<Left> && ContiguousRows<Right>);
  if (left.rows() != right.rows() || left.cols() != right.cols()) return false;
  for (Index row = 0; row < left.rows() && left.cols() > 0; ++row) {
    if (std::memcmp(left.data() + row * left.outerStride(), right.data() + row * right.outerStride(),
                    to_size(left.cols()) * sizeof(typename Left::Scalar)) != 0) {
      return false;
    }
  }
  return true;
}

}  // namespace gyre::test
