#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <vector>

#include "gyre/kernels/softmax.hpp"

namespace gyre {

/// Each token's experts, best first, and what their outputs are multiplied by. Both are [rows, k].
template <class Scalar>
struct Routes {
  Matrix<std::int32_t> experts;
  Matrix<Scalar> weights;
};

/// Is shown what a router made of some rows: the chosen `experts` [rows, k], and the softmax `probabilities`
/// [rows, experts] of all that it could choose from.
template <class Scalar>
using RoutingObserver =
    std::function<void(View<const std::int32_t> experts, View<const Scalar> probabilities)>;

namespace reference {

template <class X>
Routes<typename X::Scalar> route(const X& x, Index k, bool renormalize) {
  using Scalar = typename X::Scalar;
  const Matrix<Scalar> scores = x.matrix();
  const Matrix<Scalar> probabilities = reference::softmax(scores);
  Routes<Scalar> routes{Matrix<std::int32_t>(scores.rows(), k), Matrix<Scalar>(scores.rows(), k)};
  std::vector<std::int32_t> order(to_size(scores.cols()));
  for (Index row = 0; row < scores.rows(); ++row) {
    std::ranges::iota(order, 0);
    std::ranges::stable_sort(order, [&](Index a, Index b) { return scores(row, a) > scores(row, b); });
    routes.experts.row(row) = view_of(order.data(), 1, k);
    routes.weights.row(row) = probabilities(row, routes.experts.row(row));
    if (renormalize) routes.weights.row(row) /= routes.weights.row(row).sum();
  }
  return routes;
}

/// The gradient of the scores, from that of the weights. None flows through the choice of `experts`.
template <class X, class Chosen, class Dy>
Matrix<typename X::Scalar> route_backward(const X& scores, const Chosen& experts, bool renormalize,
                                          const Dy& dweights) {
  using Scalar = typename X::Scalar;
  Matrix<Scalar> shares = reference::softmax(scores);
  Matrix<Scalar> dshares = Matrix<Scalar>::Zero(scores.rows(), scores.cols());
  Matrix<Scalar> is_chosen = dshares;
  for (Index row = 0; row < scores.rows(); ++row) {
    for (Index slot = 0; slot < experts.cols(); ++slot) {
      dshares(row, experts(row, slot)) = dweights(row, slot);
      is_chosen(row, experts(row, slot)) = Scalar{1};
    }
  }
  if (renormalize) {  // then the weights are a softmax over the chosen alone
    shares.array() *= is_chosen.array();
    shares.array().colwise() /= shares.rowwise().sum().eval().array();
  }
  return reference::softmax_backward(shares, dshares);
}

}  // namespace reference

namespace detail {

/// Fills `best` with the indices of the k largest scores, largest first. A tie goes to the lower index.
template <class Scalar>
void top_k(const Scalar* scores, Index count, Index k, std::int32_t* best) {
  for (Index index = 0; index < count; ++index) {
    Index slot = (std::min)(index, k);
    for (; slot > 0 && scores[index] > scores[best[slot - 1]]; --slot) {
      if (slot < k) best[slot] = best[slot - 1];
    }
    if (slot < k) best[slot] = static_cast<std::int32_t>(index);
  }
}

/// `probabilities` gets the softmax of the scores.
template <class Scalar>
void route_rows(View<const Scalar> scores, bool renormalize, View<Scalar> probabilities,
                View<std::int32_t> experts, View<Scalar> weights, const Workspace& workspace) {
  const Index k = experts.cols();
  workspace.for_each(scores.rows(), 100 + 6 * scores.cols(), [&](Index row) {
    dispatch(SoftmaxJob<Scalar>{scores.row_data(row), scores.cols(), probabilities.row_data(row)});
    top_k(scores.row_data(row), scores.cols(), k, experts.row_data(row));
    const auto probability = [&](Index slot) { return probabilities(row, experts(row, slot)); };
    Scalar total = 0;
    for (Index slot = 0; slot < k; ++slot) total += probability(slot);
    if (!renormalize) total = 1;
    for (Index slot = 0; slot < k; ++slot) weights(row, slot) = probability(slot) / total;
  });
}

}  // namespace detail

/// The real-time form of `route`: k is the width of `experts` and `weights`.
template <Dense Scores, class Chosen, Writable Out>
void route(const Scores& scores, bool renormalize, Chosen&& experts, Out&& weights, Workspace& workspace) {
  using Scalar = Wide<typename Scores::Scalar>;
  require_in_range(experts.cols(), 1, scores.cols(), "k");
  require_shape(experts, scores.rows(), experts.cols(), "experts");
  require_shape(weights, scores.rows(), experts.cols(), "weights");
  using Choice = typename std::remove_cvref_t<Chosen>::Scalar;
  const auto record = [&](auto& recorder, const auto& in, const auto& to) {
    Scratch scratch(workspace);
    const auto chosen = scratch.matrix<std::int32_t>(to.rows(), to.cols());
    recorder.route(in, renormalize, chosen, to);
    experts = chosen.template cast<Choice>();
  };
  if (detail::was_recorded("route", scores, weights, workspace, record)) return;
  if constexpr (Tuned<Scalar>) {
    const auto kernel = [&](const View<Scalar>& result, const View<const Scalar>& rows) {
      Scratch scratch(workspace);
      const auto chosen = scratch.matrix<std::int32_t>(rows.rows(), result.cols());
      detail::route_rows(rows, renormalize, scratch.matrix<Scalar>(rows.rows(), rows.cols()), chosen, result,
                         workspace);
      experts = chosen.template cast<Choice>();
    };
    detail::on_rows<Scalar>(workspace, weights, kernel, scores);
  } else {
    const Routes<Scalar> routes = reference::route(scores, experts.cols(), renormalize);
    experts = routes.experts.template cast<Choice>();
    detail::deliver(routes.weights, weights);
  }
}

/// Picks the k best of scores [rows, experts]. Their weights are their softmax probabilities among all
/// experts or, if `renormalize`, among the k.
template <Dense Scores>
Routes<typename Scores::Scalar> route(const Scores& scores, Index k, bool renormalize,
                                      ThreadPool* pool = nullptr) {
  require_in_range(k, 1, scores.cols(), "k");
  Routes<typename Scores::Scalar> routes{Matrix<std::int32_t>(scores.rows(), k),
                                         Matrix<typename Scores::Scalar>(scores.rows(), k)};
  Workspace workspace(pool);
  route(scores, renormalize, routes.experts, routes.weights, workspace);
  return routes;
}

}  // namespace gyre
