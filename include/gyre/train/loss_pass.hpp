#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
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

  /// Returns the cross-entropy, summed over the targets. Unless `weight` is 0, it adds to the head's
  /// gradient, and `backward` will add to the others: those of `weight` times that sum.
  double forward(const Transformer<Scalar>& model, std::span<const Example> examples, double weight);

  /// What the routers did in `forward`.
  [[nodiscard]] const RoutingLog& routing() const { return log_; }

  /// The routers' loss is that of `all` the tokens, these and others, and counts `weight` times.
  void backward(const Config& config, const RoutingLog& all, double weight);

 private:
  /// gyre's own layers are made of kernels alone, so they are spared the tape's check.
  static bool has_custom_mixer(const Config& config) {
    return std::ranges::any_of(config.blocks,
                               [](const BlockConfig& block) { return block.find<CustomMixer>() != nullptr; });
  }

  double through_head(const Transformer<Scalar>& model, const View<Scalar>& hidden,
                      std::span<const Token> targets, double weight);

  Learning<Scalar> learning_;
  Tape<Scalar> tape_;
  Recording<Scalar> recording_;
  Workspace workspace_;  // the layers' own
  Cache<Scalar> caches_;
  RoutingLog log_;
  std::vector<Matrix<Scalar>>
      dshares_;  // for each layer [1, experts]: the gradient of any token's probabilities
};

// Defined outside the class, so that `extern template` spares their compilation.

template <Tuned Scalar>
LossPass<Scalar>::LossPass(const Config& config, Learning<Scalar> learning, ThreadPool* pool)
    : learning_(std::move(learning)),
      tape_(pool, has_custom_mixer(config)),
      recording_(tape_, learning_),
      workspace_(pool, static_cast<Recorder<Scalar>*>(&recording_)) {}

template <Tuned Scalar>
double LossPass<Scalar>::forward(const Transformer<Scalar>& model, std::span<const Example> examples,
                                 double weight) {
  tape_.start();
  log_ = {};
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

  const auto on_routing = [&](Index layer, auto /*places*/, auto /*experts*/, View<const Scalar> shares) {
    if (model.config().blocks[to_size(layer)].sparse_ffn() == nullptr) return;
    tape_.on_backward([=, this](Scratch& /*scratch*/) {
      tape_.gradient(shares).rowwise() += dshares_[to_size(layer)].row(0);
    });
  };
  const Hooks<Scalar> hooks{.routing = on_routing};
  Scratch scratch(workspace_);
  const View<Scalar> hidden = scratch.matrix<Scalar>(tokens, model.config().d_model);
  model.step(segments, hidden, workspace_, {.hidden_states = true, .routing = &log_, .hooks = &hooks});

  const View<Scalar> scored = tape_.keep(hidden, rows, "the head");
  tape_.on_backward([=, this](Scratch& /*scratch*/) {  // by then `scored` holds its own gradient
    const View<Scalar> dhidden = tape_.gradient(hidden);
    for (Index row = 0; row < scored.rows(); ++row)
      std::copy_n(scored.row_data(row), scored.cols(), dhidden.row_data(rows[to_size(row)]));
  });
  return targets.empty() ? 0 : through_head(model, scored, targets, weight);
}

template <Tuned Scalar>
void LossPass<Scalar>::backward(const Config& config, const RoutingLog& all, double weight) {
  dshares_.clear();
  for (std::size_t layer = 0; layer < all.layers.size(); ++layer) {
    const std::vector<double> slopes = aux_loss_backward(config, all, layer);
    dshares_.emplace_back((weight * view_of(slopes.data(), 1, std::ssize(slopes))).template cast<Scalar>());
  }
  tape_.backward();
}

/// Returns the summed loss, and turns `hidden` into `weight` times its gradient. Logits exist only for some
/// rows at a time.
template <Tuned Scalar>
double LossPass<Scalar>::through_head(const Transformer<Scalar>& model, const View<Scalar>& hidden,
                                      std::span<const Token> targets, double weight) {
  constexpr Index kMostLogits = Index{1} << 24;
  const Linear<Scalar>& head = model.head();
  const double scale = model.config().logit_scale;
  const std::optional<double> cap = model.config().logit_soft_cap;
  const Index band =
      block_length(hidden.rows(), std::clamp(kMostLogits / head.outputs(), Index{64}, Index{256}));
  Workspace& workspace = tape_.workspace();
  double sum = 0;
  for (Index first = 0; first < hidden.rows(); first += band) {
    Scratch scratch(workspace);
    const Index rows = (std::min)(band, hidden.rows() - first);
    View<Scalar> logits = scratch.matrix<Scalar>(rows, head.outputs());
    const View<Scalar> dx = hidden.slice(first, rows);
    View<Scalar> x = scratch.matrix<Scalar>(rows, hidden.cols());
    copy(dx, x);
    const LinearPass<Scalar> pass(head, rows, learning_, scratch);
    pass.forward(x, write_to(logits, scale), workspace);
    View<Scalar> capped = scratch.matrix<Scalar>(cap ? rows : 0, head.outputs());  // outlasts the logits
    if (cap) {
      soft_cap(logits, *cap, logits, workspace);
      copy(logits, capped);
    }
    sum += cross_entropy_backward(logits, targets.subspan(to_size(first), to_size(rows)), weight * scale,
                                  workspace);
    if (weight == 0) continue;
    if (cap) soft_cap_backward<Scalar>(capped, *cap, logits, workspace);
    pass.to_input(logits, dx, workspace);
    pass.to_parameters(x, logits, workspace);
  }
  return sum;
}

#ifdef GYRE_SEPARATE_TRAINING
extern template class Recording<float>;
extern template class Recording<double>;
extern template class LossPass<float>;
extern template class LossPass<double>;
#endif

}  // namespace gyre::detail
