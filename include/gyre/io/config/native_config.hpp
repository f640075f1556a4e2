#pragma once

#include <numeric>
#include <optional>
#include <string_view>
#include <vector>

#include "gyre/io/config/common_settings.hpp"
#include "gyre/io/config/rope_settings.hpp"
#include "gyre/io/tensors/stored_tensor.hpp"
#include "gyre/model/presets.hpp"

namespace gyre::detail {

/// A name that is none of the six presets is top2, once the config says what no tensor can show.
inline FfnKind read_ffn_kind(const JsonNode& settings) {
  const auto name = settings["ffn"].text();
  if (const auto kind = ffn_kind_named(name)) return *kind;
  require(!settings["activation"].is_null() && !settings["renormalize"].is_null(),
          "ffn is {}, which is none of dense, swiglu, top1, top2, shared and top2_active; to run it as {}",
          in_quotes(name),
          R"(top-2 routing, add the keys "activation" (such as "gelu") and "renormalize" (true or false))");
  return FfnKind::top2;
}

/// Lets the optional keys override a preset.
inline FfnConfig read_ffn_settings(const JsonNode& settings, FfnConfig ffn) {
  ffn.activation =
      read_activation(settings, "activation", read_activation(settings, "hidden_act", ffn.activation));
  ffn.gated = settings["gated"].flag_or(ffn.gated);
  ffn.bias = settings["ffn_bias"].flag_or(ffn.bias);
  ffn.top_k = settings["experts_per_token"].integer_or(ffn.top_k, 0, kMaxExperts);
  ffn.renormalize = settings["renormalize"].flag_or(ffn.renormalize);
  ffn.shared_expert = settings["shared_expert"].flag_or(ffn.shared_expert);
  const std::string_view gate = settings["shared_gate"].text_or("sigmoid");
  require(gate == "sigmoid" || gate == "none", "shared_gate is {}; gyre has sigmoid and none",
          in_quotes(gate));
  ffn.shared_gate = gate == "none" ? SharedGate::none : SharedGate::sigmoid;

  if (!settings["expert_widths"].is_null()) {
    ffn.widths = settings["expert_widths"].integers();
    const Index experts = settings["experts"].integer_or(ffn.experts());
    require(experts == ffn.experts(), "experts is {}, but expert_widths has {}", experts, ffn.experts());
  } else if (const Index experts = settings["experts"].integer_or(ffn.experts(), 1, kMaxExperts);
             experts != ffn.experts()) {
    const Index units = std::accumulate(ffn.widths.begin(), ffn.widths.end(), Index{0});
    ffn.widths.clear();
    for (Index expert = 0; expert < experts; ++expert)
      ffn.widths.push_back(divide_up(units - expert, experts));
  }
  return ffn;
}

/// Takes from a layer's tensors what the config leaves open: how many experts it has, and how wide.
inline void fit_experts(FfnConfig& ffn, const JsonNode& settings, const TensorTable& tensors, Index layer) {
  if (!settings["expert_widths"].is_null() || tensors.empty()) return;
  const auto rows_of = [&](std::string_view name, Index most, Index fallback) {
    const auto found = tensors.find(std::format("blocks.{}.ffn.{}.weight", layer, name));
    if (found == tensors.end() || found->second.shape.size() != 2) return fallback;
    const Index rows = found->second.rows();
    return rows >= 1 && rows <= most ? rows : fallback;  // else the check of shapes names the tensor
  };
  if (ffn.sparse() && settings["experts"].is_null()) {
    const Index experts = rows_of("router", kMaxExperts, ffn.experts());
    const Index last_width = ffn.widths.back();
    ffn.widths.resize(to_size(experts), last_width);
  }
  for (std::size_t expert = 0; expert < ffn.widths.size(); ++expert) {
    ffn.widths[expert] = rows_of(std::format("experts.{}.up", expert), kMaxWidth, ffn.widths[expert]);
  }
}

/// Training code has many names for it. Those that are given must agree.
inline std::optional<Index> read_context_length(const JsonNode& settings) {
  JsonNode found;
  for (const char* key :
       {"max_position_embeddings", "context_length", "context_len", "context_size", "context_window",
        "max_context_length", "ctx_len", "n_ctx", "n_positions", "max_positions", "block_size", "max_seq_len",
        "max_seq_length", "max_sequence_length", "seq_len", "seq_length", "sequence_length"}) {
    const JsonNode length = settings[key];
    if (length.is_null()) continue;
    length.expect(length.integer() > 0, "positive");
    require(found.is_null() || found.integer() == length.integer(),
            "{} is {}, but {} is {}; both give the context length, so set one to null", found.path(),
            found.shown(), key, length.shown());
    found = length;
  }
  return found.optional_integer();
}

/// A config of gyre's own layout. `tensors` is empty when there is only the config.
inline Config read_native_config(const JsonNode& settings, const TensorTable& tensors) {
  Config config = make_config({.vocab_size = settings["vocab_size"].integer(),
                               .d_model = settings["d_model"].integer(),
                               .layers = settings["layers"].integer(),
                               .heads = settings["heads"].integer(),
                               .hidden = settings["hidden"].integer(),
                               .ffn = read_ffn_kind(settings),
                               .aux_coefficient = settings["aux_coefficient"].number_or(0)});
  read_common_settings(settings, config);
  config.context_length = read_context_length(settings);
  if (config.blocks.empty()) return config;
  const RopeConfig rope = read_rope(settings, {}, config.context_length.value_or(0));
  const FfnConfig ffn = read_ffn_settings(settings, config.blocks.front().ffn());
  for (Index layer = 0; layer < config.layers(); ++layer) {
    BlockConfig& block = config.blocks[to_size(layer)];
    block.attention().rope = rope;
    block.ffn() = ffn;
    fit_experts(block.ffn(), settings, tensors, layer);
  }
  return config;
}

}  // namespace gyre::detail
