#pragma once

#include <cmath>
#include <optional>
#include <ranges>

#include "gyre/families/common/llama_style.hpp"

namespace gyre::detail {

inline RopeConfig read_gemma4_rope(const JsonNode& settings, bool slides, Index positions) {
  RopeConfig rope{.base = slides ? 1e4 : 1e6, .pairs = RopePairs::halves};
  if (settings["rope_parameters"].is_null()) {
    if (!slides) rope.scaling = ProportionalScaling{.share = 0.25};
    return rope;
  }
  const RopeKeys keys{settings["rope_parameters"][slides ? "sliding_attention" : "full_attention"]};
  rope.base = keys["rope_theta"].number();
  if (keys.kind() != "proportional") {
    require_whole_heads(settings, keys);
    return read_scaling(keys, rope, positions);
  }
  rope.scaling = ProportionalScaling{keys["partial_rotary_factor"].number_or(1), keys["factor"].number_or(1)};
  return rope;
}

/// "per_layer_config" has keys that differ in some layers, by the layer's number.
inline void read_gemma4_heads(const HubLayer& layer) {
  AttentionConfig& attention = layer.block.attention();
  const JsonNode overrides = layer.settings["per_layer_config"];
  require_in_range(overrides.size(), 0, kMaxLayers, "the number of layers in per_layer_config");
  if (overrides.is_absent() && !attention.window)
    attention.head_dim = layer.settings["global_head_dim"].integer_or(512, 1, kMaxWidth);
  for (const auto& [number, keys] : overrides.members()) {
    if (number_in(number) != layer.index) continue;
    for (const auto& [key, value] : keys.members()) {
      if (key != "head_dim" && key != "num_key_value_heads") value.refuse();
      (key == "head_dim" ? attention.head_dim : attention.kv_heads) = value.integer(1, kMaxWidth);
    }
  }
}

/// Each of the last layers reads the keys and values of the last earlier one that has its window.
inline void share_gemma4_caches(const JsonNode& settings, Config& config) {
  const Index owners = config.layers() - settings["num_kv_shared_layers"].integer_or(0, 0, config.layers());
  for (const HubLayer& layer : layers_of(settings, config) | std::views::drop(owners)) {
    SharedAttentionConfig shared{layer.block.attention(), owners - 1};
    while (shared.layer >= 0 && config.blocks[to_size(shared.layer)].attention().window != shared.window)
      --shared.layer;
    require(shared.layer >= 0, "num_kv_shared_layers leaves layer {} no cache to share", layer.index);
    layer.block.branches.front().mixer = shared;
    if (settings["use_double_wide_mlp"].flag_or(false)) layer.block.ffn().widths.front() *= 2;
  }
}

/// Norms around each mixer and of q, k and v; an input for each layer; and caches that layers share.
inline Config read_gemma4_text(const JsonNode& settings) {
  for (const char* key : {"enable_moe_block", "attention_k_eq_v"}) {
    if (settings[key].flag_or(false)) settings[key].refuse();
  }
  if (settings["use_bidirectional_attention"].text_or("vision") != "vision")
    settings["use_bidirectional_attention"].refuse();
  Config config = read_llama_style(settings, {.sizes = {262144, 2304, 9216, 30, 8, 131072},
                                              .kv_heads = 4,
                                              .head_dim = 256,
                                              .rope_base = std::nullopt,
                                              .tied_head = true,
                                              .activation_key = "hidden_activation",
                                              .activation = Activation::gelu_tanh});
  config.embedding_scale = std::sqrt(static_cast<double>(config.d_model));
  config.logit_soft_cap = settings["final_logit_softcapping"].optional_number();
  config.layer_input_width = settings["hidden_size_per_layer_input"].integer_or(256, 0, kMaxWidth);
  require(config.layer_input_width == 0 ||
              settings["vocab_size_per_layer_input"].integer_or(262144) == config.vocab_size,
          "vocab_size_per_layer_input must be vocab_size, {}", config.vocab_size);
  for (const HubLayer& layer : layers_of(settings, config)) {
    layer.attention_bias();
    if (layer.index + 1 < config.layers()) layer.must_slide(layer.window(512), layer.index % 6 != 5);
    read_gemma4_heads(layer);
    AttentionConfig& attention = layer.block.attention();
    attention.rope =
        read_gemma4_rope(settings, attention.window.has_value(), config.context_length.value_or(0));
    attention.scale = 1;
    attention.qk_norm = QkNorm::per_head;
    attention.value_norm = true;
    const LayerInputGateConfig gate{config.layer_input_width, layer.block.ffn().activation};
    if (gate.width > 0) layer.block.branches.push_back({.name = "layer_input", .mixer = gate, .norm = false});
    for (BranchConfig& branch : layer.block.branches) branch.output_norm = true;
    layer.block.gain = true;
  }
  share_gemma4_caches(settings, config);
  return config;
}

inline TensorNames gemma4_names() {
  TensorNames names = llama_names();
  names.model = replacing(names.model, {{"layer_inputs.embedding", "{base}embed_tokens_per_layer"},
                                        {"layer_inputs.projection", "{base}per_layer_model_projection"},
                                        {"layer_inputs.norm", "{base}per_layer_projection_norm"}});
  names.block = replacing(names.block, {{"output_norm1", "post_attention_layernorm"},
                                        {"norm2", "pre_feedforward_layernorm"},
                                        {"output_norm2", "post_feedforward_layernorm"},
                                        {"layer_input.gate", "per_layer_input_gate"},
                                        {"layer_input.out", "per_layer_projection"},
                                        {"output_norm3", "post_per_layer_input_norm"},
                                        {"gain", "layer_scalar"}});
  // Checkpoints have these in the layers that share a cache, too.
  names.ignored = {"{base}layers.{layer}.self_attn.k_proj", "{base}layers.{layer}.self_attn.v_proj",
                   "{base}layers.{layer}.self_attn.k_norm"};
  return names;
}

inline constexpr Family kGemma4Text{.name = "gemma4_text",
                                    .read = read_gemma4_text,
                                    .names = gemma4_names,
                                    .wrapper = "gemma4",
                                    .reads_per_layer_config = true};

}  // namespace gyre::detail
