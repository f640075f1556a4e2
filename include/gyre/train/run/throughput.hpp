#pragma once

#include <algorithm>
#include <random>
#include <vector>

#include "gyre/analysis/throughput.hpp"
#include "gyre/train/run/train.hpp"

namespace gyre {

/// Median tokens per second of whole AdamW steps on random tokens, which change the model. Of the options it
/// reads `batch`, `prompt`, `repeats` and `progress`.
template <class Scalar>
double measure_training(Trainable<Scalar>& model, const ThroughputOptions& options = {}) {
  require_in_range(options.prompt, 2, Index{1} << 20, "prompt");
  require_in_range(options.batch, 1, 4096, "batch");
  require_in_range(options.repeats, 1, Index{1} << 20, "repeats");
  TokenMatrix ids(options.batch, options.prompt);
  std::minstd_rand random;  // unseeded, so every run gets the same tokens
  for (Token& id : ids.reshaped()) id = static_cast<Token>(random() % to_size(model.config().vocab_size));
  const std::vector<Example> batch = examples_of(ids);
  AdamW optimizer(model, options.repeats + 1, {.learning_rate = 1e-5});
  std::vector<double> rates;
  for (Index run = 0; run <= options.repeats; ++run) {
    const double seconds = detail::take_step(model, optimizer, batch).seconds;
    if (run > 0) rates.push_back(static_cast<double>(ids.size()) / seconds);
    if (options.progress && !options.progress(run + 1, options.repeats + 1)) return 0;
  }
  return detail::median(std::move(rates));
}

}  // namespace gyre
