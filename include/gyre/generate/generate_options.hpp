#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "gyre/core/types.hpp"
#include "gyre/generate/constraint.hpp"
#include "gyre/generate/sampling_options.hpp"

namespace gyre {

/// Why generation ended.
enum class StopReason {
  none,  // it can go on
  max_tokens,
  stop_token,
  stop_string,  // only text generation has these
  context_full,
  complete,  // the text fits its constraint, and has ended
  error,     // it threw in a batch, which goes on without it
};

constexpr std::string_view name_of(StopReason reason) {
  constexpr std::array kNames{"none",         "max_tokens", "stop_token", "stop_string",
                              "context_full", "complete",   "error"};
  return kNames.at(static_cast<std::size_t>(reason));
}

/// How a session is continued, and how far.
struct GenerateOptions {
  Index max_tokens = 256;
  SamplingOptions sampling = {};
  /// Drawing one of these ends generation; it is neither returned nor fed. If not given, the model's own.
  std::optional<std::vector<Token>> stop_tokens = {};
  /// Speculative decoding: checks several tokens in one pass where the text repeats itself. Changes the
  /// speed, never the tokens.
  bool drafting = true;
  /// What the text must fit. It does if generation ends with `StopReason::complete`.
  std::optional<Constraint> constraint = {};
  /// If given, each token's log-probability is recorded, with those of this many likeliest tokens.
  std::optional<Index> top_logprobs = {};
};

}  // namespace gyre
