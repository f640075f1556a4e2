#pragma once

#include <optional>
#include <vector>

#include "gyre/io/json/node.hpp"
#include "gyre/model/config.hpp"

namespace gyre::detail {

/// One layer of a transformers model, and the steps that several families take to read it.
/// A step's arguments are the family's defaults.
struct HubLayer {
  const JsonNode& settings;
  Index index;
  BlockConfig& block;

  void attention_bias() const {
    block.attention().qkv_bias = block.attention().output_bias = settings["attention_bias"].flag_or(false);
  }

  void mlp_bias() const { block.ffn().bias = settings["mlp_bias"].flag_or(false); }

  /// Null means no window, where an absent key means the default.
  [[nodiscard]] std::optional<Index> window(std::optional<Index> fallback) const {
    return !settings["sliding_window"].is_absent() ? settings["sliding_window"].optional_integer() : fallback;
  }

  [[nodiscard]] std::optional<Index> switched_window(std::optional<Index> fallback) const {
    return settings["use_sliding_window"].flag_or(false) ? window(fallback) : std::nullopt;
  }

  [[nodiscard]] bool past_max_window_layers() const {
    return index >= settings["max_window_layers"].integer_or(28);
  }

  /// Gives this layer the window if "layer_types" says so, or without that list, the family's pattern.
  void slide(std::optional<Index> size, bool by_pattern) const {
    const JsonNode type = item_of("layer_types");
    if (type.is_null()) {
      if (by_pattern) block.attention().window = size;
    } else if (type.text() == "sliding_attention") {
      require(size.has_value(),
              "layer_types has sliding_attention, but sliding_window is null or use_sliding_window is false");
      block.attention().window = size;
    } else {
      require(type.text() == "full_attention" || type.text() == "attention",
              "layer_types has {}; gyre has full_attention and sliding_attention", in_quotes(type.text()));
    }
  }

  /// The same in a family whose windows cannot be switched off.
  void must_slide(std::optional<Index> size, bool by_pattern) const {
    require(size || !by_pattern || !settings["layer_types"].is_null(),
            "sliding_window is null, but some layers have a window");
    slide(size, by_pattern);
  }

  [[nodiscard]] Index expert_count(Index fallback) const {
    return settings["num_experts"].integer_or(
        settings["num_local_experts"].integer_or(fallback, 0, kMaxExperts), 0, kMaxExperts);
  }

  /// Replaces the one MLP by experts of its width.
  void route(Index experts, Index top_k, bool renormalize) const {
    const Index width = block.ffn().widths.front();
    const Index count = expert_count(experts);
    block.ffn().widths = std::vector<Index>(to_size(count), width);
    block.ffn().top_k = settings["num_experts_per_tok"].integer_or(top_k, 1, count);
    block.ffn().renormalize = renormalize;
  }

  /// This layer's item in a list that has one for each layer. Null if there is no such list.
  [[nodiscard]] JsonNode item_of(const char* key) const {
    const JsonNode list = settings[key];
    if (list.is_null()) return {};
    require(index < std::ssize(list.list()), "{} has {} items, fewer than there are layers", key,
            list.size());
    const JsonNode item = list.items()[index];
    item.expect(!item.is_null(), "given for each layer");
    return item;
  }

  /// Whether this is the last of each n layers, where the key gives n.
  [[nodiscard]] bool is_every(const char* key, Index fallback) const {
    return (index + 1) % settings[key].integer_or(fallback, 1, kMaxWidth) == 0;
  }
};

/// Views of the config's blocks.
inline std::vector<HubLayer> layers_of(const JsonNode& settings, Config& config) {
  std::vector<HubLayer> layers;
  for (BlockConfig& block : config.blocks) layers.push_back({settings, std::ssize(layers), block});
  return layers;
}

}  // namespace gyre::detail
