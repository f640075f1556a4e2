#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/io/json/node.hpp"
#include "gyre/model/config.hpp"

namespace gyre::detail {

using ActivationName = std::pair<std::string_view, Activation>;

/// gyre's own name for each activation comes before transformers' others.
inline constexpr std::array<ActivationName, 11> kActivationNames{{
    {"gelu", Activation::gelu},
    {"gelu_tanh", Activation::gelu_tanh},
    {"relu", Activation::relu},
    {"silu", Activation::silu},
    {"sigmoid", Activation::sigmoid},
    {"tanh", Activation::tanh},
    {"identity", Activation::identity},
    {"gelu_new", Activation::gelu_tanh},
    {"gelu_pytorch_tanh", Activation::gelu_tanh},
    {"swish", Activation::silu},
    {"linear", Activation::identity},
}};

inline std::string_view activation_name(Activation activation) {
  return std::ranges::find(kActivationNames, activation, &ActivationName::second)->first;
}

inline Activation read_activation(const JsonNode& settings, const char* key, Activation fallback) {
  if (settings[key].is_null()) return fallback;
  const auto name = settings[key].text();
  for (const auto& [known, activation] : kActivationNames) {
    if (name == known) return activation;
  }
  fail("{} is {}; gyre has gelu, gelu_tanh, relu, silu, sigmoid, tanh and identity", key, in_quotes(name));
}

/// The number that a key of a JSON object spells, or -1.
inline Index number_in(std::string_view key) {
  Index number = -1;
  return std::from_chars(key.data(), key.data() + key.size(), number).ptr == key.data() + key.size() ? number
                                                                                                     : -1;
}

/// Adds "eos_token_id", a number or a list. An id outside the vocabulary, such as -1, can stop nothing.
inline void add_stop_tokens(const JsonNode& settings, Config& config) {
  const JsonNode ids = settings["eos_token_id"];
  if (ids.is_null()) return;
  std::vector<Token>& stops = config.stop_tokens;
  for (const Index id : ids.json().is_array() ? ids.integers() : std::vector{ids.integer()}) {
    if (id < 0 || id >= config.vocab_size || std::ranges::contains(stops, id)) continue;
    stops.push_back(static_cast<Token>(id));
  }
}

/// Lets the keys that every layout has override what `config` holds.
inline void read_common_settings(const JsonNode& settings, Config& config) {
  if (const auto epsilon = settings["rms_norm_eps"].optional_number()) config.norm_epsilon = epsilon;
  if (const auto length = settings["max_position_embeddings"].optional_integer())
    config.context_length = length;
  config.tied_head = settings["tie_word_embeddings"].flag_or(config.tied_head);
  add_stop_tokens(settings, config);
}

/// Keys that change the result in any family, in a way that gyre does not implement.
inline void refuse_unimplemented(const JsonNode& settings) {
  for (const char* key : {"quantization_config", "compression_config", "quantization"}) {
    const JsonNode method = settings[key];
    if (!method.json().is_object() || method.size() == 0) continue;
    fail("{} says that the weights are quantized, by method {}{}", key,
         in_quotes(method["quant_method"].text_or("unnamed")), kUseOriginalModel);
  }
}

/// Keys that would turn a decoder into an encoder, or the other way.
inline void refuse_other_mask(const JsonNode& settings, bool causal) {
  const char* mask = causal ? "causal" : "not causal";
  require(settings["is_causal"].flag_or(causal) == causal, "is_causal is {}; this family's attention is {}",
          !causal, mask);
  require(!causal || settings["use_bidirectional_attention"].json() != true,
          "use_bidirectional_attention is true; this family's attention is {}", mask);
}

/// Whether the checkpoint was saved from a class of transformers whose name ends so.
inline bool has_architecture(const JsonNode& settings, std::string_view ending) {
  const JsonNode classes = settings["architectures"];
  return !classes.is_null() && std::ranges::any_of(classes.items(), [&](const JsonNode& name) {
    return name.text().ends_with(ending);
  });
}

}  // namespace gyre::detail
