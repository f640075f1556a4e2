#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "gyre/kernels/cross_entropy.hpp"
#include "gyre/model/transformer.hpp"
#include "gyre/train/example.hpp"
#include "gyre/train/tape/recording.hpp"

namespace gyre::detail {

/// Takes examples through a model, as inference does but on a tape, to their loss and back to its gradients.
template <Tuned Scalar>
class LossPass {
 public:
  LossPass(const Config& config, Learning<Scalar> learning, ThreadPool* pool);
  LossPass(const LossPass&) = delete;
  LossPass& operator=(const LossPass&) = delete;

  /// The examples have a target. Adds `weight` times the gradient of their loss, unless that weight is 0.
  Loss run(const Transformer<Scalar>& model, std::span<const Example> examples, double weight);

 private:
  /// gyre's own layers are made of kernels alone, so they are spared the tape's check.
  static bool has_custom_mixer(const Config& config) {
    return std::ranges::any_of(config.blocks,
                               [](const BlockConfig& block) { return block.find<CustomMixer>() != nullptr; });
  }

  /// Returns the summed loss, and turns `hidden` into `weight` times its gradient. Logits exist only for some
  /// rows at a time.
  double through_head(const Transformer<Scalar>& model, const View<Scalar>& hidden,
                      std::span<const Token> targets, double weight) {
    constexpr Index kMostLogits = Index{1} << 24;
    const Linear<Scalar>& head = model.head();
    const double scale = model.config().logit_scale;
    const Index band =
        block_length(hidden.rows(), std::clamp(kMostLogits / head.outputs(), Index{64}, Index{256}));
    Workspace& workspace = tape_.workspace();
    double sum = 0;
    for (Index first = 0; first < hidden.rows(); first += band) {
      Scratch scratch(workspace);
      const Index rows = (std::min)(band, hidden.rows() - first);
      const View<Scalar> logits = scratch.matrix<Scalar>(rows, head.outputs());
      const View<Scalar> dx = hidden.slice(first, rows);
      View<Scalar> x = scratch.matrix<Scalar>(rows, hidden.cols());
      copy(dx, x);
      const LinearPass<Scalar> pass(head, rows, learning_, scratch);
      pass.forward(x, write_to(logits, scale), workspace);
      sum += cross_entropy_backward(logits, targets.subspan(to_size(first), to_size(rows)), weight * scale,
                                    workspace);
      if (weight == 0) continue;
      pass.to_input(logits, dx, workspace);
      pass.to_parameters(x, logits, workspace);
    }
    return sum;
  }

  Learning<Scalar> learning_;
  Tape<Scalar> tape_;
  Recording<Scalar> recording_;
  Workspace workspace_;  // the layers' own
  Cache<Scalar> caches_;
};

// Defined outside the class, so that `extern template` spares their compilation.

template <Tuned Scalar>
LossPass<Scalar>::LossPass(const Config& config, Learning<Scalar> learning, ThreadPool* pool)
    : learning_(std::move(learning)),
      tape_(pool, has_custom_mixer(config)),
      recording_(tape_, learning_),
      workspace_(pool, static_cast<Recorder<Scalar>*>(&recording_)) {}

template <Tuned Scalar>
Loss LossPass<Scalar>::run(const Transformer<Scalar>& model, std::span<const Example> examples,
                           double weight) {
  tape_.start();
  while (caches_.size() < examples.size()) caches_.push_back(model.make_sequence_cache());
  std::vector<Segment<Scalar>> segments;
  std::vector<Index> rows;  // those that have a target
  std::vector<Token> targets;
  Index tokens = 0;
  for (const Example& example : examples) {
    caches_[segments.size()].clear();
    segments.push_back({&caches_[segments.size()], example.tokens, std::ssize(example.tokens)});
    for (const Token target : example.targets) {
      if (target != kNoTarget) {
        rows.push_back(tokens);
        targets.push_back(target);
      }
      ++tokens;
    }
  }

  const Config& config = model.config();
  RoutingLog log;
  const Hooks<Scalar> hooks{
      .routing = [&](Index layer, auto /*places*/, auto /*experts*/, View<const Scalar> shares) {
        if (config.blocks[to_size(layer)].sparse_ffn() == nullptr) return;
        tape_.on_backward([&, layer, shares](Scratch& /*scratch*/) {
          const std::vector<double> slopes = aux_loss_backward(config, log, to_size(layer));
          tape_.gradient(shares).rowwise() +=
              (weight * view_of(slopes.data(), 1, shares.cols())).template cast<Scalar>().eval().row(0);
        });
      }};
  Scratch scratch(workspace_);
  const View<Scalar> hidden = scratch.matrix<Scalar>(tokens, config.d_model);
  model.step(segments, hidden, workspace_, {.hidden_states = true, .routing = &log, .hooks = &hooks});

  const View<Scalar> scored = tape_.keep(hidden, rows, "the head");
  const double sum = through_head(model, scored, targets, weight / static_cast<double>(targets.size()));
  if (weight != 0) tape_.backward(hidden, rows, scored);
  return {sum / static_cast<double>(targets.size()), aux_loss(config, log), std::ssize(targets), tokens};
}

#ifdef GYRE_SEPARATE_TRAINING
extern template class Recording<float>;
extern template class Recording<double>;
extern template class LossPass<float>;
extern template class LossPass<double>;
#endif

}  // namespace gyre::detail
