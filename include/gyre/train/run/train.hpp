#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <format>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <system_error>
#include <vector>

#include "gyre/train/data/batches.hpp"
#include "gyre/train/run/run_folder.hpp"

namespace gyre {

/// A whole run.
struct TrainOptions {
  Index steps = 1000;
  Index batch = 16;                    // examples in a step
  std::uint64_t seed = 1;              // of their order
  std::optional<Index> held_out = {};  // examples to validate on; see Batches
  AdamWOptions optimizer = {};
  std::optional<Index> save_every =
      {};  // steps from one validation and checkpoint to the next; empty: a tenth, up to 500
  std::filesystem::path out = {};  // the run's folder; empty: nothing is written
  ExistingRun existing = ExistingRun::refuse;
  std::function<bool(const StepRecord&)> progress = {};  // after each step; false saves and stops
};

/// Where a run ended.
struct TrainResult {
  Index steps = 0;  // those done, before a resume too
  std::optional<double> validation_loss =
      {};                        // of the final weights; empty if it stopped, or held nothing out
  double tokens_per_second = 0;  // of this call's steps, without validating and saving
  Curve training = {}, validation = {};
};

namespace detail {

/// What a resumed run must share with the one that it continues. Its length may differ.
template <class Scalar>
Json settings_of(const Trainable<Scalar>& model, const Dataset& data, const Batches& batches,
                 const TrainOptions& options) {
  const AdamWOptions& adamw = options.optimizer;
  return {{"batch", options.batch},
          {"seed", std::to_string(options.seed)},
          {"data", std::format("{} examples, checksum {:016x}", data.size, data.checksum)},
          {"weights", std::format("checksum {:016x}", model.trained_weights().checksum)},
          {"held_out", batches.held_out()},
          {"micro_batch", model.options().micro_batch},
          {"arithmetic", model.options().arithmetic == Arithmetic::bf16 ? "bf16" : "exact"},
          {"learning_rate", AdamW<Scalar>::peak_for(model, adamw)},
          {"warmup", adamw.warmup ? Json(*adamw.warmup) : Json()},
          {"final_share", adamw.final_share},
          {"weight_decay", adamw.weight_decay},
          {"clip", adamw.clip},
          {"beta1", adamw.beta1},
          {"beta2", adamw.beta2},
          {"epsilon", adamw.epsilon}};
}

inline Loss finite(const Loss& loss) {
  require(is_finite(loss.total()), "the loss is not finite; try a lower learning rate");
  return loss;
}

/// Computes the gradients of a batch and applies them.
template <class Scalar>
StepRecord take_step(Trainable<Scalar>& model, AdamW<Scalar>& optimizer, std::span<const Example> batch) {
  const auto start = std::chrono::steady_clock::now();
  const Loss loss = finite(model.compute_gradients(batch));
  const Update update = optimizer.step();
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  return {optimizer.steps_taken(), loss, update, seconds.count()};
}

}  // namespace detail

/// Trains with AdamW, validating and saving as it goes. An error names its step, and leaves the last
/// checkpoint.
template <class Scalar>
TrainResult train(Trainable<Scalar>& model, const Dataset& data, const TrainOptions& options = {}) {
  AdamW optimizer(model, options.steps, options.optimizer);
  const Batches batches(data, options.batch, options.seed, options.held_out);
  const std::vector<Example> held_out = batches.validation();
  const Index every = options.save_every.value_or(std::clamp(options.steps / 10, Index{1}, Index{500}));
  require(every > 0, "save_every must be positive, not {}", every);
  detail::TrainingLog log;
  std::optional<detail::RunFolder<Scalar>> folder;
  if (!options.out.empty()) {
    std::error_code absent;
    require(!std::filesystem::equivalent(options.out, model.origin().folder, absent),
            "{} is the folder that the model comes from; a run needs one of its own",
            detail::path_text(options.out));
    folder.emplace(options.out, model, optimizer, detail::settings_of(model, data, batches, options));
    folder->open(options.existing, log, data.tokenizer);
  }
  const auto validate = [&]() -> std::optional<double> {
    if (held_out.empty()) return std::nullopt;
    return detail::finite(model.evaluate(held_out)).cross_entropy;
  };

  TrainResult result;
  double tokens = 0;
  double seconds = 0;
  bool stopped = false;
  if (optimizer.steps_taken() >= options.steps) result.validation_loss = validate();
  while (optimizer.steps_taken() < options.steps && !stopped) {
    detail::within(std::format("step {}", optimizer.steps_taken() + 1), [&] {
      const std::vector<Example> batch = batches.batch(optimizer.steps_taken() + 1);
      StepRecord record = detail::take_step(model, optimizer, batch);
      const bool due = record.step % every == 0 || record.step == options.steps;
      if (due) record.validation_loss = validate();
      result.validation_loss = record.validation_loss;
      tokens += static_cast<double>(record.loss.tokens);
      seconds += record.seconds;
      log.add(record);
      stopped = options.progress && !options.progress(record);
      if (!folder || (!due && !stopped)) return;
      // Weights that the step ruined must not replace good ones.
      if (!record.validation_loss) detail::finite(model.evaluate(std::span(batch).first(1)));
      require(all_finite(kFormatOf<Scalar>, model.weights().data(), model.weights().size()),
              "the weights are not finite");
      folder->save();
      detail::write_text(folder->file(folder->kPicture), loss_curves_svg(log.curves, "Loss"));
    });
  }
  result.steps = optimizer.steps_taken();
  result.tokens_per_second = seconds > 0 ? tokens / seconds : 0;
  result.training = log.curves[0];
  result.validation = log.curves[1];
  return result;
}

}  // namespace gyre
