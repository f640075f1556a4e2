#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/io/checkpoint.hpp"
#include "gyre/kernels/weights/sources.hpp"
#include "gyre/model/presets.hpp"

namespace gyre::detail {

/// What training starts from, and what it takes to save the result in the same form.
struct Origin {
  Config config;
  TensorSource weights;
  CheckpointLayout layout;
  Json keys = nullptr;                // of config.json; null if no config.json describes the model
  std::filesystem::path folder = {};  // with the tokenizer's files, if any
  PeftAdapter adapter = {};
  bool fresh = false;

  /// Those that hold what is trained.
  [[nodiscard]] const std::vector<TensorPlan>& stored_tensors() const {
    return adapter.modules ? adapter.tensors : layout.tensors;
  }
};

/// The layout that a new checkpoint gets.
inline CheckpointLayout layout_of(const Config& config, const TensorNames& names) {
  const TensorTable none;
  const TensorFinder finder(names, config, none);
  CheckpointLayout layout{{}, finder.base(), names.bases};
  plan_tensors(config, finder, [&](TensorPlan plan) { layout.tensors.push_back(std::move(plan)); });
  return layout;
}

/// The keys of a config that `make_config` made, and that was given at most a context length since; else
/// null.
inline Json native_keys(const Config& config) {
  const BlockConfig* block = config.blocks.empty() ? nullptr : &config.blocks.front();
  const auto* attention = block != nullptr ? block->find<AttentionConfig>() : nullptr;
  if (attention == nullptr || block->find<FfnConfig>() == nullptr) return nullptr;
  const std::vector<Index>& widths = block->ffn().widths;
  const Index sum = std::ranges::fold_left(widths, Index{0}, std::plus());
  for (const FfnKind kind : kFfnKinds) {
    for (const Index hidden : {sum, sum * 3 / 2, sum + 2, 2 * widths.front() + 2}) {
      Json keys{{"vocab_size", config.vocab_size},
                {"d_model", config.d_model},
                {"layers", config.layers()},
                {"heads", attention->heads},
                {"hidden", hidden},
                {"ffn", name_of(kind)},
                {"aux_coefficient", config.aux_coefficient}};
      if (config.context_length) keys["context_length"] = *config.context_length;
      try {
        if (read_native_config(JsonNode(keys), {}) == config) return keys;
      } catch (const Error&) {
        continue;  // these sizes make no model of this kind
      }
    }
  }
  return nullptr;
}

inline Origin origin_of(Config config, TensorSource weights, bool fresh = false) {
  CheckpointLayout layout = layout_of(config, {});
  Json keys = native_keys(config);
  return {std::move(config), std::move(weights), std::move(layout), std::move(keys), {}, {}, fresh};
}

/// As in transformers, a family's loss has its routers' term only if its config asks for their scores.
inline Config as_trained(Config config, std::string_view family, const Json& keys) {
  if (family != kNativeFamily && !JsonNode(keys)["output_router_logits"].flag_or(false))
    config.aux_coefficient = 0;
  return config;
}

/// A checkpoint; or a config alone, for fresh weights from `seed`.
inline Origin origin_at(const std::filesystem::path& path, const LoadOptions& options, std::uint64_t seed) {
  const std::filesystem::path folder = std::filesystem::canonical(model_folder(path));
  if (const std::optional alone = config_alone(path)) {
    const FamilyConfig read = alone->read(path_text(path), {});
    const Json keys = alone->settings().json();
    return {.config = as_trained(read.config, read.family, keys),
            .weights = random_weights(seed),
            .layout = layout_of(read.config, read.names),
            .keys = keys,
            .folder = folder,
            .fresh = true};
  }
  const Checkpoint checkpoint(path, options);
  return {.config = as_trained(checkpoint.config(), checkpoint.family(), checkpoint.keys()),
          .weights = checkpoint.base_source(options.progress),
          .layout = checkpoint.layout(),
          .keys = checkpoint.keys(),
          .folder = folder,
          .adapter = checkpoint.adapter()};
}

}  // namespace gyre::detail
