#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "gyre/analysis/architecture.hpp"
#include "gyre/analysis/expert_load.hpp"
#include "gyre/train/run/train.hpp"

namespace gyre {

/// How one feed-forward kind trained.
struct KindResult {
  FfnKind kind;
  ParameterCounts counts;
  std::vector<double> losses = {};  // the final validation loss of each seed
  double tokens_per_second = 0;     // this and the next two are means over the seeds
  /// The busiest expert's share over an even one on the held-out examples, averaged over layers. Empty if
  /// dense.
  std::optional<double> peak_load = {};
  Curve curve = {};  // of the validation loss

  [[nodiscard]] double mean_loss() const {
    return std::ranges::fold_left(losses, 0.0, std::plus()) / static_cast<double>(losses.size());
  }

  /// The sample's standard deviation; empty for one seed.
  [[nodiscard]] std::optional<double> spread() const {
    if (losses.size() < 2) return std::nullopt;
    double squares = 0;
    for (const double loss : losses) squares += (loss - mean_loss()) * (loss - mean_loss());
    return std::sqrt(squares / static_cast<double>(losses.size() - 1));
  }
};

/// What `compare_kinds` trains.
struct CompareOptions {
  std::optional<Index> hidden = {};  // the budget, as a dense layer's width; empty: the config's own
  Index seeds = 3;                   // counted up from those of `model` and `run`
  TrainableOptions model = {};
  TrainOptions run = {};  // without a folder; its `progress` is called in every run, and cannot stop one
};

namespace detail {

template <class Scalar>
double mean_peak_load(const Transformer<Scalar>& model, const std::vector<Example>& examples,
                      ThreadPool* pool) {
  std::vector<Token> tokens;
  Index window = 1;
  for (const Example& example : examples) {
    tokens.append_range(example.tokens);
    window = (std::max)(window, std::ssize(example.tokens));
  }
  const ExpertLoad load = expert_load(model, tokens, {.window = window, .pool = pool});
  double sum = 0;
  for (const LayerLoad& layer : load.layers) sum += layer.peak_load();
  return sum / static_cast<double>(load.layers.size());
}

}  // namespace detail

/// Trains the config with each of the six kinds at one budget. For one seed, all get the same batches, and
/// the same fresh weights outside their feed-forward layers.
template <Tuned Scalar = float>
std::vector<KindResult> compare_kinds(const Config& config, const Dataset& data,
                                      const CompareOptions& options = {}) {
  require_in_range(options.seeds, 1, 1000, "the number of seeds");
  require(options.run.out.empty(), "a comparison saves no runs");
  const std::vector<Example> held_out =
      Batches(data, options.run.batch, 0, options.run.held_out).validation();
  require(!held_out.empty(), "a comparison needs examples to hold out");
  const Index hidden = options.hidden ? *options.hidden : dense_equivalent_width(config);
  std::vector<KindResult> results;
  results.reserve(kFfnKinds.size());
  for (const FfnKind kind : kFfnKinds)
    results.push_back({kind, parameter_counts(with_ffn(config, kind, hidden))});

  TrainableOptions start = options.model;
  TrainOptions run = options.run;
  run.progress = [&](const StepRecord& record) {
    return !options.run.progress || (options.run.progress(record), true);
  };
  const double share = 1 / static_cast<double>(options.seeds);
  for (Index seed = 0; seed < options.seeds; ++seed, ++start.seed, ++run.seed) {
    for (KindResult& result : results) {  // in turn, so that the machine's moods fall on all alike
      Trainable<Scalar> model(with_ffn(config, result.kind, hidden), start);
      const TrainResult trained =
          detail::within(name_of(result.kind), [&] { return train(model, data, run); });
      result.losses.push_back(trained.validation.points.back().loss);
      result.tokens_per_second += share * trained.tokens_per_second;
      if (ffn_preset(result.kind, hidden).sparse()) {
        const double peak =
            detail::mean_peak_load(model.transformer({.pool = start.pool}), held_out, start.pool);
        result.peak_load = result.peak_load.value_or(0) + share * peak;
      }
      result.curve.name = name_of(result.kind);
      result.curve.points.resize(trained.validation.points.size());
      for (auto&& [mean, point] : std::views::zip(result.curve.points, trained.validation.points))
        mean = {point.step, mean.loss + share * point.loss};
    }
  }
  return results;
}

}  // namespace gyre
