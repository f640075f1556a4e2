#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "gyre/kernels/mlp.hpp"

// A mixture of experts: each row is the weighted sum of what the MLPs chosen for it make of it.
// x is [rows, inputs]; `chosen` and `weights` are [rows, k], as `route` gives them.

namespace gyre {

namespace reference {

template <class X, Real Scalar, class Chosen, class Weight>
Matrix<Scalar> mix_experts(const X& x, const std::vector<Mlp<Scalar>>& mlps, const Chosen& chosen,
                           const Weight& weights) {
  Matrix<Scalar> out = Matrix<Scalar>::Zero(x.rows(), mlps.front().outputs());
  Matrix<Scalar> result(1, out.cols());
  Workspace workspace;
  for (Index row = 0; row < x.rows(); ++row) {
    for (Index slot = 0; slot < chosen.cols(); ++slot) {
      mlps[to_size(chosen(row, slot))].apply(x.row(row), result, workspace);
      out.row(row) += weights(row, slot) * result;
    }
  }
  return out;
}

}  // namespace reference

/// MLPs with the same inputs and outputs, and any hidden widths. Immutable; copies share the weights.
template <Real Scalar>
class Experts {
 public:
  explicit Experts(std::vector<Mlp<Scalar>> mlps) : mlps_(std::move(mlps)) {
    require(size() > 0, "there are no experts");
    for (const Mlp<Scalar>& mlp : *mlps_) {
      require(mlp.inputs() == inputs() && mlp.outputs() == outputs(),
              "one expert maps {} to {}, and another {} to {}", inputs(), outputs(), mlp.inputs(),
              mlp.outputs());
      has_weights_ &= mlp.has_weights();
      widest_ = (std::max)(widest_, mlp.hidden_width());
    }
  }

  [[nodiscard]] Index size() const { return std::ssize(*mlps_); }
  [[nodiscard]] Index inputs() const { return mlps_->front().inputs(); }
  [[nodiscard]] Index outputs() const { return mlps_->front().outputs(); }
  [[nodiscard]] const Mlp<Scalar>& at(Index expert) const { return mlps_->at(to_size(expert)); }

  /// Groups the rows by expert, so that each one's weights are read once. `out` may overlap x.
  void apply(View<const Scalar> x, View<const std::int32_t> chosen, View<const Scalar> weights,
             const Target<Scalar>& out, Workspace& workspace) const {
    require(has_weights_, "these experts have no weights");
    require_shape(x, x.rows(), inputs(), "x");
    require_shape(chosen, x.rows(), chosen.cols(), "chosen");
    require_shape(weights, x.rows(), chosen.cols(), "weights");
    require_shape(out, x.rows(), outputs(), "out");
    for (const std::int32_t expert : chosen.template reshaped<Eigen::RowMajor>())
      require_in_range(expert, 0, size() - 1, "a chosen expert");
    if constexpr (Tuned<Scalar>) {
      Scratch scratch(workspace);
      const Index k = chosen.cols();
      const View<const Scalar> shares = detail::apart_from(out.view, weights, scratch);
      const View<Scalar> results = scratch.matrix<Scalar>(x.rows() * k, outputs());
      Index* places = scratch.array<Index>(results.rows()).data();
      detail::run_mlps<Scalar>(x, group_by_expert(chosen, results, places, scratch), widest_, workspace);
      workspace.for_each(x.rows(), k * outputs() / 4, [&](Index row) {
        detail::dispatch(detail::MixJob<Scalar>{results.data(), results.outerStride(), results.cols(),
                                                places + row * k, shares.row_data(row), k, detail::into(out),
                                                row});
      });
    } else {
      detail::deliver(reference::mix_experts(x, *mlps_, chosen, weights), out);
    }
  }

 private:
  /// A counting sort: gives each chosen expert its tokens and a stretch of `results`, and notes in `places`
  /// [rows, k] which row of that each choice lands in.
  std::span<detail::Assignment<Scalar>> group_by_expert(const View<const std::int32_t>& chosen,
                                                        View<Scalar> results, Index* places,
                                                        Scratch& scratch) const
    requires Tuned<Scalar>
  {
    const std::span<Index> next = scratch.array<Index>(size());
    const std::span<Index> picks = scratch.array<Index>(results.rows());
    const auto assignments = scratch.array<detail::Assignment<Scalar>>(size());
    std::ranges::fill(next, 0);
    for (const std::int32_t expert : chosen.template reshaped<Eigen::RowMajor>()) ++next[to_size(expert)];
    std::size_t used = 0;
    Index first = 0;
    for (std::size_t expert = 0; expert < next.size(); ++expert) {
      const Index rows = std::exchange(next[expert], first);
      if (rows == 0) continue;
      detail::Assignment<Scalar>& assignment = assignments[used++] = (*mlps_)[expert].assignment();
      assignment.rows = rows;
      assignment.picks = &picks[to_size(first)];
      assignment.out = detail::into<Scalar>(results.slice(first, rows));
      first += rows;
    }
    for (Index row = 0; row < chosen.rows(); ++row) {
      for (Index slot = 0; slot < chosen.cols(); ++slot, ++places) {
        *places = next[to_size(chosen(row, slot))]++;
        picks[to_size(*places)] = row;
      }
    }
    return assignments.first(used);
  }

  detail::Shared<std::vector<Mlp<Scalar>>> mlps_;
  bool has_weights_ = true;
  Index widest_ = 0;
};

}  // namespace gyre
