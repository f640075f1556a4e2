#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/io/settings.hpp"
#include "gyre/model/config.hpp"

namespace gyre::detail {

/// gyre's own name for each activation comes before transformers' others.
inline constexpr std::array<std::pair<std::string_view, Activation>, 9> kActivationNames{{
    {"gelu", Activation::gelu},
    {"gelu_tanh", Activation::gelu_tanh},
    {"relu", Activation::relu},
    {"silu", Activation::silu},
    {"identity", Activation::identity},
    {"gelu_new", Activation::gelu_tanh},
    {"gelu_pytorch_tanh", Activation::gelu_tanh},
    {"swish", Activation::silu},
    {"linear", Activation::identity},
}};

inline std::string_view activation_name(Activation activation) {
  const auto names_it = [&](const auto& entry) { return entry.second == activation; };
  return std::find_if(kActivationNames.begin(), kActivationNames.end(), names_it)->first;
}

inline Activation read_activation(const Settings& settings, const char* key, Activation fallback) {
  if (settings.find(key) == nullptr) return fallback;
  const auto name = settings.required<std::string_view>(key);
  for (const auto& [known, activation] : kActivationNames) {
    if (name == known) return activation;
  }
  fail("{} is {}; gyre has gelu, gelu_tanh, relu, silu and identity", key, in_quotes(name));
}

/// Adds "eos_token_id", a number or a list. An id outside the vocabulary, such as -1, can stop nothing.
inline void add_stop_tokens(const Settings& settings, Config& config) {
  const char* key = "eos_token_id";
  const JsonValue* value = settings.find(key);
  if (value == nullptr) return;
  std::vector<Token>& stops = config.stop_tokens;
  using Ids = std::vector<Index>;
  for (const Index id :
       value->is(JsonKind::list) ? settings.required<Ids>(key) : Ids{settings.required<Index>(key)}) {
    if (id < 0 || id >= config.vocab_size || std::count(stops.begin(), stops.end(), id) > 0) continue;
    stops.push_back(static_cast<Token>(id));
  }
}

/// Lets the keys that every layout has override what `config` holds.
inline void read_common_settings(const Settings& settings, Config& config) {
  if (const auto epsilon = settings.get<double>("rms_norm_eps")) config.norm_epsilon = epsilon;
  if (const auto length = settings.get<Index>("max_position_embeddings")) config.context_length = length;
  config.tied_head = settings.flag("tie_word_embeddings", config.tied_head);
  add_stop_tokens(settings, config);
}

/// Keys that change the result in any family, in a way that gyre does not implement.
inline void refuse_unimplemented(const Settings& settings) {
  for (const char* key : {"quantization_config", "compression_config", "quantization"}) {
    const JsonValue* value = settings.find(key);
    if (value == nullptr || !value->is(JsonKind::object) || value->empty()) continue;
    fail("{} says that the weights are quantized, by method {}{}", key,
         in_quotes(Settings(*value).text("quant_method", "unnamed")), kUseOriginalModel);
  }
  require(settings.flag("is_causal", true), "is_causal is false; gyre's attention is causal");
  require(settings.object("per_layer_config").empty(), "gyre does not implement per_layer_config");
}

}  // namespace gyre::detail
