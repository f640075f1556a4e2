#include "gyre/generate/drafter.hpp"

#include <string_view>

#include "generate/sessions.hpp"
#include "gyre/io/load.hpp"
#include "support/catch.hpp"

using namespace gyre;
using namespace gyre::test;

TEST_CASE("a draft goes on with the earlier passage that matches best") {
  const auto draft = [](const Tokens& history, Token latest, Index limit = 5) {
    detail::Drafter drafter;
    return copy_of(drafter.propose(history, latest, limit));
  };
  CHECK(draft({0, 1, 2, 3, 4, 5, 9, 1, 2, 3, 8, 0, 1, 2}, 3) == Tokens{4, 5, 9, 1, 2});
  CHECK(draft({1, 2, 3, 4, 1, 2, 3, 5, 6, 7, 1, 2}, 3, 2) == Tokens{5, 6});
  CHECK(draft({1, 2, 1, 2}, 1) == Tokens{2, 1, 2, 1, 2});
  CHECK(draft({1, 2, 3, 4}, 2).empty());
  CHECK(draft({}, 2).empty());
}

TEST_CASE("drafts that keep missing stop, and a long match starts them again") {
  detail::Drafter drafter;
  const Tokens short_match{1, 2, 3, 4, 5, 6, 1, 2, 3};
  int drafts = 0;
  for (int step = 0; step < 50; ++step) drafts += drafter.propose(short_match, 4, 5).empty() ? 0 : 1;
  CHECK(drafts >= 1);
  CHECK(drafts <= 3);
  CHECK(!drafter.propose(Tokens(40, 7), 7, 5).empty());
}

TEST_CASE("drafting changes no token and no call of the hook") {
  const auto model = load(GYRE_DEMO_MODEL, {.weights = GENERATE(Weights::stored, Weights::q8)});
  const SessionOptions session_options{.cache = {.format = GENERATE(CacheFormat::full, CacheFormat::f16)}};
  constexpr std::string_view kText = "said the King, and then said the King, and then said";
  const Tokens prompt(kText.begin(), kText.end());
  std::vector<float> seen;
  SamplingOptions sampling = GENERATE(
      SamplingOptions{}, SamplingOptions{.temperature = 0.7, .top_p = 0.9, .repetition_penalty = 1.05});
  sampling.edit_logits = [&](std::span<float> logits, std::span<const Token> history) {
    seen.insert(seen.end(), {logits['e'], static_cast<float>(history.size())});
    if (history.size() < prompt.size() + 3)
      logits[to_size(history[history.size() - 24])] += 30;  // as drafted
  };
  const Tokens plain = continuation(
      model, prompt, {.max_tokens = 30, .sampling = sampling, .drafting = false}, session_options);
  const auto seen_plain = std::exchange(seen, {});

  Session session(model, session_options);
  session.feed(prompt);
  auto generation = session.generate({.max_tokens = 30, .sampling = sampling});
  CHECK(drain(generation) == plain);
  CHECK(seen == seen_plain);
  CHECK(generation.draft_counts().accepted > 0);
  CHECK(generation.draft_counts().accepted < generation.draft_counts().proposed);
}
