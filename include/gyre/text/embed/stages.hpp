#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/io/folder.hpp"
#include "gyre/io/tensors/parameter_reader.hpp"
#include "gyre/io/tensors/tensor_picker.hpp"
#include "gyre/io/weight_files.hpp"
#include "gyre/kernels/pooling.hpp"
#include "gyre/kernels/projections.hpp"
#include "gyre/kernels/weights/weight_reader.hpp"

// The modules of sentence-transformers that follow the model, each read from its own config.json.

namespace gyre::detail {

/// Several modes stand side by side in the result.
struct PoolingStage {
  std::vector<Pooling> modes;
  bool includes_prompt = true;
};

inline PoolingStage read_pooling(const JsonNode& settings) {
  struct Mode {
    std::string_view name, flag;  // as newer and older versions save it
    Pooling pooling;
  };
  constexpr std::array<Mode, 6> kModes{
      {{"cls", "pooling_mode_cls_token", Pooling::first},
       {"max", "pooling_mode_max_tokens", Pooling::max},
       {"mean", "pooling_mode_mean_tokens", Pooling::mean},
       {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", Pooling::sqrt_mean},
       {"weightedmean", "pooling_mode_weightedmean_tokens", Pooling::weighted_mean},
       {"lasttoken", "pooling_mode_lasttoken", Pooling::last}}};
  PoolingStage stage{{}, settings["include_prompt"].flag_or(true)};
  const auto add = [&](const JsonNode& name) {
    const auto mode = std::ranges::find(kModes, name.text(), &Mode::name);
    if (mode == kModes.end()) name.refuse();
    stage.modes.push_back(mode->pooling);
  };
  const JsonNode named = settings["pooling_mode"];
  if (named.json().is_array()) {
    require_in_range(named.size(), 1, std::ssize(kModes), "the number of pooling modes");
    std::ranges::for_each(named.items(), add);
  } else if (!named.is_null()) {
    add(named);
  } else {
    for (const Mode& mode : kModes) {
      if (settings[mode.flag].flag_or(false)) stage.modes.push_back(mode.pooling);
    }
  }
  if (stage.modes.empty()) stage.modes = {Pooling::mean};
  return stage;
}

/// From vectors [texts, any width] to out [texts, width].
struct VectorStage {
  Index width;
  std::function<void(View<const float> vectors, View<float> out, Workspace& workspace)> apply;
};

/// x / max(|x|, 1e-12)
inline VectorStage normalize_stage(Index width) {
  const auto count = static_cast<double>(width);
  const RmsNorm<float> norm(Matrix<double>::Constant(1, width, 1 / std::sqrt(count)), 1e-24 / count);
  return {width,
          [norm](auto vectors, auto out, Workspace& workspace) { norm.apply(vectors, out, workspace); }};
}

/// From the path of a class in torch.nn.
inline Activation read_torch_activation(const JsonNode& path) {
  constexpr std::array<std::pair<std::string_view, Activation>, 6> kClasses{
      {{".Identity", Activation::identity},
       {".Tanh", Activation::tanh},
       {".ReLU", Activation::relu},
       {".GELU", Activation::gelu},
       {".SiLU", Activation::silu},
       {".Sigmoid", Activation::sigmoid}}};
  if (path.is_null()) return Activation::tanh;
  for (const auto& [ending, activation] : kClasses) {
    if (path.text().starts_with("torch.") && path.text().ends_with(ending)) return activation;
  }
  path.refuse();
}

/// `folder` has its weights.
inline VectorStage read_dense(const JsonNode& settings, const std::filesystem::path& folder, Index inputs) {
  if (settings["use_residual"].flag_or(false)) settings["use_residual"].refuse();
  require(settings["in_features"].integer() == inputs, "in_features is {}, but the stage before it gives {}",
          settings["in_features"].integer(), inputs);
  const Index outputs = settings["out_features"].integer(1, kMaxWidth);
  const Activation activation = read_torch_activation(settings["activation_function"]);

  const bool is_pickled =
      !folder_lists(folder, "model.safetensors") && folder_lists(folder, "pytorch_model.bin");
  WeightFiles file =
      read_weight_file(path_in(folder, is_pickled ? "pytorch_model.bin" : "model.safetensors"), "");
  TensorPicker picker(file.tensors);
  WeightReader<float> weights([&](const std::string& name, const std::vector<Index>& shape) {
    ParameterReader stored({&picker.take(name, shape), 1});
    const auto read = [stored](Index first_row, Index rows, void* into) mutable {
      stored.read(first_row, rows, static_cast<std::byte*>(into));
    };
    return TensorReader{stored.format(), read, stored.top().origin()};
  });
  const Linear<float> dense = weights.linear("linear", outputs, inputs, settings["bias"].flag_or(true));
  picker.require_all_taken();
  return {outputs, [=](View<const float> vectors, View<float> out, Workspace& workspace) {
            linear(vectors, {{dense, out, activation}}, workspace);
          }};
}

}  // namespace gyre::detail
