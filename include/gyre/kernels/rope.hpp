#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "gyre/kernels/operands.hpp"
#include "gyre/kernels/rope_config.hpp"

namespace gyre {

namespace reference {

template <class Scalar>
Matrix<Scalar> rope(Matrix<Scalar> x, Index head_dim, Index first_position = 0,
                    const RopeConfig& config = {}) {
  const bool halves = config.pairs == RopePairs::halves;
  for (Index row = 0; row < x.rows(); ++row) {
    for (Index pair = 0; pair < head_dim / 2; ++pair) {
      const Scalar angle = static_cast<Scalar>(first_position + row) *
                           static_cast<Scalar>(rope_frequency(config, head_dim, pair));
      auto a = x(row, Eigen::seq(halves ? pair : 2 * pair, x.cols() - 1, head_dim));
      auto b = x(row, Eigen::seq(halves ? pair + head_dim / 2 : 2 * pair + 1, x.cols() - 1, head_dim));
      const Matrix<Scalar> turned_a = a * std::cos(angle) - b * std::sin(angle);
      b = b * std::cos(angle) + a * std::sin(angle);
      a = turned_a;
    }
  }
  return x * static_cast<Scalar>(rope_magnitude(config));
}

}  // namespace reference

/// Rotary position embedding: turns each pair of a head's features by its frequency times the position.
template <class Scalar>
class Rope {
 public:
  explicit Rope(Index head_dim, const RopeConfig& config = {})
      : head_dim_(head_dim),
        halves_(config.pairs == RopePairs::halves),
        magnitude_(static_cast<Scalar>(rope_magnitude(config))) {
    validate(config, head_dim);
    frequencies_.resize(to_size(halves_ ? head_dim / 2 : head_dim));
    Scalar* next = frequencies_.data();
    // A running product is several times faster than a power for each pair, and its error vanishes in a
    // float.
    const double ratio = std::pow(config.base, -2 / static_cast<double>(head_dim));
    double plain = 1;
    for (Index pair = 0; pair < head_dim / 2; ++pair, plain *= ratio) {
      const bool suffices = pair < 2 || std::is_same_v<Scalar, float>;
      const auto frequency =
          static_cast<Scalar>(suffices ? detail::scale_frequency(config, head_dim, pair, plain)
                                       : rope_frequency(config, head_dim, pair));
      if (!halves_) *next++ = -frequency;
      *next++ = frequency;
    }
  }

  /// x and out are [rows, heads * head_dim]; the rows are at consecutive positions.
  template <Dense X, class Out>
  void apply(const X& x, Index first_position, Out&& out, Workspace& workspace) const {
    require_in_range(first_position, 0, kMaxPositions - x.rows(), "the first position");
    apply_at(x, [=](Index row) { return first_position + row; }, out, workspace);
  }

  /// The same with a position for each row.
  template <Dense X, class Out>
  void apply(const X& x, std::span<const Index> positions, Out&& out, Workspace& workspace) const {
    require(std::ssize(positions) == x.rows(), "there are {} positions for {} rows", positions.size(),
            x.rows());
    for (const Index position : positions) require_in_range(position, 0, kMaxPositions - 1, "a position");
    apply_at(x, [=](Index row) { return positions[to_size(row)]; }, out, workspace);
  }

  /// One token's heads. `out` is x, or lies apart from it.
  void apply_row(const Scalar* x, Index heads, Index position, Scalar* out) const {
    detail::dispatch(detail::RopeJob<Scalar>{x, heads, head_dim_, halves_, frequencies_.data(),
                                             static_cast<Scalar>(position), magnitude_, out});
  }

 private:
  template <Dense X, class Position, class Out>
  void apply_at(const X& x, const Position& position_of, Out& out, Workspace& workspace) const {
    require(x.cols() % head_dim_ == 0, "x has {} columns, not whole heads of {}", x.cols(), head_dim_);
    detail::require_shape(out, x.rows(), x.cols(), "out");
    const auto kernel = [&](const View<Scalar>& result, const View<const Scalar>& rows) {
      workspace.for_each(rows.rows(), 100 + rows.cols() / 4, [&](Index row) {
        apply_row(rows.row_data(row), rows.cols() / head_dim_, position_of(row), result.row_data(row));
      });
    };
    detail::on_rows<Scalar, detail::InPlace::yes>(workspace, out, kernel, x);
  }

  Index head_dim_;
  bool halves_;
  Scalar magnitude_;
  std::vector<Scalar> frequencies_;  // as RopeJob takes them
};

template <Dense X>
Matrix<typename X::Scalar> rope(const X& x, Index head_dim, Index first_position = 0,
                                const RopeConfig& config = {}, ThreadPool* pool = nullptr) {
  require(head_dim <= x.cols(), "x has {} columns, not whole heads of {}", x.cols(), head_dim);
  const Rope<Wide<typename X::Scalar>> turn(head_dim, config);
  Workspace workspace(pool);
  return detail::into_new_matrix(x, workspace, [&](const auto& rows, auto& out, Index first_row) {
    turn.apply(rows, first_position + first_row, out, workspace);
  });
}

}  // namespace gyre
