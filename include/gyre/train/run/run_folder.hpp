#pragma once

#include <algorithm>
#include <filesystem>
#include <format>
#include <functional>
#include <memory>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/train/run/optimizer_file.hpp"
#include "gyre/train/run/training_log.hpp"

// The files of a run. A checkpoint is two of them, and no system replaces two at once. So the optimizer's
// file is named for its step and written first; then the weights, which note that step, take their place in
// one rename; and only then does the earlier optimizer's file go.

namespace gyre {

/// What to do about a run that is in the folder already.
enum class ExistingRun { refuse, resume, overwrite };

namespace detail {

template <class Scalar>
class RunFolder {
 public:
  static constexpr std::string_view kLog = "log.csv";
  static constexpr std::string_view kPicture = "loss.svg";

  /// The model and the optimizer must outlive it.
  RunFolder(std::filesystem::path folder, Trainable<Scalar>& model, AdamW<Scalar>& optimizer, Json settings)
      : folder_(std::move(folder)), model_(model), optimizer_(optimizer), settings_(std::move(settings)) {}

  [[nodiscard]] std::filesystem::path file(std::string_view name) const { return path_in(folder_, name); }

  /// Readies the folder and its log, and loads any checkpoint that is to be resumed.
  void open(ExistingRun existing, TrainingLog& log, const std::string& tokenizer) {
    require_no_others_work(existing);
    const bool has_weights = is_listed(file(kModelWeights)) || is_listed(file(kAdapterWeights));
    if (existing == ExistingRun::resume && has_weights) {
      load();
      return log.open(file(kLog), optimizer_.steps_taken());
    }
    require(existing != ExistingRun::resume || !is_listed(file(kPicture)),  // which is drawn after a save
            "{} holds a run that has lost its {}; put that back, or overwrite the run", path_text(folder_),
            weights_name(model_));
    for (const std::string_view name :
         kCompanions) {  // a user may have added it, and it may not fit this model
      const bool replaced = (!model_.origin().folder.empty() && folder_lists(model_.origin().folder, name)) ||
                            (name == "tokenizer.json" && !tokenizer.empty());
      require(replaced || model_.has_adapter() || !is_listed(file(name)),
              "{} holds {}, which the new run would not replace; remove it first", path_text(folder_), name);
    }
    writing(folder_, [&] { std::filesystem::create_directories(folder_); });
    log.open(file(kLog), 0);  // first, since it marks the folder as a run's
    remove_if([](std::string_view name) { return name != kLog; });
    if (!tokenizer.empty() && !model_.has_adapter()) write_text(file("tokenizer.json"), tokenizer);
    save_description(model_, folder_);
  }

  void save() const {
    const std::string state = optimizer_name(optimizer_.steps_taken());
    write_optimizer(file(state), model_, optimizer_, settings_);
    SafetensorsWriter writer = as_stored(model_, model_.trained_weights().values);
    writer.note("step", std::to_string(optimizer_.steps_taken()));
    replace_file(file(weights_name(model_)), [&](std::ostream& out) { writer.write(out); });
    remove_if([&](std::string_view name) { return is_optimizer_file(name) && name != state; });
  }

 private:
  static std::string optimizer_name(Index step) { return std::format("optimizer.{}.safetensors", step); }
  static bool is_optimizer_file(std::string_view name) {
    return name.starts_with("optimizer.") && name.ends_with(".safetensors");
  }
  static bool is_draft(std::string_view name) {
    return name.starts_with(kDraftPrefix) && name.ends_with(kDraftEnding);
  }

  /// Those in the folder that every run writes, weights first.
  [[nodiscard]] std::vector<std::string> own_files() const {
    std::vector<std::string> names;
    if (!is_folder(folder_)) return names;
    for (const std::string_view name :
         {kModelWeights, kAdapterWeights, kModelConfig, kAdapterConfig, kLog, kPicture}) {
      if (is_listed(file(name))) names.emplace_back(name);
    }
    names.append_range(folder_entries(folder_) | std::views::filter(is_optimizer_file));
    return names;
  }

  void require_no_others_work(ExistingRun existing) const {
    if (!is_folder(folder_)) return;
    std::vector<std::string> names = own_files();
    if (TrainingLog::is_at(file(kLog)) || std::ranges::any_of(names, is_optimizer_file)) {
      return require(existing != ExistingRun::refuse,
                     "{} holds a run; resume it, overwrite it, or choose another folder", path_text(folder_));
    }
    names.append_range(folder_entries(folder_) | std::views::filter([](std::string_view name) {
                         return name.ends_with(".safetensors") || name.starts_with("pytorch_model") ||
                                name == kPickledAdapter || std::ranges::contains(kCompanions, name);
                       }));
    if (!names.empty())
      fail("{} holds {}, which is of no run; choose another folder", path_text(folder_), names.front());
  }

  /// Of a run's files. Drafts that a kill left go too.
  template <class Predicate>
  void remove_if(const Predicate& unwanted) const {
    std::vector<std::string> names = own_files();
    std::erase_if(names, std::not_fn(unwanted));
    names.append_range(folder_entries(folder_) | std::views::filter(is_draft));
    for (const std::string& name : names) writing(file(name), [&] { std::filesystem::remove(file(name)); });
  }

  static void require_same(const Json& stored, const Json& asked) {
    for (const Json* keys : {&asked, &stored}) {
      for (const auto& [key, value] : JsonNode(*keys).members()) {
        if (key == "base_model_name_or_path") continue;  // a base may move; its checksum tells
        const JsonNode then = JsonNode(stored)[key];
        const JsonNode now = JsonNode(asked)[key];
        require(then.json() == now.json(), "the run was started with {} = {}, and cannot go on with {}",
                then.path(), then.shown(), now.shown());
      }
    }
  }

  void load() {
    const std::filesystem::path weights = file(weights_name(model_));
    require(is_listed(weights), "{} holds a run {} an adapter", path_text(folder_),
            model_.has_adapter() ? "without" : "with");
    if (const Json keys = saved_keys(model_); !keys.is_null()) {
      const Json stored = read_settings(file(config_name(model_)), kConfigLimits);
      within(path_text(file(config_name(model_))), [&] { require_same(stored, keys); });
    }
    Json notes;
    TensorTable tensors = within(
        path_text(weights), [&] { return read_safetensors(std::make_shared<ByteSource>(weights), &notes); });
    const std::filesystem::path state = within(path_text(weights), [&] {
      const Json step = parse_json(JsonNode(notes, "its notes")["step"].text());
      return file(optimizer_name(JsonNode(step, "step").integer()));
    });
    within(path_text(state), [&] {
      OptimizerFile stored(state);
      require_same(stored.note("settings"), settings_);
      stored.read_into(model_, optimizer_);
    });
    within(path_text(weights), [&] { read_weights(tensors); });
  }

  void read_weights(TensorTable& tensors) {
    TensorPicker picker(tensors);
    for (const TensorPlan& plan : model_.origin().stored_tensors()) {
      for_each_piece(plan, plan.name, picker, [&](const ParameterRows& piece, const StoredTensor& rows) {
        read_exactly(rows, model_.weight(piece.parameter.name).slice(piece.first_row, piece.rows));
      });
    }
  }

  std::filesystem::path folder_;
  Trainable<Scalar>& model_;
  AdamW<Scalar>& optimizer_;
  Json settings_;
};

}  // namespace detail
}  // namespace gyre
