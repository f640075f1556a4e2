#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "gyre/core/shared.hpp"
#include "gyre/kernels/recorder.hpp"
#include "gyre/kernels/rope_config.hpp"

namespace gyre {

namespace reference {

/// `input` is [rows, heads * head_dim], at consecutive positions.
template <class X>
Matrix<typename X::Scalar> rope(const X& input, Index head_dim, Index first_position = 0,
                                const RopeConfig& config = {}) {
  using Scalar = typename X::Scalar;
  using std::cos, std::sin;
  Matrix<Scalar> x = input.matrix();
  const bool halves = config.pairs == RopePairs::halves;
  const Index pairs = config.width.value_or(head_dim) / 2;
  const auto magnitude = static_cast<Scalar>(rope_magnitude(config));
  for (Index row = 0; row < x.rows(); ++row) {
    for (Index pair = 0; pair < pairs; ++pair) {
      const Scalar angle = static_cast<Scalar>(first_position + row) *
                           static_cast<Scalar>(rope_frequency(config, head_dim, pair));
      auto a = x(row, Eigen::seq(halves ? pair : 2 * pair, x.cols() - 1, head_dim));
      auto b = x(row, Eigen::seq(halves ? pair + pairs : 2 * pair + 1, x.cols() - 1, head_dim));
      const Matrix<Scalar> turned_a = a * cos(angle) - b * sin(angle);
      b = (b * cos(angle) + a * sin(angle)) * magnitude;
      a = turned_a * magnitude;
    }
  }
  return x;
}

/// A rotation's transpose turns the other way, as the negative of its position does.
template <class Dy>
Matrix<typename Dy::Scalar> rope_backward(const Dy& dy, Index head_dim, Index first_position = 0,
                                          const RopeConfig& config = {}) {
  Matrix<typename Dy::Scalar> dx(dy.rows(), dy.cols());
  for (Index row = 0; row < dy.rows(); ++row)
    dx.row(row) = reference::rope(dy.row(row), head_dim, -(first_position + row), config);
  return dx;
}

}  // namespace reference

/// Rotary position embedding: turns each pair of a head's features by its frequency times the position.
/// Immutable.
template <Real Scalar>
class Rope {
 public:
  explicit Rope(Index head_dim, const RopeConfig& config = {}) : head_dim_(head_dim), config_(config) {
    validate(config, head_dim);
    if constexpr (Tuned<Scalar>) frequencies_ = detail::Shared(frequencies());
  }

  /// x and out are [rows, heads * head_dim]; the rows are at consecutive positions.
  template <Dense X, Writable Out>
  void apply(const X& x, Index first_position, Out&& out, Workspace& workspace) const {
    require_in_range(first_position, 0, kMaxPositions - x.rows(), "the first position");
    require_served(first_position + x.rows() - 1);
    apply_at(x, [=](Index row) { return first_position + row; }, out, workspace);
  }

  /// The same with a position for each row.
  template <Dense X, Writable Out>
  void apply(const X& x, std::span<const Index> positions, Out&& out, Workspace& workspace) const {
    check(positions, x.rows());
    apply_at(x, [=](Index row) { return positions[to_size(row)]; }, out, workspace);
  }

  /// Turns `gradient` from that of the result into that of x.
  template <Writable Gradient>
  void backward(std::span<const Index> positions, Gradient&& gradient, Workspace& workspace) const {
    check(positions, gradient.rows());
    apply_at(gradient, [=](Index row) { return -positions[to_size(row)]; }, gradient, workspace);
  }

 private:
  [[nodiscard]] Index width() const { return config_.width.value_or(head_dim_); }

  void require_served(Index position) const {
    require(
        position < rope_positions(config_),
        "the short factors of long RoPE end at {} positions; ask for a longer context as the model is loaded",
        rope_positions(config_));
  }

  void check(std::span<const Index> positions, Index rows) const {
    require(std::ssize(positions) == rows, "there are {} positions for {} rows", positions.size(), rows);
    for (const Index position : positions) {
      require_in_range(position, 0, kMaxPositions - 1, "a position");
      require_served(position);
    }
  }

  /// As RopeJob takes them.
  [[nodiscard]] std::vector<Scalar> frequencies() const
    requires Tuned<Scalar>
  {
    std::vector<Scalar> all;
    all.reserve(to_size(head_dim_));
    // A running product is several times faster than a power for each pair, and its error vanishes in a
    // float.
    const double ratio = std::pow(config_.base, -2 / static_cast<double>(width()));
    double plain = 1;
    for (Index pair = 0; pair < width() / 2; ++pair, plain *= ratio) {
      const auto frequency = static_cast<Scalar>(
          std::is_same_v<Scalar, float> ? detail::scale_frequency(config_, head_dim_, pair, plain)
                                        : rope_frequency(config_, head_dim_, pair));
      if (config_.pairs == RopePairs::neighbours) all.push_back(-frequency);
      all.push_back(frequency);
    }
    return all;
  }

  template <Dense X, class Position, class Out>
  void apply_at(const X& x, const Position& position_of, Out& out, Workspace& workspace) const {
    require(x.cols() % head_dim_ == 0, "x has {} columns, not whole heads of {}", x.cols(), head_dim_);
    require_shape(out, x.rows(), x.cols(), "out");
    if constexpr (Tuned<Scalar>) {
      if (auto* recorder = workspace.recorder<Scalar>()) [[unlikely]] {
        return recorder->rope(*this, detail::recorded<Scalar>(x, "Rope"), position_of,
                              detail::recorded_target<Scalar>(out, "Rope"));
      }
    }
    const auto kernel = [&](View<Scalar> result, const View<const Scalar>& rows) {
      workspace.for_each(rows.rows(), 100 + rows.cols() / 4, [&](Index row) {
        if constexpr (Tuned<Scalar>) {
          detail::dispatch(detail::RopeJob<Scalar>{
              rows.row_data(row), rows.cols() / head_dim_, head_dim_, width(),
              config_.pairs == RopePairs::halves, frequencies_->data(), static_cast<Scalar>(position_of(row)),
              static_cast<Scalar>(rope_magnitude(config_)), result.row_data(row)});
        } else {
          result.row(row) = reference::rope(rows.row(row), head_dim_, position_of(row), config_);
        }
      });
    };
    detail::on_rows<Scalar, detail::InPlace::yes>(workspace, out, kernel, x);
  }

  Index head_dim_;
  RopeConfig config_;
  detail::Shared<std::vector<Scalar>> frequencies_;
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
