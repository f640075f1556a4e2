#pragma once

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>
#include <vector>

#include "gyre/core/error.hpp"
#include "gyre/core/finite.hpp"
#include "gyre/core/types.hpp"

namespace gyre {

/// A token, and the natural logarithm of its probability.
struct TokenLogprob {
  Token token = 0;
  double logprob = 0;
};

/// What the model itself predicted at one position, before any sampling setting or constraint.
struct Logprobs {
  TokenLogprob chosen;
  std::vector<TokenLogprob> top;  // the likeliest first; of equals, the lowest id
};

/// The log-softmax of `logits` [vocab] at `chosen`, and at the `top` likeliest tokens.
template <class Scalar>
Logprobs logprobs_of(std::span<const Scalar> logits, Token chosen, Index top = 0) {
  require_in_range(chosen, 0, std::ssize(logits) - 1, "a token id");
  require(top >= 0, "top_logprobs must not be negative, not {}", top);
  const auto logit = [&](Token token) { return static_cast<double>(logits[to_size(token)]); };
  const auto tokens = std::views::iota(Token{0}, static_cast<Token>(logits.size()));
  const auto largest = static_cast<double>((std::ranges::max)(logits));
  double sum = 0;
  for (const Token token : tokens) sum += std::exp(logit(token) - largest);
  require(is_finite(sum), "the logits are not finite");
  const double log_sum = std::log(sum);
  const auto entry = [&](Token token) { return TokenLogprob{token, logit(token) - largest - log_sum}; };
  const auto is_likelier = [](const TokenLogprob& a, const TokenLogprob& b) {
    return a.logprob != b.logprob ? a.logprob > b.logprob : a.token < b.token;
  };
  Logprobs result{entry(chosen), std::vector<TokenLogprob>((std::min)(to_size(top), logits.size()))};
  std::ranges::partial_sort_copy(tokens | std::views::transform(entry), result.top, is_likelier);
  return result;
}

}  // namespace gyre
