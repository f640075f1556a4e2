#pragma once

#include <algorithm>
#include <bit>
#include <deque>
#include <functional>
#include <span>
#include <vector>

#include "gyre/train/loss_pass.hpp"
#include "gyre/train/trained_weights.hpp"

// A small model's kernels are so short that threads which share them mostly pass rows between their caches.
// So its micro-batch is cut into shards, each for one thread, whose gradients are then summed in order. The
// cut does not depend on the threads, and so neither do the bits. A larger model has one shard, and all
// threads in each kernel.

namespace gyre::detail {

template <Tuned Scalar>
class Shards {
 public:
  /// `weights` must outlive it.
  Shards(const Config& config, const TrainedWeights<Scalar>& weights, ThreadPool* pool)
      : weights_(weights), pool_(pool), small_(parameter_counts(config).total <= kSmallModel) {}

  /// The loss of examples that have a target. Adds `share` times its gradient to the weights', unless that is
  /// 0.
  Loss run(const Transformer<Scalar>& model, std::span<const Example> examples, double share) {
    Loss loss = counts_of(examples);
    const Config& config = model.config();
    const Index count = count_for(std::ssize(examples), loss.tokens);
    while (std::ssize(passes_) < count) {
      const auto& gradients =
          passes_.empty() ? weights_.gradients : apart_.emplace_back(weights_.gradients.size());
      passes_.emplace_back(config, weights_.learning(config, gradients), pool_);
    }

    const Workspace threads(pool_);
    constexpr Index kLong = Index{1} << 20;  // cycles
    std::vector<double> sums(to_size(count));
    threads.for_each(count, kLong, [&](Index shard) {
      const auto start_of = [&](Index each) {
        return examples.begin() + std::ssize(examples) * each / count;
      };
      if (shard > 0 && share != 0)
        std::fill_n(apart_[to_size(shard - 1)].data(), weights_.gradients.size(), Scalar{0});
      sums[to_size(shard)] = passes_[to_size(shard)].forward(model, {start_of(shard), start_of(shard + 1)},
                                                             share / static_cast<double>(loss.targets));
    });
    RoutingLog routing;
    for (Index shard = 0; shard < count; ++shard) routing.add(passes_[to_size(shard)].routing());
    loss.cross_entropy = std::ranges::fold_left(sums, 0.0, std::plus()) / static_cast<double>(loss.targets);
    loss.aux = aux_loss(config, routing);
    if (share == 0) return loss;

    threads.for_each(count, kLong,
                     [&](Index shard) { passes_[to_size(shard)].backward(config, routing, share); });
    threads.parallel(count > 1 ? weights_.gradients.size() : 0, count, [&](Index begin, Index end) {
      const auto part = [&](const FlatVector<Scalar>& all) {
        return view_of(all.data() + begin, 1, end - begin);
      };
      for (Index shard = 1; shard < count; ++shard)
        part(weights_.gradients) += part(apart_[to_size(shard - 1)]);
    });
    return loss;
  }

 private:
  static constexpr Index kSmallModel = 4'000'000;  // parameters
  static constexpr Index kShardTokens =
      512;  // fewer would not repay packing the weights and summing the gradients
  static constexpr Index kMostShards = 16;

  /// A power of two, which the usual numbers of threads divide.
  [[nodiscard]] Index count_for(Index examples, Index tokens) const {
    if (!small_) return 1;
    return static_cast<Index>(std::bit_floor(
        to_size(std::clamp(tokens / kShardTokens, Index{1}, (std::min)(examples, kMostShards)))));
  }

  const TrainedWeights<Scalar>& weights_;
  ThreadPool* pool_;
  bool small_;
  std::deque<LossPass<Scalar>> passes_;
  std::deque<FlatVector<Scalar>> apart_;  // the gradients of each pass but the first
};

}  // namespace gyre::detail
