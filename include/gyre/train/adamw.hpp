#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "gyre/train/trainable.hpp"

namespace gyre {

/// The settings of AdamW, and of its learning rate's course.
struct AdamWOptions {
  /// At its peak. Empty: 2e-3 for fresh weights, 5e-4 for an adapter, and 5e-5 for trained weights.
  std::optional<double> learning_rate = {};
  std::optional<Index> warmup = {};  // steps of rising to the peak; empty: a tenth of all, but at most 200
  double final_share = 0.1;          // of the peak, which a cosine reaches at the last step
  double weight_decay = 0.1;         // of matrices; gains and biases have none
  double clip = 1;                   // bounds the norm of all gradients together; 0 for no bound
  double beta1 = 0.9;
  double beta2 = 0.95;
  double epsilon = 1e-8;
};

/// What one step did.
struct Update {
  double learning_rate = 0;
  double gradient_norm = 0;  // before clipping
};

/// PyTorch's AdamW. As there, an expert with no gradient, as when no token chose it, sits the step out: it
/// neither moves nor decays. It gives the same bits on any number of threads.
template <Tuned Scalar = float>
class AdamW {
 public:
  /// For a run of `steps`; later ones keep the final rate. The model must stay where it is.
  AdamW(Trainable<Scalar>& model, Index steps, const AdamWOptions& options = {})
      : model_(&model),
        options_(options),
        steps_(steps),
        peak_(peak_for(model, options)),
        warmup_(options.warmup.value_or((std::min)(steps / 10, Index{200}))),
        idle_steps_(model.tensors().size()),
        means_(model.weights().size()),
        squares_(model.weights().size()) {
    require(steps > 0 && warmup_ >= 0, "a run of {} steps cannot have {} to warm up", steps, warmup_);
    require_positive(peak_, "the learning rate");
    require_positive(options.epsilon, "epsilon");
    for (const double each : {options.final_share, options.weight_decay, options.clip})
      require(is_finite(each) && each >= 0, "final_share, weight_decay and clip must be 0 or more, not {}",
              each);
    for (const double beta : {options.beta1, options.beta2})
      require(is_finite(beta) && beta >= 0 && beta < 1, "a beta must be from 0 to less than 1, not {}", beta);
    for (const auto& [index, tensor] : std::views::enumerate(model.tensors())) {
      for (Index first = 0; first < tensor.size(); first += kBlock)
        blocks_.push_back({to_size(index), tensor.offset + first, (std::min)(kBlock, tensor.size() - first)});
    }
  }

  [[nodiscard]] static double peak_for(const Trainable<Scalar>& model, const AdamWOptions& options) {
    return options.learning_rate.value_or(model.has_adapter() ? 5e-4 : model.origin().fresh ? 2e-3 : 5e-5);
  }

  [[nodiscard]] Index steps_taken() const { return taken_; }

  /// Of the step with this number, from 1.
  [[nodiscard]] double learning_rate(Index step) const {
    if (step <= warmup_) return peak_ * static_cast<double>(step) / static_cast<double>(warmup_);
    const double done =
        step >= steps_ ? 1 : static_cast<double>(step - warmup_) / static_cast<double>(steps_ - warmup_);
    return peak_ * std::lerp(options_.final_share, 1.0, (1 + std::cos(std::numbers::pi * done)) / 2);
  }

