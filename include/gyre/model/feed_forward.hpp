#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "gyre/kernels/mlp.hpp"
#include "gyre/kernels/route.hpp"
#include "gyre/model/config.hpp"
#include "gyre/model/routing_log.hpp"
#include "gyre/model/target.hpp"
#include "gyre/model/weight_reader.hpp"

namespace gyre {

/// A weighted sum of experts, which a router picks for each token. Dense is one expert and no router.
template <class Scalar>
class FeedForward {
 public:
  /// Reads `prefix` + router, and experts.E.gate, up and down.
  FeedForward(const FfnConfig& config, Index d_model, WeightReader<Scalar>& weights,
              const std::string& prefix = "")
      : config_(config), d_model_(d_model) {
    validate(config);
    if (config.sparse())
      router_ =
          weights.linear(prefix + "router", config.experts(), d_model, /*bias=*/false, Precision::stored);
    for (const Index width : config.widths) {
      const std::string name = std::format("{}experts.{}", prefix, experts_.size());
      std::optional<Linear<Scalar>> gate;
      if (config.gated) gate = weights.linear(name + ".gate", width, d_model, config.bias);
      Linear<Scalar> up = weights.linear(name + ".up", width, d_model, config.bias);
      Linear<Scalar> down = weights.linear(name + ".down", d_model, width, config.bias);
      experts_.emplace_back(std::move(gate), std::move(up), std::move(down), config.activation);
      widest_ = (std::max)(widest_, width);
    }
  }

  /// x and out are [rows, d_model], and may be the same.
  void apply(View<const Scalar> x, const Target<Scalar>& out, Workspace& workspace,
             LayerRouting* log = nullptr) const {
    detail::require_shape(x, x.rows(), d_model_, "x");
    detail::require_shape(out.rows, x.rows(), d_model_, "out");
    if (!router_) {
      const std::array all{experts_.front().assign(x.rows(), /*picks=*/nullptr, out.destination())};
      return detail::run_mlps<Scalar>(x, all, widest_, workspace);
    }
    detail::Scratch scratch(workspace);
    const Choices choices = choose(x, *router_, scratch, log);
    const Index slots = choices.experts.cols();
    const View<Scalar> results = scratch.matrix<Scalar>(x.rows() * slots, d_model_);
    Index* places = scratch.array<Index>(results.rows()).data();
    detail::run_mlps<Scalar>(x, group_by_expert(choices.experts, results, places, scratch), widest_,
                             workspace);
    workspace.for_each(x.rows(), slots * d_model_ / 4, [&](Index row) {
      detail::dispatch(detail::MixJob<Scalar>{results.data(), results.outerStride(), d_model_,
                                              places + row * slots, choices.weights.row_data(row), slots,
                                              out.destination(), row});
    });
  }

 private:
  /// Both are [rows, top_k], with one more column for a shared expert.
  struct Choices {
    View<std::int32_t> experts;
    View<Scalar> weights;
  };

  Choices choose(View<const Scalar> x, const Linear<Scalar>& router, detail::Scratch& scratch,
                 LayerRouting* log) const {
    const Index k = config_.top_k;
    const Index routed = config_.routed_experts();
    const Index slots = k + (config_.shared_expert ? 1 : 0);
    Choices choices{scratch.matrix<std::int32_t>(x.rows(), slots), scratch.matrix<Scalar>(x.rows(), slots)};
    const View<Scalar> scores = scratch.matrix<Scalar>(x.rows(), config_.experts());
    const View<Scalar> probabilities = scratch.matrix<Scalar>(x.rows(), routed);
    detail::multiply_rows(router.affine(), x, detail::into(scores), scratch.workspace());
    detail::route_rows<Scalar>(scores.columns(0, routed), config_.renormalize, probabilities,
                               choices.experts.columns(0, k), choices.weights.columns(0, k),
                               scratch.workspace());
    for (Index row = 0; config_.shared_expert && row < x.rows(); ++row) {
      choices.experts(row, k) = static_cast<std::int32_t>(routed);
      choices.weights(row, k) = config_.shared_gate == SharedGate::sigmoid ? sigmoid(scores(row, routed)) : 1;
    }
    if (log != nullptr) log->record<Scalar>(choices.experts.columns(0, k), probabilities);
    return choices;
  }

  /// The bound keeps exp finite, as -ffast-math assumes.
  static Scalar sigmoid(Scalar x) { return 1 / (1 + std::exp((std::min)(-x, Scalar{80}))); }

  /// A counting sort: gives each chosen expert its tokens and a stretch of `results`, and notes in `places`
  /// [rows, slots] which row of that each choice lands in.
  std::span<detail::Assignment<Scalar>> group_by_expert(const View<const std::int32_t>& chosen,
                                                        View<Scalar> results, Index* places,
                                                        detail::Scratch& scratch) const {
    const std::span<Index> next = scratch.array<Index>(config_.experts());
    const std::span<Index> picks = scratch.array<Index>(results.rows());
    const auto assignments = scratch.array<detail::Assignment<Scalar>>(config_.experts());
    std::fill(next.begin(), next.end(), 0);
    for (Index row = 0; row < chosen.rows(); ++row) {
      for (Index slot = 0; slot < chosen.cols(); ++slot) ++next[to_size(chosen(row, slot))];
    }
    std::size_t used = 0;
    Index first = 0;
    for (std::size_t expert = 0; expert < next.size(); ++expert) {
      const Index rows = std::exchange(next[expert], first);
      if (rows == 0) continue;
      assignments[used++] =
          experts_[expert].assign(rows, &picks[to_size(first)], detail::into(results.slice(first, rows)));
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

  FfnConfig config_;
  Index d_model_;
  Index widest_ = 0;
  std::optional<Linear<Scalar>> router_;
  std::vector<Mlp<Scalar>> experts_;
};

}  // namespace gyre
