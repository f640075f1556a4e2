#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "gyre/io/adapter/peft_config.hpp"
#include "gyre/io/config/config_files.hpp"
#include "gyre/io/tensors/layout.hpp"
#include "gyre/io/tensors/read_rows.hpp"
#include "gyre/io/tensors/tensor_picker.hpp"
#include "gyre/io/weight_files.hpp"
#include "gyre/kernels/weights/adapter.hpp"

// A LoRA adapter as PEFT saves it: a folder with a config, and two tensors for each module.

namespace gyre::detail {

inline constexpr std::string_view kAdapterWeights = "adapter_model.safetensors";
inline constexpr std::string_view kPickledAdapter = "adapter_model.bin";
inline constexpr std::string_view kPeftPrefix = "base_model.model.";

/// `factor` is 'A' or 'B'.
inline std::string peft_name(std::string_view module, char factor) {
  return std::format("{}{}.lora_{}.weight", kPeftPrefix, module, factor);
}

/// An adapter and the keys of its config.
struct PeftAdapter {
  std::shared_ptr<const LoraAdapter> modules = {};  // null for none
  Json keys = nullptr;
};

inline bool holds_adapter(const std::filesystem::path& folder) {
  return std::ranges::any_of(std::array{kAdapterConfig, kAdapterWeights, kPickledAdapter},
                             [&](std::string_view name) { return folder_lists(folder, name); });
}

/// For a folder that has no base model.
inline void refuse_lone_adapter(const std::filesystem::path& folder) {
  if (!holds_adapter(folder)) return;
  const std::filesystem::path config = path_in(folder, kAdapterConfig);
  const Json keys = is_listed(config) ? read_settings(config, kConfigLimits) : Json();
  const std::string_view base =
      within(path_text(config), [&] { return JsonNode(keys)["base_model_name_or_path"].text_or(""); });
  fail("{}: it holds only a LoRA adapter; load its base model{}, and give this folder as the adapter",
       path_text(folder), base.empty() ? ", which it does not name" : ", " + in_quotes(base));
}

/// A module with no numbers yet, for a tensor that is one matrix of Linear kernels.
inline LoraModule module_for(std::string name, const TensorPlan& plan) {
  LoraModule module{std::move(name), {}, {}};
  Index rows = 0;
  for (const ParameterRows& piece : plan.matrices.front()) {
    const Parameter& parameter = piece.parameter;
    require(!plan.stacked && parameter.shape.size() == 2 && piece.rows == parameter.rows() &&
                parameter.in_kernel && parameter.part != Part::embedding,
            "gyre has no adapter for {}", in_quotes(plan.name));
    module.parameters.emplace_back(parameter.name, std::exchange(rows, rows + piece.rows));
  }
  module.a.resize(0, plan.first_parameter().cols());
  module.b.resize(rows, 0);
  return module;
}

/// The tensors of a base by each name that PEFT may have for their modules, with or without a head around
/// them.
inline std::map<std::string, const TensorPlan*> modules_of(const CheckpointLayout& layout) {
  constexpr std::string_view kWeight = ".weight";
  std::map<std::string, const TensorPlan*> modules;
  for (const TensorPlan& plan : layout.tensors) {
    if (!plan.name.ends_with(kWeight)) continue;
    const std::string name = plan.name.substr(0, plan.name.size() - kWeight.size());
    modules[name] = &plan;
    if (!name.starts_with(layout.base)) continue;
    for (const std::string_view base : layout.bases)
      modules[std::string(base) + name.substr(layout.base.size())] = &plan;
  }
  return modules;
}

inline Matrix<float> read_floats(const StoredTensor& tensor) {
  Matrix<double> wide(tensor.rows(), tensor.cols());
  read_rows(tensor, Format::f64, wide.data());
  Matrix<float> numbers = wide.cast<float>();
  require(all_finite(Format::f32, numbers.data(), numbers.size()), "{} holds a NaN or an infinite weight",
          tensor.origin());
  return numbers;
}

inline LoraAdapter read_modules(WeightFiles files, const PeftConfig& config, const CheckpointLayout& layout) {
  LoraAdapter adapter;
  TensorPicker picker(files.tensors);
  std::set<const TensorPlan*> adapted;
  for (const auto& [name, plan] : modules_of(layout)) {
    if (!picker.has(peft_name(name, 'A')) || !picker.has(peft_name(name, 'B')) ||
        !adapted.insert(plan).second)
      continue;
    LoraModule& module = adapter.emplace_back(module_for(name, *plan));
    const auto rank = static_cast<Index>(std::clamp(config.rank(name), 1.0, double{kMaxWidth}));
    const StoredTensor& a = picker.take(peft_name(name, 'A'), {rank, module.a.cols()});
    const StoredTensor& b = picker.take(peft_name(name, 'B'), {module.b.rows(), rank});
    files.bytes -= rank * (module.a.cols() + module.b.rows());
    require(files.bytes >= 0, "its tensors repeat their storage");
    module.a = read_floats(a);
    module.b = read_floats(b);
    module.scale = config.scale(name);
    require(is_finite(module.scale), "the scale of {} is {}", name, module.scale);
  }
  SomeNames unused;
  for (const auto& [name, tensor] : files.tensors) {
    require(!name.ends_with(".base_layer.weight"),
            "{} would replace a weight of the base; save the adapter with save_embedding_layers=False",
            in_quotes(name));
    if (!tensor.taken) unused.add(name);
  }
  require(unused.count() == 0, "{} {} no pair of LoRA matrices on a linear layer of this base model", unused,
          unused.count() > 1 ? "belong to" : "belongs to");
  require(!adapter.empty(), "it has no tensors");
  return adapter;
}

/// `path` is the adapter's folder, or a file in it.
inline PeftAdapter read_adapter(const std::filesystem::path& path, const CheckpointLayout& layout) {
  const std::filesystem::path folder = model_folder(path);
  const bool pickled = !folder_lists(folder, kAdapterWeights) && folder_lists(folder, kPickledAdapter);
  const std::filesystem::path config_file = path_in(folder, kAdapterConfig);
  const bool names_weights = !is_folder(path) && path.extension() != ".json";
  const std::filesystem::path file =
      names_weights ? path : path_in(folder, pickled ? kPickledAdapter : kAdapterWeights);
  for (const std::filesystem::path& each : {config_file, file})
    require(is_listed(each), "{}: a LoRA adapter needs this file, and it is missing", path_text(each));

  Json keys = read_settings(config_file, kConfigLimits);
  const PeftConfig config = within(path_text(config_file), [&] { return PeftConfig(JsonNode(keys)); });
  WeightFiles files = read_weight_file(file, "");
  return {within(path_text(file),
                 [&] {
                   return std::make_shared<const LoraAdapter>(read_modules(std::move(files), config, layout));
                 }),
          std::move(keys)};
}

}  // namespace gyre::detail
