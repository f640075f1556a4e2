#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>

#include "gyre/kernels/detail/operands.hpp"

namespace gyre::detail {

/// The choices [rows, k] of a router, sorted by expert and then by row. A matrix "in groups" has a row for
/// each, in that order.
class ExpertGroups {
 public:
  ExpertGroups(const View<const std::int32_t>& chosen, Index experts, Scratch& scratch)
      : k_(chosen.cols()),
        firsts_(scratch.array<Index>(experts + 1)),
        rows_(scratch.array<Index>(chosen.size())),
        places_(scratch.array<Index>(chosen.size())) {
    // A counting sort, which fills each group from its end.
    std::ranges::fill(firsts_, 0);
    for (const std::int32_t expert : chosen.reshaped<Eigen::RowMajor>()) ++firsts_[to_size(expert)];
    std::partial_sum(firsts_.begin(), firsts_.end(), firsts_.begin());
    for (Index row = chosen.rows(); row-- > 0;) {
      for (Index slot = k_; slot-- > 0;) {
        const Index place = places_[to_size(row * k_ + slot)] = --firsts_[to_size(chosen(row, slot))];
        rows_[to_size(place)] = row;
      }
    }
  }

  [[nodiscard]] Index first(Index expert) const { return firsts_[to_size(expert)]; }
  [[nodiscard]] Index count(Index expert) const { return first(expert + 1) - first(expert); }

  /// The row that each choice is of, in groups.
  [[nodiscard]] std::span<const Index> rows() const { return rows_; }

  /// One expert's rows of a matrix in groups.
  template <class T>
  [[nodiscard]] View<T> part(const View<T>& grouped, Index expert) const {
    return grouped.slice(first(expert), count(expert));
  }

  /// Each row of `out` is the sum of its `results`, in groups, times its `weights` [rows, k].
  template <class Scalar>
  void mix(const View<const Scalar>& results, const View<const Scalar>& weights, const Target<Scalar>& out,
           const Workspace& workspace) const {
    workspace.for_each(out.rows(), k_ * out.cols() / 4, [&](Index row) {
      dispatch(MixJob<Scalar>{results.data(), results.outerStride(), results.cols(),
                              places_.data() + row * k_, weights.row_data(row), k_, into(out), row});
    });
  }

  /// Turns the results into their gradient, and adds that of the weights to `dweights`.
  template <class Scalar>
  void mix_backward(const View<Scalar>& results, const View<const Scalar>& weights,
                    const View<const Scalar>& dy, const View<Scalar>& dweights,
                    const Workspace& workspace) const {
    workspace.for_each(dy.rows(), k_ * (20 + dy.cols() / 2), [&](Index row) {
      for (Index slot = 0; slot < k_; ++slot) {
        dispatch(MixBackwardJob<Scalar>{dy.row_data(row), dy.cols(), weights(row, slot),
                                        results.row_data(places_[to_size(row * k_ + slot)]),
                                        dweights.row_data(row) + slot});
      }
    });
  }

 private:
  Index k_;
  std::span<Index> firsts_;  // of each group, and the end of the last
  std::span<Index> rows_;
  std::span<Index> places_;  // [rows, k]: where each choice lies in the groups
};

}  // namespace gyre::detail
