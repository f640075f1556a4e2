#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "gyre/train/lora.hpp"
#include "gyre/train/shards.hpp"

namespace gyre {

/// How a model is made ready for training.
struct TrainableOptions {
  ThreadPool* pool = nullptr;  // must outlive the model
  Arithmetic arithmetic = Arithmetic::exact;
  std::uint64_t seed = 1;                // of fresh weights, or of a new adapter
  std::optional<LoraOptions> lora = {};  // freezes the model, and trains a new adapter
  std::filesystem::path adapter = {};    // the same with one that PEFT or gyre saved
  Index micro_batch = 2048;  // tokens that go through at once, in whole examples; bounds the memory
  decltype(LoadOptions::progress) progress = {};
};

/// A model whose weights can change, with their gradients. Not for two threads at once.
template <Tuned Scalar = float>
class Trainable {
 public:
  using Vector = Eigen::Map<Eigen::VectorX<Scalar>>;

  /// With fresh weights.
  explicit Trainable(Config config, const TrainableOptions& options = {})
      : Trainable(detail::origin_of(std::move(config), random_weights(options.seed), /*fresh=*/true),
                  options) {}

  Trainable(Config config, const TensorSource& weights, const TrainableOptions& options = {})
      : Trainable(detail::origin_of(std::move(config), weights), options) {}

  /// From whatever `load` takes; or from a config.json alone, with fresh weights.
  explicit Trainable(const std::filesystem::path& path, const TrainableOptions& options = {})
      : Trainable(
            detail::origin_at(path, {.progress = options.progress, .adapter = options.adapter}, options.seed),
            options) {}

  [[nodiscard]] const Config& config() const { return origin().config; }
  [[nodiscard]] const TrainableOptions& options() const { return state().options; }
  [[nodiscard]] bool has_adapter() const { return origin().adapter.modules != nullptr; }

  /// What is being trained: the model's parameters, or else its adapter's under PEFT's names.
  [[nodiscard]] const std::vector<TrainedTensor>& tensors() const { return state().weights.tensors; }

  /// All those tensors end to end, each row-major. Either may be written to, and stays where it is.
  [[nodiscard]] Vector weights() { return {state().weights.values.data(), state().weights.values.size()}; }
  [[nodiscard]] Vector gradients() {
    return {state().weights.gradients.data(), state().weights.gradients.size()};
  }

  /// One tensor's part of them. A vector is a column.
  [[nodiscard]] View<Scalar> weight(const std::string& name) {
    return state().weights.values.of(state().weights.tensor(name));
  }
  [[nodiscard]] View<Scalar> gradient(const std::string& name) {
    return state().weights.gradients.of(state().weights.tensor(name));
  }

  /// Sets `gradients()` to those of the batch's loss, in which each target counts the same.
  Loss compute_gradients(std::span<const Example> batch) {
    Scalar* const first = gradients().data();
    Workspace(options().pool).parallel(gradients().size(), 1, [=](Index begin, Index end) {
      std::fill(first + begin, first + end, Scalar{0});
    });
    return run(batch, /*with_gradients=*/true);
  }

  /// The loss alone.
  Loss evaluate(std::span<const Example> batch) { return run(batch, /*with_gradients=*/false); }

  /// A copy of the model as it is now, to run. An adapter is merged in.
  [[nodiscard]] Transformer<Scalar> transformer(const BuildOptions& build = {}) const {
    const TensorSource base = state().weights.source(/*lent=*/false);
    return {config(), has_adapter() ? merged_weights(base, state().weights.adapter()) : base, build};
  }

  /// For gyre's own use.
  [[nodiscard]] const detail::Origin& origin() const { return state().origin; }
  [[nodiscard]] const detail::TrainedWeights<Scalar>& trained_weights() const { return state().weights; }

 private:
  struct State {
    State(detail::Origin start, TrainableOptions asked)
        : origin(std::move(start)),
          options(std::move(asked)),
          weights(origin),
          shards(origin.config, weights, options.pool) {
      origin.weights = nullptr;  // which closes its files
      options.progress = nullptr;
    }

    detail::Origin origin;
    TrainableOptions options;
    detail::TrainedWeights<Scalar> weights;
    detail::Shards<Scalar> shards;
  };

  Trainable(detail::Origin start, const TrainableOptions& options) {
    require(!start.config.encoder, "gyre does not train encoders");
    require(options.micro_batch > 0, "micro_batch must be positive, not {}", options.micro_batch);
    detail::require_runs_in<Scalar>({.arithmetic = options.arithmetic});
    require(!start.fresh || (options.adapter.empty() && !options.lora),
            "a config alone has no weights for an adapter to adapt");
    if (!options.adapter.empty() && !start.adapter.modules)
      start.adapter = detail::read_adapter(options.adapter, start.layout);
    if (options.lora) start.adapter = detail::fresh_adapter(start, *options.lora, options.seed);
    require(start.adapter.modules || !start.keys.contains("text_config"),
            "a multimodal model is not trained whole: saving it would drop all but its text part");
    state_ = std::make_unique<State>(std::move(start), options);
  }

  [[nodiscard]] State& state() const {
    require(state_ != nullptr, "this model has been moved from");
    return *state_;
  }

  Loss run(std::span<const Example> batch, bool with_gradients) {
    Loss all = detail::counts_of(batch);
    require(all.targets > 0, "the batch has no token to predict");
    // Building it copies only gains and biases: the matrices are lent.
    const Transformer<Scalar> model(config(), state().weights.source(/*lent=*/true),
                                    {.arithmetic = options().arithmetic});
    while (!batch.empty()) {
      std::size_t count = 0;
      Index tokens = 0;
      Index targets = 0;
      do {
        tokens += std::ssize(batch[count].tokens);
        targets += batch[count++].target_count();
      } while (count < batch.size() && tokens + std::ssize(batch[count].tokens) <= options().micro_batch);
      if (targets > 0) {
        const double share = static_cast<double>(targets) / static_cast<double>(all.targets);
        const Loss part = state().shards.run(model, batch.first(count), with_gradients ? share : 0);
        all.cross_entropy += share * part.cross_entropy;
        all.aux += share * part.aux;
      }
      batch = batch.subspan(count);
    }
    return all;
  }

  std::unique_ptr<State> state_;
};

}  // namespace gyre
