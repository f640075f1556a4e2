#pragma once

#include <optional>
#include <vector>

#include "gyre/families/common/family.hpp"
#include "gyre/families/common/hub_layer.hpp"
#include "gyre/families/common/llama_names.hpp"
#include "gyre/io/config/common_settings.hpp"
#include "gyre/io/config/rope_settings.hpp"

namespace gyre::detail {

/// The values that a family gives to Llama's keys when they are absent.
struct LlamaDefaults {
  struct {
    Index vocabulary, hidden, intermediate, layers, heads, positions;
  } sizes;
  std::optional<Index> kv_heads = {};     // empty: as many as heads
  std::optional<Index> head_dim = {};     // empty: hidden / heads
  std::optional<double> rope_base = 1e4;  // empty: the family reads RoPE's keys itself
  double epsilon = 1e-6;
  double aux_coefficient = 0;  // 0 for a family without routers
  bool tied_head = false;
  const char* activation_key = "hidden_act";
  Activation activation = Activation::silu;
};

inline BlockConfig read_llama_block(const JsonNode& settings, const LlamaDefaults& defaults,
                                    const Config& model) {
  const Index heads = settings["num_attention_heads"].integer_or(defaults.sizes.heads, 1, kMaxWidth);
  // A null means as many as heads in every family.
  const Index kv_heads =
      !settings["num_key_value_heads"].is_absent() ? heads : defaults.kv_heads.value_or(heads);
  const Index head_dim = defaults.head_dim.value_or(model.d_model / heads);
  const auto rope_of = [&](double base) {
    return read_rope(settings, {.base = base, .pairs = RopePairs::halves}, model.context_length.value_or(0));
  };
  return pre_norm_block(
      {.heads = heads,
       .kv_heads = settings["num_key_value_heads"].integer_or(kv_heads, 1, heads),
       .head_dim = settings["head_dim"].integer_or(head_dim, 1, kMaxWidth),
       .rope = defaults.rope_base.transform(rope_of)},
      {.widths = {settings["intermediate_size"].integer_or(defaults.sizes.intermediate, 1, kMaxWidth)},
       .activation = read_activation(settings, defaults.activation_key, defaults.activation),
       .gated = true});
}

/// Llama's model, from Llama's keys. A family goes on to change its `layers_of`.
inline Config read_llama_style(const JsonNode& settings, const LlamaDefaults& defaults) {
  Config config{.vocab_size = settings["vocab_size"].integer_or(defaults.sizes.vocabulary, 1, kMaxVocabulary),
                .d_model = settings["hidden_size"].integer_or(defaults.sizes.hidden, 1, kMaxWidth),
                .norm_epsilon = defaults.epsilon,
                .tied_head = defaults.tied_head,
                .aux_loss = AuxLoss::pooled,
                .context_length = defaults.sizes.positions};
  read_common_settings(settings, config);
  if (defaults.aux_coefficient > 0) {
    config.aux_coefficient = settings["router_aux_loss_coef"].number_or(defaults.aux_coefficient);
  }
  const Index layers = settings["num_hidden_layers"].integer_or(defaults.sizes.layers, 0, kMaxLayers);
  config.blocks = std::vector(to_size(layers), read_llama_block(settings, defaults, config));
  return config;
}

}  // namespace gyre::detail