  /// Moves the weights against the model's gradients. If those are not finite, it throws and changes nothing.
  Update step() {
    const Workspace workspace(model_->options().pool);
    const std::vector<double> sums = squared_norms(workspace);
    const Update update{learning_rate(taken_ + 1), std::sqrt(std::ranges::fold_left(sums, 0.0, std::plus()))};
    require(is_finite(update.gradient_norm), "the gradients are not finite");
    std::vector<std::optional<Factors>> factors;
    factors.reserve(sums.size());
    ++taken_;
    for (auto&& [tensor, sum, idle] : std::views::zip(model_->tensors(), sums, idle_steps_)) {
      const bool sits_out = tensor.part == Part::experts && sum == 0;
      if (sits_out) ++idle;
      factors.push_back(sits_out ? std::nullopt
                                 : std::optional(factors_for(tensor, taken_ - idle, update.learning_rate)));
    }

    const double clipped =
        options_.clip > 0 ? (std::min)(1.0, options_.clip / (update.gradient_norm + 1e-6)) : 1;
    const auto beta1 = static_cast<Scalar>(options_.beta1);
    const auto beta2 = static_cast<Scalar>(options_.beta2);
    const auto share1 = static_cast<Scalar>((1 - options_.beta1) * clipped);
    const auto share2 = static_cast<Scalar>((1 - options_.beta2) * clipped * clipped);
    const auto tiny = static_cast<Scalar>(1e-30);  // keeps idle moments from fading into the slow denormals
    workspace.for_each(std::ssize(blocks_), 2 * kBlock, [&](Index index) {
      const Block& block = blocks_[to_size(index)];
      const std::optional<Factors>& own = factors[block.tensor];
      if (!own) return;
      const auto gradient = block.in(model_->gradients().data());
      auto weight = block.in(model_->weights().data());
      auto mean = block.in(means_.data());
      auto square = block.in(squares_.data());
      mean = beta1 * mean + (share1 * gradient + tiny);
      square = beta2 * square + (share2 * gradient.square() + tiny);
      weight = own->decay * weight - own->rate * mean / (square.sqrt() + own->epsilon);
    });
    return update;
  }

  /// For gyre's own use: the state that a run saves.
  [[nodiscard]] const detail::FlatVector<Scalar>& means() const { return means_; }
  [[nodiscard]] const detail::FlatVector<Scalar>& squares() const { return squares_; }
  [[nodiscard]] const std::vector<Index>& idle_steps() const { return idle_steps_; }
  void resume_after(Index steps, std::vector<Index> idle_steps) {
    taken_ = steps;
    idle_steps_ = std::move(idle_steps);
  }

 private:
  static constexpr Index kBlock = 512;  // numbers; so few that the four vectors are read side by side

  /// Part of one tensor.
  struct Block {
    std::size_t tensor;
    Index offset;
    Index size;

    [[nodiscard]] Eigen::Map<Eigen::ArrayX<Scalar>> in(Scalar* all) const { return {all + offset, size}; }
  };

  /// What differs from tensor to tensor in a step. The bias corrections are folded into the last two.
  struct Factors {
    Scalar decay, rate, epsilon;
  };

  /// `count`: the steps that have moved the tensor, this one included.
  [[nodiscard]] Factors factors_for(const TrainedTensor& tensor, Index count, double rate) const {
    const double root = std::sqrt(1 - std::pow(options_.beta2, static_cast<double>(count)));
    return {static_cast<Scalar>(tensor.shape.size() > 1 ? 1 - rate * options_.weight_decay : 1),
            static_cast<Scalar>(rate * root / (1 - std::pow(options_.beta1, static_cast<double>(count)))),
            static_cast<Scalar>(options_.epsilon * root)};
  }

  /// Of each tensor's gradient.
  [[nodiscard]] std::vector<double> squared_norms(const Workspace& workspace) const {
    std::vector<Scalar> parts(blocks_.size());
    workspace.for_each(std::ssize(blocks_), kBlock / 2, [&](Index index) {
      parts[to_size(index)] = blocks_[to_size(index)].in(model_->gradients().data()).square().sum();
    });
    std::vector<double> sums(model_->tensors().size());
    for (const auto& [block, part] : std::views::zip(blocks_, parts))
      sums[block.tensor] += static_cast<double>(part);
    return sums;
  }

  Trainable<Scalar>* model_;
  AdamWOptions options_;
  Index steps_;
  double peak_;
  Index warmup_;
  Index taken_ = 0;
  std::vector<Index> idle_steps_;  // of each tensor
  std::vector<Block> blocks_;
  detail::FlatVector<Scalar> means_, squares_;  // of the gradients, decaying
};

}  // namespace gyre
