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
#include <vector>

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
  std::vector<TensorPlan> tensors = {};  // of its file: each module's A and B, as parameters of those names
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

/// A module with no numbers yet, for a tensor that is one matrix of Linear kernels. Adds its A and B to
/// `tensors`.
inline LoraModule module_for(std::string name, const TensorPlan& plan, Index rank,
                             std::vector<TensorPlan>& tensors) {
  LoraModule module{std::move(name), {}, {}};
  std::map<std::string, Index> first_rows;
  Index rows = 0;
  for (const ParameterRows& piece : plan.matrices.front()) {
    const Parameter& parameter = piece.parameter;
    require(!plan.stacked && parameter.shape.size() == 2 && parameter.in_kernel &&
                parameter.part != Part::embedding,
            "gyre has no adapter for {}", in_quotes(plan.name));
    if (first_rows.try_emplace(parameter.name, rows).second) rows += parameter.rows();
  }
  module.parameters.append_range(first_rows);

  const Parameter a{peft_name(module.name, 'A'), {rank, plan.first_parameter().cols()}};
  const Parameter b{peft_name(module.name, 'B'), {rows, rank}};
  tensors.push_back(plan_of(a.name, {a, 0, rank}, false));
  std::vector<ParameterRows>& pieces = tensors.emplace_back(TensorPlan{b.name, {}}).matrices.emplace_back();
  for (const ParameterRows& piece : plan.matrices.front())
    pieces.push_back({b, first_rows[piece.parameter.name] + piece.first_row, piece.rows});
  require(tensors.back().shape() == b.shape, "gyre has no adapter for {}, which is a part of a matrix",
          in_quotes(plan.name));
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

inline Matrix<float> read_floats(const TensorPlan& plan, TensorPicker& picker, Index& bytes_left) {
  const StoredTensor& tensor = picker.take(plan.name, plan.shape());
  bytes_left -= tensor.rows() * tensor.cols();
  require(bytes_left >= 0, "its tensors repeat their storage");
  Matrix<double> wide(tensor.rows(), tensor.cols());
  for_each_piece(plan, plan.name, picker, [&](const ParameterRows& piece, const StoredTensor& rows) {
    read_rows(rows, Format::f64, &wide(piece.first_row, 0));
  });
  Matrix<float> numbers = wide.cast<float>();
  require(all_finite(Format::f32, numbers.data(), numbers.size()), "{} holds a NaN or an infinite weight",
          tensor.origin());
  return numbers;
}

inline PeftAdapter read_modules(WeightFiles files, const PeftConfig& config, const CheckpointLayout& layout) {
  LoraAdapter adapter;
  std::vector<TensorPlan> tensors;
  TensorPicker picker(files.tensors);
  std::set<const TensorPlan*> adapted;
  for (const auto& [name, plan] : modules_of(layout)) {
    if (!picker.has(peft_name(name, 'A')) || !picker.has(peft_name(name, 'B')) ||
        !adapted.insert(plan).second)
      continue;
    const auto rank = static_cast<Index>(std::clamp(config.rank(name), 1.0, double{kMaxWidth}));
    LoraModule& module = adapter.emplace_back(module_for(name, *plan, rank, tensors));
    module.a = read_floats(tensors.end()[-2], picker, files.bytes);
    module.b = read_floats(tensors.back(), picker, files.bytes);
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
  return {std::make_shared<const LoraAdapter>(std::move(adapter)), nullptr, std::move(tensors)};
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
  PeftAdapter adapter =
      within(path_text(file), [&] { return read_modules(std::move(files), config, layout); });
  adapter.keys = std::move(keys);
  return adapter;
}

}  // namespace gyre::detail
