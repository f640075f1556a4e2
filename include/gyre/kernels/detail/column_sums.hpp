#pragma once

#include <algorithm>
#include <numeric>
#include <span>

#include "gyre/kernels/detail/operands.hpp"

namespace gyre::detail {

/// Adds x's rows to `sums`, in order: the gradient of a vector that every row used. Empty `sums` want none.
template <class Scalar>
void add_column_sums(const View<const Scalar>& x, std::span<Scalar> sums, Workspace& workspace) {
  if (sums.empty()) return;
  require(std::ssize(sums) == x.cols(), "a gradient has {} numbers, not {}", sums.size(), x.cols());
  Scratch scratch(workspace);
  const std::span rows = scratch.array<Index>(x.rows());
  const std::span ones = scratch.array<Scalar>(x.rows());
  std::ranges::iota(rows, 0);
  std::ranges::fill(ones, Scalar{1});
  constexpr Index kBand = 16;  // rows, whose cache lines stay until all their numbers are taken
  workspace.for_each(divide_up(x.cols(), kPanelWidth), x.rows() * kPanelWidth / 2, [&](Index panel) {
    const Index first = panel * kPanelWidth;
    for (Index row = 0; row < x.rows(); row += kBand) {
      dispatch(MixJob<Scalar>{x.data() + first,
                              x.outerStride(),
                              (std::min)(kPanelWidth, x.cols() - first),
                              rows.data() + row,
                              ones.data(),
                              (std::min)(kBand, x.rows() - row),
                              {.data = sums.data() + first, .accumulate = true},
                              0});
    }
  });
}

}  // namespace gyre::detail
