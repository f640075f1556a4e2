#pragma once

#include <optional>
#include <string_view>

#include "gyre/families/common/llama_style.hpp"

namespace gyre::detail {

inline RopeConfig read_phi3_rope(const JsonNode& settings, Index head_dim, Index positions) {
  const RopeKeys keys = rope_keys_of(settings);
  const double share =
      keys["partial_rotary_factor"].number_or(settings["partial_rotary_factor"].number_or(1));
  RopeConfig rope{.base = keys["rope_theta"].number_or(settings["rope_theta"].number_or(1e4)),
                  .pairs = RopePairs::halves,
                  .width = turned_width(share, head_dim)};
  const std::string_view kind = keys.kind();
  if (kind == "default") return rope;
  require(kind == "longrope" || kind == "su" ||
              kind == "yarn",  // the last two are its older names in this family
          "rope_type is {}; this family has default and longrope", in_quotes(kind));
  rope.scaling = read_long_rope(
      keys, positions, settings["original_max_position_embeddings"].integer_or(4096, 2, kMaxPositions));
  return rope;
}

/// Llama with fused tensors, and RoPE that may be partial or long.
inline Config read_phi3(const JsonNode& settings) {
  Config config = read_llama_style(
      settings, {.sizes = {32064, 3072, 8192, 32, 32, 4096}, .rope_base = std::nullopt, .epsilon = 1e-5});
  for (const HubLayer& layer : layers_of(settings, config)) {
    AttentionConfig& attention = layer.block.attention();
    attention.rope = read_phi3_rope(settings, attention.head_dim, config.context_length.value_or(0));
    attention.window = layer.window(std::nullopt);
  }
  return config;
}

inline TensorNames phi3_names() {
  TensorNames names = llama_names();
  names.block = joined({{{"attention.q", "self_attn.qkv_proj", Storage::fused},
                         {"attention.k", "self_attn.qkv_proj", Storage::fused},
                         {"attention.v", "self_attn.qkv_proj", Storage::fused},
                         {"ffn.experts.{expert}.gate", "mlp.gate_up_proj", Storage::fused},
                         {"ffn.experts.{expert}.up", "mlp.gate_up_proj", Storage::fused}},
                        names.block});
  return names;
}

inline constexpr Family kPhi3{"phi3", read_phi3, phi3_names};

}  // namespace gyre::detail
