#include "gyre/generate/sampler.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <tuple>
#include <vector>

#include "support/allocations.hpp"
#include "support/catch.hpp"

namespace {

using gyre::Sampler;
using gyre::SamplingOptions;
using gyre::Token;

constexpr float kBanned = -std::numeric_limits<float>::infinity();

std::vector<float> spread_logits(std::size_t count, float range) {
  std::mt19937 random(7);
  std::vector<float> logits(count);
  for (float& logit : logits) logit = range * (static_cast<float>(random() % 1'000'000) / 1e6F - 0.5F);
  return logits;
}

Token sample_once(const std::vector<float>& logits, const SamplingOptions& options,
                  const std::vector<Token>& history = {}) {
  return Sampler(std::ssize(logits), options).sample(logits, history);
}

std::vector<double> frequencies(const std::vector<float>& logits, const SamplingOptions& options, int draws) {
  Sampler sampler(std::ssize(logits), options);
  std::vector<double> seen(logits.size());
  for (int draw = 0; draw < draws; ++draw) seen.at(gyre::to_size(sampler.sample(logits))) += 1.0 / draws;
  return seen;
}

/// The definition: sort, then cut the list once for each filter.
std::vector<double> probabilities_by_sorting(const std::vector<float>& logits,
                                             const SamplingOptions& options) {
  std::vector<std::size_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](auto a, auto b) { return logits[a] > logits[b]; });
  const auto weight = [&](std::size_t token) {
    return std::exp((logits[token] - logits[order.front()]) / options.effective_temperature());
  };
  const auto mass = [&] {
    return std::accumulate(order.begin(), order.end(), 0.0,
                           [&](double sum, auto t) { return sum + weight(t); });
  };
  if (options.top_k > 0) order.resize(std::min(order.size(), gyre::to_size(options.top_k.value_or(0))));
  const double nucleus = options.top_p.value_or(1) * mass();
  while (mass() - weight(order.back()) >= nucleus) order.pop_back();
  while (weight(order.back()) < options.min_p.value_or(0)) order.pop_back();
  std::vector<double> probabilities(logits.size());
  const double total = mass();
  for (const std::size_t token : order) probabilities[token] = weight(token) / total;
  return probabilities;
}

}  // namespace

TEST_CASE("settings that leave no choice pick the largest logit") {
  auto logits = spread_logits(333, 2);
  logits[201] = 1.5F;
  const SamplingOptions options =
      GENERATE(SamplingOptions{}, SamplingOptions{.temperature = 5, .top_p = 0},
               SamplingOptions{.temperature = 5, .top_k = 1}, SamplingOptions{.temperature = 5, .min_p = 1},
               SamplingOptions{.temperature = 1e-300});
  CHECK(frequencies(logits, options, 32)[201] == 1);
}

TEST_CASE("greedy sampling takes the first of equal logits, in float and double") {
  std::vector<double> logits(200, -3);
  logits[70] = logits[71] = logits[199] = -2;
  CHECK(Sampler(200).sample(logits) == 70);
  CHECK(sample_once({logits.begin(), logits.end()}, {}) == 70);
}

TEST_CASE("draws follow the distribution that sorting gives") {
  const SamplingOptions options = GENERATE(
      SamplingOptions{.temperature = 1}, SamplingOptions{.temperature = 0.7, .top_k = 3},
      SamplingOptions{.temperature = 3, .top_k = 20}, SamplingOptions{.temperature = 1, .top_k = 999},
      SamplingOptions{.temperature = 1, .top_p = 0.8}, SamplingOptions{.temperature = 9, .top_p = 0.05},
      SamplingOptions{.temperature = 1, .min_p = 0.3},
      SamplingOptions{.temperature = 2, .top_k = 40, .top_p = 0.6, .min_p = 0.5});
  CAPTURE(options.effective_temperature(), options.top_k.value_or(0), options.top_p.value_or(1));
  constexpr int kDraws = 3000;
  const auto logits = spread_logits(201, 20);
  const auto expected = probabilities_by_sorting(logits, options);
  const auto seen = frequencies(logits, options, kDraws);
  for (std::size_t token = 0; token < logits.size(); ++token) {
    CAPTURE(token, expected[token]);
    const double deviation = std::sqrt(expected[token] / kDraws);
    CHECK(std::abs(seen[token] - expected[token]) <=
          (expected[token] > 0 ? 4 * deviation + 2.0 / kDraws : 0));
  }
}

TEST_CASE("filters keep equal logits together") {
  const SamplingOptions options = GENERATE(SamplingOptions{.temperature = 1, .top_k = 2},
                                           SamplingOptions{.temperature = 1, .top_p = 0.4});
  const auto seen = frequencies({1, 0, 1, 1, 0}, options, 100);
  CHECK(std::min({seen[0], seen[2], seen[3]}) > 0);
  CHECK(seen[1] + seen[4] == 0);
}

TEST_CASE("top-k of any size draws exactly as if the rest were banned") {
  const gyre::Index top_k = GENERATE(2, 32, 33, 700, 1400, 1999);
  const float step = GENERATE(0.F, 0.25F);  // coarse logits have many ties
  const bool with_bans = GENERATE(false, true);
  CAPTURE(top_k, step, with_bans);
  auto logits = spread_logits(2000, 2);
  for (std::size_t token = 0; token < logits.size(); ++token) {
    if (step > 0) logits[token] = std::round(logits[token] / step) * step;
    if (with_bans && token % 3 == 0) logits[token] = kBanned;
  }
  auto sorted = logits;
  std::sort(sorted.rbegin(), sorted.rend());
  auto kept = logits;
  std::replace_if(
      kept.begin(), kept.end(), [&](float logit) { return logit < sorted[gyre::to_size(top_k - 1)]; },
      kBanned);
  CHECK(frequencies(logits, {.temperature = 1, .top_k = top_k}, 20) ==
        frequencies(kept, {.temperature = 1}, 20));
}

