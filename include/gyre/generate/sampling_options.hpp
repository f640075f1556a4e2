#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "gyre/core/error.hpp"
#include "gyre/core/finite.hpp"
#include "gyre/core/types.hpp"
#include "gyre/model/generation_defaults.hpp"

namespace gyre {

/// How a token is chosen. The steps run in transformers' order: penalty, hook, temperature, top-k, top-p,
/// min-p. A filter keeps or drops equal logits together. A setting that is left unset is the model's own, and
/// failing that has no effect.
struct SamplingOptions {
  /// 0: the largest logit, the first of equals. If neither caller nor model sets it: 1 with a filter, else 0.
  std::optional<double> temperature = {};
  std::optional<Index> top_k = {};   // keeps the k likeliest; 0: all
  std::optional<double> top_p = {};  // keeps the fewest likeliest whose probabilities reach this
  std::optional<double> min_p = {};  // keeps those with at least this share of the largest probability
  /// Divides the positive logits of earlier tokens, and multiplies the negative.
  std::optional<double> repetition_penalty = {};
  std::uint64_t seed = 0;
  /// Called once for each token drawn. Minus infinity bans a token.
  std::function<void(std::span<float> logits, std::span<const Token> history)> edit_logits = {};

  [[nodiscard]] bool has_filter() const { return top_k || top_p || min_p; }
  [[nodiscard]] double effective_temperature() const { return temperature.value_or(has_filter() ? 1 : 0); }
};

inline void validate(const SamplingOptions& options) {
  const auto require_share = [](double value, const char* what) {
    require(is_finite(value) && value >= 0 && value <= 1, "{} is {}; it must be from 0 to 1", what, value);
  };
  const double temperature = options.effective_temperature();
  require(is_finite(temperature) && temperature >= 0,
          "the temperature must be finite and not negative, not {}", temperature);
  const Index top_k = options.top_k.value_or(0);
  require(top_k >= 0, "top_k must not be negative, not {}", top_k);
  require_share(options.top_p.value_or(1), "top_p");
  require_share(options.min_p.value_or(0), "min_p");
  require_positive(options.repetition_penalty.value_or(1), "the repetition penalty");
}

/// `options`, with a model's settings in place of those that are unset.
inline SamplingOptions with_defaults(SamplingOptions options, const GenerationDefaults& defaults) {
  // A caller who sets a filter means to sample, even from a model that is greedy by default.
  const bool overrides_greedy = options.has_filter() && defaults.temperature == 0.0;
  if (!options.temperature && !overrides_greedy) options.temperature = defaults.temperature;
  if (!options.top_k) options.top_k = defaults.top_k;
  if (!options.top_p) options.top_p = defaults.top_p;
  if (!options.min_p) options.min_p = defaults.min_p;
  if (!options.repetition_penalty) options.repetition_penalty = defaults.repetition_penalty;
  return options;
}

}  // namespace gyre
