#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "gyre/io/config/hub_layer.hpp"

namespace gyre::detail {

/// A "model_type" of transformers: the values of absent keys, and how a layer differs from plain Llama.
struct Family {
  std::string_view name;
  struct {
    Index vocabulary, hidden, intermediate, layers, heads, positions;
  } sizes;
  std::optional<Index> kv_heads = {};  // empty: as many as heads
  std::optional<Index> head_dim = {};  // empty: hidden / heads
  double rope_base = 1e4;
  double epsilon = 1e-6;
  double aux_coefficient = 0;  // 0 for a family without routers
  bool tied_head = false;
  bool multipliers = false;  // scales the embedding and the logits
  void (*adapt)(const HubLayer&) = nullptr;
};

// clang-format off
inline constexpr std::array kFamilies{
  Family{.name = "llama", .sizes = {32000, 4096, 11008, 32, 32, 2048},
         .adapt = [](const HubLayer& layer) {
           layer.attention_bias();
           layer.mlp_bias();
         }},
  Family{.name = "mistral", .sizes = {32000, 4096, 14336, 32, 32, 131072}, .kv_heads = 8,
         .adapt = [](const HubLayer& layer) {
           layer.slide(layer.window(4096), true);
         }},
  Family{.name = "qwen2", .sizes = {151936, 4096, 22016, 32, 32, 32768}, .kv_heads = 32,
         .adapt = [](const HubLayer& layer) {
           layer.block.attention().qkv_bias = true;
           layer.slide(layer.switched_window(4096), layer.past_max_window_layers());
         }},
  Family{.name = "qwen3", .sizes = {151936, 4096, 22016, 32, 32, 32768}, .kv_heads = 32, .head_dim = 128,
         .adapt = [](const HubLayer& layer) {
           layer.attention_bias();
           layer.block.attention().qk_norm = QkNorm::per_head;
           layer.slide(layer.switched_window(4096), layer.past_max_window_layers());
         }},
  Family{.name = "smollm3", .sizes = {128256, 2048, 11008, 36, 16, 32768}, .kv_heads = 4,
         .rope_base = 2e6, .tied_head = true,
         .adapt = [](const HubLayer& layer) {
           layer.attention_bias();
           layer.mlp_bias();
           layer.skip_rope();
           layer.slide(layer.switched_window(std::nullopt), !layer.block.attention().rope);
         }},
  Family{.name = "granite", .sizes = {32000, 4096, 11008, 32, 32, 2048}, .multipliers = true,
         .adapt = [](const HubLayer& layer) {
           layer.attention_bias();
           layer.mlp_bias();
           layer.multipliers();
         }},
  Family{.name = "mixtral", .sizes = {32000, 4096, 14336, 32, 32, 131072}, .kv_heads = 8,
         .rope_base = 1e6, .epsilon = 1e-5, .aux_coefficient = 0.001,
         .adapt = [](const HubLayer& layer) {
           layer.block.attention().window = layer.window(std::nullopt);
           layer.route(/*experts=*/8, /*top_k=*/2, /*renormalize=*/true);
         }},
  Family{.name = "qwen2_moe", .sizes = {151936, 2048, 5632, 24, 16, 32768}, .kv_heads = 16,
         .aux_coefficient = 0.001,
         .adapt = [](const HubLayer& layer) {
           layer.block.attention().qkv_bias = layer.settings["qkv_bias"].flag_or(true);
           layer.slide(layer.switched_window(4096), layer.index % 2 == 0 && !layer.past_max_window_layers());
           layer.route_as_qwen(/*experts=*/60, /*top_k=*/4, /*width=*/1408);
           if (layer.block.ffn().sparse()) layer.share_expert(/*width=*/5632);
         }},
  Family{.name = "qwen3_moe", .sizes = {151936, 2048, 6144, 24, 32, 32768}, .kv_heads = 4,
         .aux_coefficient = 0.001,
         .adapt = [](const HubLayer& layer) {
           layer.attention_bias();
           layer.block.attention().qk_norm = QkNorm::per_head;
           layer.block.attention().window = layer.switched_window(4096);
           layer.route_as_qwen(/*experts=*/128, /*top_k=*/8, /*width=*/768);
         }},
  Family{.name = "olmoe", .sizes = {50304, 2048, 2048, 16, 16, 4096},
         .epsilon = 1e-5, .aux_coefficient = 0.01,
         .adapt = [](const HubLayer& layer) {
           layer.attention_bias();
           layer.block.attention().qk_norm = QkNorm::all_heads;
           layer.block.attention().clip = layer.settings["clip_qkv"].optional_number();
           layer.route(/*experts=*/64, /*top_k=*/8, layer.settings["norm_topk_prob"].flag_or(false));
         }},
  Family{.name = "granitemoe", .sizes = {32000, 4096, 11008, 32, 32, 2048},
         .aux_coefficient = 0.001, .multipliers = true,
         .adapt = [](const HubLayer& layer) {
           layer.attention_bias();
           layer.multipliers();
           layer.route(/*experts=*/8, /*top_k=*/2, /*renormalize=*/true);
         }},
};
// clang-format on

}  // namespace gyre::detail
