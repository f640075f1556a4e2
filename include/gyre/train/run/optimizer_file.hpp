#pragma once

#include <filesystem>
#include <memory>
#include <ostream>
#include <ranges>
#include <span>
#include <string>
#include <string_view>

#include "gyre/train/adamw.hpp"
#include "gyre/train/save.hpp"

// The optimizer's state as a file: a stored format, which docs/training.md describes. Every version that a
// release wrote must open for ever.

namespace gyre::detail {

inline constexpr std::string_view kOptimizerFormat = "gyre optimizer";
inline constexpr Index kOptimizerVersion = 1;

/// Calls `visit(name, tensor, numbers)` for each moment, under PyTorch's word for it.
template <class Scalar, class Visitor>
void for_each_moment(const Trainable<Scalar>& model, const AdamW<Scalar>& optimizer, const Visitor& visit) {
  for (const TrainedTensor& tensor : model.tensors()) {
    visit(tensor.name + ".exp_avg", tensor, optimizer.means().of(tensor));
    visit(tensor.name + ".exp_avg_sq", tensor, optimizer.squares().of(tensor));
  }
}

/// `settings`: all that a run's steps depend on, besides the model and these moments.
template <class Scalar>
void write_optimizer(const std::filesystem::path& path, const Trainable<Scalar>& model,
                     const AdamW<Scalar>& optimizer, const Json& settings) {
  SafetensorsWriter writer;
  writer.note("format", std::string(kOptimizerFormat));
  writer.note("version", std::to_string(kOptimizerVersion));
  writer.note("step", std::to_string(optimizer.steps_taken()));
  nlohmann::json idle = nlohmann::json::object();
  for (const auto& [tensor, steps] : std::views::zip(model.tensors(), optimizer.idle_steps())) {
    if (steps > 0) idle[tensor.name] = steps;
  }
  writer.note("idle_steps", idle.dump());
  writer.note("settings", settings.dump());
  for_each_moment(
      model, optimizer, [&](const std::string& name, const TrainedTensor& tensor, View<Scalar> numbers) {
        writer.add(name, tensor.shape, std::span<const Scalar>(numbers.data(), to_size(tensor.size())));
      });
  replace_file(path, [&](std::ostream& file) { writer.write(file); });
}

/// Reads a stored tensor that is of the model's own scalar.
template <class Scalar>
void read_exactly(const StoredTensor& stored, const View<Scalar>& numbers) {
  require(stored.format == kFormatOf<Scalar>, "{} is of type {}, not as the run wrote it",
          in_quotes(stored.name), stored.type);
  read_rows(stored, kFormatOf<Scalar>, numbers.row_data(0));
  require(all_finite(kFormatOf<Scalar>, numbers.data(), numbers.size()), "{} holds a NaN or an infinity",
          in_quotes(stored.name));
}

/// An open file of a version that this gyre reads. Its errors leave the name to the caller's `within`.
class OptimizerFile {
 public:
  explicit OptimizerFile(const std::filesystem::path& path)
      : tensors_(read_safetensors(std::make_shared<ByteSource>(path), &notes_)) {
    require(JsonNode(notes_)["format"].text_or("") == kOptimizerFormat,
            "it is not an optimizer's state from gyre");
    const Json version = note("version");
    require(JsonNode(version, "version").integer() == kOptimizerVersion,
            "it is of version {}, and this gyre reads up to {}; use a newer one", JsonNode(version).shown(),
            kOptimizerVersion);
  }

  /// Safetensors' notes are strings; these hold JSON.
  [[nodiscard]] Json note(std::string_view key) const { return parse_json(JsonNode(notes_)[key].text()); }

  template <class Scalar>
  void read_into(const Trainable<Scalar>& model, AdamW<Scalar>& optimizer) {
    TensorPicker picker(tensors_);
    for_each_moment(model, optimizer,
                    [&](const std::string& name, const TrainedTensor& tensor, View<Scalar> numbers) {
                      read_exactly(picker.take(name, tensor.shape), numbers);
                    });
    picker.require_all_taken();
    const Json step = note("step");
    const Json idle = note("idle_steps");
    const Index steps = JsonNode(step, "step").integer(0, Index{1} << 32);
    const auto idle_steps_of = [&](const TrainedTensor& tensor) {
      return JsonNode(idle, "idle_steps")[tensor.name].integer_or(0, 0, steps);
    };
    optimizer.resume_after(steps, {std::from_range, model.tensors() | std::views::transform(idle_steps_of)});
  }

 private:
  Json notes_;
  TensorTable tensors_;
};

}  // namespace gyre::detail