TEST_CASE("a seed fixes the draws") {
  // Of 256 equal logits, the draw is the top byte of SplitMix64's output. These come from Python's integers.
  const std::vector<Token> expected{122, 168, 65, 78, 207, 198, 96, 210};
  const std::vector<float> flat(256);
  const auto draws = [&](std::uint64_t seed, gyre::Index first) {
    Sampler sampler(256, {.temperature = 1, .seed = seed}, first);
    std::vector<Token> tokens(expected.size() - gyre::to_size(first));
    for (Token& token : tokens) token = sampler.sample(flat);
    return tokens;
  };
  CHECK(draws(42, 0) == expected);
  CHECK(draws(42, 3) == std::vector(expected.begin() + 3, expected.end()));
  CHECK(draws(43, 0) != expected);
}

TEST_CASE("the repetition penalty acts once on each earlier token, towards lower logits") {
  const SamplingOptions options{.repetition_penalty = 2};
  CHECK(sample_once({4, 2.1F}, options, {0}) == 1);
  CHECK(sample_once({4, 1.9F}, options, {0, 0, 0}) == 0);
  CHECK(sample_once({-1, -1.9F}, options, {0}) == 1);
  CHECK_ERROR(sample_once({1, 2}, options, {2}), "token id is 2");
}

TEST_CASE("the hook sees the history and may ban tokens") {
  const double temperature = GENERATE(0.0, 1.0, 1e300);
  const gyre::Index top_k = GENERATE(0, 2, 5);
  const auto only_the_last = [](std::span<float> logits, std::span<const Token> history) {
    std::fill(logits.begin(), logits.end(), kBanned);
    logits[gyre::to_size(history.back())] = -1000;
  };
  Sampler sampler(150, {.temperature = temperature, .top_k = top_k, .edit_logits = only_the_last});
  const auto logits = spread_logits(150, 5);
  for (const Token token : {0, 63, 64, 149}) CHECK(sampler.sample(logits, {&token, 1}) == token);
}

TEST_CASE("the sampler refuses bad settings and logits by name") {
  CHECK_ERROR(Sampler(5, {.temperature = -1}), "temperature");
  CHECK_ERROR(Sampler(5, {.top_k = -2}), "-2");
  CHECK_ERROR(Sampler(5, {.top_p = 1.5}), "top_p is 1.5");
  CHECK_ERROR(Sampler(5, {.min_p = std::nan("")}), "min_p");
  CHECK_ERROR(Sampler(5, {.repetition_penalty = 0}), "repetition penalty");
  CHECK_ERROR(Sampler(5).sample(std::vector<float>(4)), "4 logits");
  CHECK_ERROR(sample_once({1, std::nanf(""), 2}, {}), "NaN");
  CHECK_ERROR(sample_once({1, -kBanned}, {}), "inf");
  CHECK_ERROR(sample_once({kBanned, kBanned}, {.temperature = 1}), "banned");
}

TEST_CASE("sampling allocates nothing") {
  const auto logits = spread_logits(1000, 5);
  const std::vector<Token> history{1, 2};
  const gyre::Index top_k = GENERATE(4, 40);
  Sampler sampler(1000,
                  {.temperature = 1, .top_k = top_k, .top_p = 0.9, .min_p = 0.1, .repetition_penalty = 2});
  CHECK(gyre::test::count_allocations([&] { sampler.sample(logits, history); }) == 0);
}

TEST_CASE("a filter without a temperature samples at 1") {
  const auto logits = spread_logits(100, 2);
  SamplingOptions options =
      GENERATE(SamplingOptions{.top_k = 5}, SamplingOptions{.top_p = 0.5}, SamplingOptions{.min_p = 0.5});
  const auto seen = frequencies(logits, options, 64);
  CHECK(std::ranges::max(seen) < 1);
  options.temperature = 1;
  CHECK(frequencies(logits, options, 64) == seen);
  options.temperature = 0;
  CHECK(std::ranges::max(frequencies(logits, options, 64)) == 1);
}

TEST_CASE("the model's settings fill only what the caller leaves unset") {
  const gyre::GenerationDefaults model{0.6, 20, 0.95, 0.1, 1.1};
  const auto settings = [](const SamplingOptions& o) {
    return std::tuple(o.temperature, o.top_k, o.top_p, o.min_p, o.repetition_penalty);
  };
  CHECK((settings(with_defaults({}, model)) == settings({0.6, 20, 0.95, 0.1, 1.1})));
  CHECK((settings(with_defaults({0, 0, 1, 0, 1}, model)) == settings({0, 0, 1, 0, 1})));
  CHECK(gyre::with_defaults({.top_k = 3}, model).effective_temperature() == 0.6);
  CHECK(gyre::with_defaults({.top_k = 3}, {.temperature = 0}).effective_temperature() == 1);
  CHECK(gyre::with_defaults({}, {.repetition_penalty = 2}).effective_temperature() == 0);
}

TEST_CASE("a sampler that was moved from says so") {
  std::vector<Sampler> samplers(1, Sampler(2));
  const std::vector<long double> logits{1, 2};
  CHECK(Sampler(std::move(samplers[0])).sample(logits) == 1);
  CHECK_ERROR(samplers[0].sample(logits), "moved from");
}
