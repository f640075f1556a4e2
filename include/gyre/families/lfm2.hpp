#pragma once

#include <algorithm>

#include "gyre/families/common/llama_style.hpp"

namespace gyre::detail {

/// The config gives the width that an MLP without a gate would have.
inline Index read_lfm2_mlp_width(const JsonNode& settings, Index fallback) {
  const Index width = settings["block_ff_dim"].integer_or(fallback, 1, kMaxWidth);
  if (!settings["block_auto_adjust_ff_dim"].flag_or(true)) return width;
  const Index gated = 2 * width / 3;
  const JsonNode multiplier = settings["block_ffn_dim_multiplier"];
  if (multiplier.is_null() && !multiplier.is_absent()) return gated;
  const double scaled = multiplier.number_or(1) * static_cast<double>(gated);
  multiplier.expect(scaled >= 0 && scaled <= kMaxWidth, "a factor that leaves a width within range");
  return round_up(static_cast<Index>(scaled), settings["block_multiple_of"].integer_or(256, 1, kMaxWidth));
}

inline bool is_lfm2_convolution(const HubLayer& layer) {
  const JsonNode type = layer.item_of("layer_types");
  if (!type.is_null() && type.text() != "conv" && type.text() != "full_attention") type.refuse();
  const JsonNode attending = layer.settings["full_attn_idxs"];
  return !type.is_null() ? type.text() == "conv"
                         : !attending.is_null() && !std::ranges::contains(attending.integers(), layer.index);
}

/// Llama with norms of q and k, and a gated short convolution in place of most layers' attention.
inline Config read_lfm2(const JsonNode& settings) {
  Config config = read_llama_style(
      settings,
      {.sizes = {65536, 2560, 12288, 32, 32, 128000}, .kv_heads = 8, .rope_base = 1e6, .tied_head = true});
  config.norm_epsilon = settings["norm_eps"].number_or(1e-5);
  config.tied_head = settings["tie_embedding"].flag_or(config.tied_head);
  const ShortConvolutionConfig convolution{settings["conv_L_cache"].integer_or(3, 1, kMaxTaps),
                                           settings["conv_bias"].flag_or(false)};
  for (const HubLayer& layer : layers_of(settings, config)) {
    FfnConfig& ffn = layer.block.ffn();
    ffn.widths = {read_lfm2_mlp_width(settings, ffn.widths.front())};
    ffn.activation = Activation::silu;
    layer.block.attention().qk_norm = QkNorm::per_head;
    if (is_lfm2_convolution(layer)) layer.block.branches.front() = {.name = "conv", .mixer = convolution};
  }
  return config;
}

inline TensorNames lfm2_names() {
  TensorNames names = llama_names();
  names.model = replacing(names.model, {{"norm", "{base}embedding_norm"}});
  names.block = replacing(names.block, joined({{{"norm1", "operator_norm"},
                                                {"attention.o", "self_attn.out_proj"},
                                                {"attention.q_norm", "self_attn.q_layernorm"},
                                                {"attention.k_norm", "self_attn.k_layernorm"},
                                                {"conv.input_gate", "conv.in_proj", Storage::fused},
                                                {"conv.output_gate", "conv.in_proj", Storage::fused},
                                                {"conv.in", "conv.in_proj", Storage::fused},
                                                {"conv.convolution", "conv.conv"},
                                                {"conv.out", "conv.out_proj"},
                                                {"norm2", "ffn_norm"}},
                                               mlp_rules(is_dense, "feed_forward.", {"w1", "w3", "w2"})}));
  return names;
}

inline constexpr Family kLfm2{"lfm2", read_lfm2, lfm2_names};

}  // namespace gyre::detail
