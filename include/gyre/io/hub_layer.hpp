#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "gyre/io/settings.hpp"
#include "gyre/model/config.hpp"

namespace gyre::detail {

/// One layer of a transformers model, which starts as Llama's, and the steps by which families differ.
/// A step's arguments are the family's defaults.
struct HubLayer {
  const Settings& settings;
  Index index;
  BlockConfig& block;

  void attention_bias() const {
    block.attention.qkv_bias = block.attention.output_bias = settings.flag("attention_bias", false);
  }

  void mlp_bias() const { block.ffn.bias = settings.flag("mlp_bias", false); }

  void multipliers() const {
    block.attention.scale = settings.number("attention_multiplier", 1);
    block.residual_scale = settings.number("residual_multiplier", 1);
  }

  /// Null means no window, where an absent key means the default.
  [[nodiscard]] std::optional<Index> window(std::optional<Index> fallback) const {
    return settings.mentions("sliding_window") ? settings.get<Index>("sliding_window") : fallback;
  }

  [[nodiscard]] std::optional<Index> switched_window(std::optional<Index> fallback) const {
    return settings.flag("use_sliding_window", false) ? window(fallback) : std::nullopt;
  }

  [[nodiscard]] bool past_max_window_layers() const {
    return index >= settings.get<Index>("max_window_layers").value_or(28);
  }

  /// Gives this layer the window if "layer_types" says so, or without that list, the family's pattern.
  void slide(std::optional<Index> size, bool by_pattern) const {
    const auto type = settings.of_layer<std::string_view>("layer_types", index);
    if (!type) {
      if (by_pattern) block.attention.window = size;
    } else if (*type == "sliding_attention") {
      require(size.has_value(),
              "layer_types has sliding_attention, but sliding_window is null or use_sliding_window is false");
      block.attention.window = size;
    } else {
      require(*type == "full_attention" || *type == "attention",
              "layer_types has {}; gyre has full_attention and sliding_attention", in_quotes(*type));
    }
  }

  /// In "no_rope_layers", 1 means that the layer does rotate.
  void skip_rope() const {
    const auto listed = settings.of_layer<Index>("no_rope_layers", index);
    if (listed ? *listed == 0 : is_every("no_rope_layer_interval", 4)) block.attention.rope.reset();
  }

  [[nodiscard]] Index expert_count(Index fallback) const {
    return settings.integer("num_experts", settings.integer("num_local_experts", fallback, 0, kMaxExperts), 0,
                            kMaxExperts);
  }

  /// Replaces the one MLP by experts of its width.
  void route(Index experts, Index top_k, bool renormalize) const {
    const Index width = block.ffn.widths.front();
    const Index count = expert_count(experts);
    block.ffn.widths = std::vector<Index>(to_size(count), width);
    block.ffn.top_k = settings.integer("num_experts_per_tok", top_k, 1, count);
    block.ffn.renormalize = renormalize;
  }

  /// Qwen's layers may be dense among sparse ones.
  void route_as_qwen(Index experts, Index top_k, Index width) const {
    if (settings.find("mlp_only_layers") != nullptr) {
      for (const Index dense : settings.required<std::vector<Index>>("mlp_only_layers")) {
        if (dense == index) return;
      }
    }
    if (expert_count(experts) == 0 || !is_every("decoder_sparse_step", 1)) return;
    block.ffn.widths.front() = settings.integer("moe_intermediate_size", width, 1, kMaxWidth);
    route(experts, top_k, settings.flag("norm_topk_prob", false));
  }

  void share_expert(Index width) const {
    block.ffn.widths.push_back(settings.integer("shared_expert_intermediate_size", width, 1, kMaxWidth));
    block.ffn.shared_expert = true;
  }

 private:
  [[nodiscard]] bool is_every(const char* key, Index fallback) const {
    return (index + 1) % settings.integer(key, fallback, 1, kMaxWidth) == 0;
  }
};

}  // namespace gyre::detail
