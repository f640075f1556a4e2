#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "gyre/model/config.hpp"

namespace gyre {

class ThreadPool;

struct LoadOptions {
  Weights weights = Weights::stored;
  ThreadPool* pool = nullptr;  // packs the weights
  /// Replaces any config that the checkpoint has.
  std::optional<Config> config = {};
  /// A JSON object with keys of config.json: a whole config, or keys that override the checkpoint's.
  std::string config_json = {};
  /// Gives a tensor the name that gyre expects, or "" to drop it. Runs after the config's "tensor_names".
  std::function<std::string(const std::string& name)> rename = {};
  /// The key of the state dict in a training checkpoint that has several, such as "ema".
  std::string state_dict = {};
  /// Called on the loading thread as weights are read. Throw from it to cancel.
  std::function<void(Index bytes_read, Index bytes_in_all)> progress = {};
  Arithmetic arithmetic = Arithmetic::exact;
  /// The folder of a LoRA adapter as PEFT saves it, in place of any that lies beside the model.
  std::filesystem::path adapter = {};
  /// Replaces the config's context length. A model with long RoPE takes its long factors if this needs them.
  std::optional<Index> context_length = {};

  [[nodiscard]] BuildOptions build() const { return {weights, pool, arithmetic}; }
};

}  // namespace gyre
