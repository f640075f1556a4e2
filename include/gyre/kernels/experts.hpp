#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "gyre/kernels/detail/expert_groups.hpp"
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
      if (auto* recorder = workspace.recorder<Scalar>()) [[unlikely]]
        return recorder->experts(*this, x, chosen, weights, out);
      Scratch scratch(workspace);
      const View<const Scalar> shares = detail::apart_from(out.view, weights, scratch);
      const detail::ExpertGroups groups(chosen, size(), scratch);
      const View<Scalar> results = scratch.matrix<Scalar>(chosen.size(), outputs());
      detail::run_mlps<Scalar>(x, assignments(groups, results, scratch), widest_, workspace);
      groups.mix<Scalar>(results, shares, out, workspace);
    } else {
      detail::deliver(reference::mix_experts(x, *mlps_, chosen, weights), out);
    }
  }

 private:
  /// Each chosen expert with its rows, and its stretch of `results`.
  std::span<detail::Assignment<Scalar>> assignments(const detail::ExpertGroups& groups, View<Scalar> results,
                                                    Scratch& scratch) const
    requires Tuned<Scalar>
  {
    const auto all = scratch.array<detail::Assignment<Scalar>>(size());
    std::size_t used = 0;
    for (Index expert = 0; expert < size(); ++expert) {
      if (groups.count(expert) == 0) continue;
      detail::Assignment<Scalar>& assignment = all[used++] = at(expert).assignment();
      assignment.rows = groups.count(expert);
      assignment.picks = groups.rows().data() + groups.first(expert);
      assignment.out = detail::into<Scalar>(groups.part(results, expert));
    }
    return all.first(used);
  }

  detail::Shared<std::vector<Mlp<Scalar>>> mlps_;
  bool has_weights_ = true;
  Index widest_ = 0;
};

}  // namespace gyre
