#pragma once

#include "gyre/io/config/common_settings.hpp"
#include "gyre/io/config/families.hpp"
#include "gyre/io/config/rope_settings.hpp"

namespace gyre::detail {

/// The Llama block that every layer starts from.
inline BlockConfig read_llama_block(const JsonNode& settings, const Family& family, const Config& model) {
  const Index heads = settings["num_attention_heads"].integer_or(family.sizes.heads, 1, kMaxWidth);
  // A null means as many as heads in every family.
  const Index kv_heads =
      !settings["num_key_value_heads"].is_absent() ? heads : family.kv_heads.value_or(heads);
  const Index head_dim = family.head_dim.value_or(model.d_model / heads);
  const RopeConfig rope{.base = family.rope_base, .pairs = RopePairs::halves};
  return pre_norm_block(
      {.heads = heads,
       .kv_heads = settings["num_key_value_heads"].integer_or(kv_heads, 1, heads),
       .head_dim = settings["head_dim"].integer_or(head_dim, 1, kMaxWidth),
       .rope = read_rope(settings, rope, *model.context_length)},
      {.widths = {settings["intermediate_size"].integer_or(family.sizes.intermediate, 1, kMaxWidth)},
       .activation = read_activation(settings, "hidden_act", Activation::silu),
       .gated = true});
}

/// A config.json of transformers.
inline Config read_hub_config(const JsonNode& settings, const Family& family) {
  Config config{.vocab_size = settings["vocab_size"].integer_or(family.sizes.vocabulary, 1, kMaxVocabulary),
                .d_model = settings["hidden_size"].integer_or(family.sizes.hidden, 1, kMaxWidth),
                .norm_epsilon = family.epsilon,
                .tied_head = family.tied_head,
                .aux_loss = AuxLoss::pooled,
                .context_length = family.sizes.positions};
  read_common_settings(settings, config);
  if (family.aux_coefficient > 0) {
    config.aux_coefficient = settings["router_aux_loss_coef"].number_or(family.aux_coefficient);
  }
  if (family.multipliers) {
    const double divisor = settings["logits_scaling"].number_or(1);
    require_positive(divisor, "logits_scaling");
    config.logit_scale = 1 / divisor;
    config.embedding_scale = settings["embedding_multiplier"].number_or(1);
  }
  const Index layers = settings["num_hidden_layers"].integer_or(family.sizes.layers, 0, kMaxLayers);
  config.blocks = std::vector(to_size(layers), read_llama_block(settings, family, config));
  for (Index layer = 0; layer < layers; ++layer)
    family.adapt({settings, layer, config.blocks[to_size(layer)]});
  return config;
}

}  // namespace gyre::detail
