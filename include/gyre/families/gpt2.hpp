#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "gyre/families/common/family.hpp"
#include "gyre/families/common/hub_layer.hpp"
#include "gyre/io/config/common_settings.hpp"

namespace gyre::detail {

/// LayerNorm, learned positions, an MLP with no gate, and biases throughout.
inline Config read_gpt2(const JsonNode& settings) {
  require(!settings["add_cross_attention"].flag_or(false),
          "add_cross_attention is true; gyre has no cross attention");
  const auto either = [&](const char* alias, const char* key) {  // as in transformers, the alias wins
    return settings[settings[alias].is_null() ? key : alias];
  };
  const Index width = either("hidden_size", "n_embd").integer_or(768, 1, kMaxWidth);
  const Index heads = either("num_attention_heads", "n_head").integer_or(12, 1, kMaxWidth);
  const Index layers = either("num_hidden_layers", "n_layer").integer_or(12, 0, kMaxLayers);
  const Index positions = either("max_position_embeddings", "n_positions").integer_or(1024, 1, kMaxPositions);
  require(width % heads == 0, "n_head is {}; it must divide n_embd, {}", heads, width);

  const BlockConfig block =
      pre_norm_block({.heads = heads,
                      .kv_heads = heads,
                      .head_dim = width / heads,
                      .rope = std::nullopt,
                      .qkv_bias = true,
                      .output_bias = true},
                     {.widths = {settings["n_inner"].integer_or(4 * width, 1, kMaxWidth)},
                      .activation = read_activation(settings, "activation_function", Activation::gelu_tanh),
                      .bias = true});
  Config config{.vocab_size = settings["vocab_size"].integer_or(50257, 1, kMaxVocabulary),
                .d_model = width,
                .blocks = std::vector(to_size(layers), block),
                .norm = NormKind::layer,
                .norm_epsilon = settings["layer_norm_epsilon"].number_or(1e-5),
                .learned_positions = positions,
                .tied_head = settings["tie_word_embeddings"].flag_or(true),
                .context_length = positions};
  add_stop_tokens(settings, config);

  const bool by_width = settings["scale_attn_weights"].flag_or(true);
  const bool by_layer = settings["scale_attn_by_inverse_layer_idx"].flag_or(false);
  if (by_width && !by_layer) return config;  // attention's own scale
  for (const HubLayer& layer : layers_of(settings, config)) {
    AttentionConfig& attention = layer.block.attention();
    const double scale = by_width ? 1 / std::sqrt(static_cast<double>(attention.head_dim)) : 1;
    attention.scale = by_layer ? scale / static_cast<double>(layer.index + 1) : scale;
  }
  return config;
}

inline TensorNames gpt2_names() {
  const auto conv1d = [](const char* parameter, const char* tensor, Storage storage = Storage::whole) {
    return TensorRule{.parameter = parameter, .tensor = tensor, .storage = storage, .transposed = true};
  };
  return {.bases = {"transformer.", ""},
          .model = {{"embedding", "{base}wte"},
                    {"positions", "{base}wpe"},
                    {"norm", "{base}ln_f"},
                    {"head", "lm_head"}},
          .block_prefix = "{base}h.{layer}.",
          .block = {{"norm1", "ln_1"},
                    conv1d("attention.q", "attn.c_attn", Storage::fused),
                    conv1d("attention.k", "attn.c_attn", Storage::fused),
                    conv1d("attention.v", "attn.c_attn", Storage::fused),
                    conv1d("attention.o", "attn.c_proj"),
                    {"norm2", "ln_2"},
                    conv1d("ffn.experts.{expert}.up", "mlp.c_fc"),
                    conv1d("ffn.experts.{expert}.down", "mlp.c_proj")},
          .ignored = {"{base}h.{layer}.attn.bias", "{base}h.{layer}.attn.masked_bias"}};  // the causal mask
}

inline constexpr Family kGpt2{"gpt2", read_gpt2, gpt2_names};

}  // namespace gyre::detail
