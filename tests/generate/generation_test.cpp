#include "gyre/generate/generation.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>
#include <new>
#include <optional>
#include <vector>

#include "generate/sessions.hpp"
#include "support/allocations.hpp"
#include "support/catch.hpp"

using namespace gyre;
using namespace gyre::test;

static_assert(std::input_iterator<Generation<float>::Iterator>);

TEST_CASE("greedy generation takes the largest logit at each step") {
  const auto model = tiny_model();
  Session session(model);
  session.feed(some_tokens(4));
  const Tokens tokens = continuation(model, some_tokens(4), {.max_tokens = 8});
  REQUIRE(tokens.size() == 8);
  for (const Token token : tokens) {
    const auto logits = session.logits();
    CHECK(std::max_element(logits.begin(), logits.end()) - logits.begin() == token);
    session.advance(token);
  }
}

TEST_CASE("generation says why it stopped") {
  Config config = tiny_model().config();
  config.context_length = 9;
  config.stop_tokens = {30, 5};
  Session session(Transformer<float>(config, 1));
  session.feed({1, 2});
  const auto check = [&](GenerateOptions options, const Tokens& expected, StopReason reason) {
    options.sampling.edit_logits = count_up;
    auto generation = session.generate(options);
    CHECK(generation.stop_reason() == StopReason::none);
    CHECK(drain(generation) == expected);
    CHECK(!generation.next());
    CHECK(generation.stop_reason() == reason);
    CHECK(session.length() == 2 + generation.count());
    session.rewind(2);
  };
  check({.max_tokens = 0}, {}, StopReason::max_tokens);
  check({.max_tokens = 1}, {3}, StopReason::max_tokens);
  check({}, {3, 4}, StopReason::stop_token);
  check({.stop_tokens = Tokens{7}}, {3, 4, 5, 6}, StopReason::stop_token);
  check({.stop_tokens = Tokens{}}, {3, 4, 5, 6, 7, 8, 9}, StopReason::context_full);
  CHECK_ERROR(session.generate({.max_tokens = -1}), "-1");
}

TEST_CASE("after a break, a session holds the tokens returned and goes on as if there had been none") {
  const auto model = tiny_model();
  const SamplingOptions sampling{.temperature = GENERATE(0.0, 1.0), .seed = 3};
  const Tokens whole = continuation(model, {1, 2}, {.max_tokens = 16, .sampling = sampling});
  Session session(model);
  session.feed({1, 2});
  for (const Index length : {3, 11, 12, 18}) {
    for (const Token token : session.generate({.sampling = sampling})) {
      CHECK(session.tokens().back() == token);
      if (session.length() == length) break;
    }
    CHECK(matches_its_tokens(session));
  }
  CHECK(copy_of(session.tokens().subspan(2)) == whole);
}

TEST_CASE("decoding allocates only when the cache grows") {
  const auto model = tiny_model(GENERATE(FfnKind::dense, FfnKind::top2));
  const Index capacity = GENERATE(0, 300);
  const SamplingOptions sampling{.temperature = GENERATE(0.0, 1.0), .top_k = 5, .top_p = 0.9};
  Session session(model, {.cache = {.capacity = capacity}});
  session.feed(some_tokens(GENERATE(1, 6, 200)));
  auto generation = session.generate({.max_tokens = 70, .sampling = sampling});
  for (int step = 0; step < 70; ++step) {
    const Index length = session.length();
    // A cache grows at powers of two, and then at whole pages.
    const bool may_grow = capacity == 0 && std::has_single_bit(to_size(length)) && length >= 16;
    CAPTURE(capacity, sampling.effective_temperature(), length);
    CHECK((count_allocations([&] { generation.next(); }) == 0 || may_grow));
  }
}

TEST_CASE("after reserve no step allocates, in a fork either") {
  Session parent(tiny_model());
  parent.feed(some_tokens(GENERATE(1, 250)));
  const bool fork_first = GENERATE(false, true);
  if (!fork_first) parent.reserve(parent.length() + 40);
  auto child = parent.fork();
  if (fork_first) child.reserve(child.length() + 40);
  auto generation = child.generate({.max_tokens = 40});
  CHECK(count_allocations([&] {
          while (generation.next()) continue;
        }) == 0);
  CHECK(generation.count() == 40);
  CHECK(matches_its_tokens(child));
  CHECK_ERROR(child.reserve(-1), "is -1");
}

TEST_CASE("draft counts hold only the generation's own drafts") {
  Session session(tiny_model());
  session.feed({1});
  CHECK(!session.has_guessed(0));
  session.advance(2, Tokens{3, 4});
  auto generation = session.generate({.max_tokens = 2, .sampling = {.edit_logits = count_up}});
  CHECK(drain(generation) == Tokens{3, 4});
  CHECK(generation.draft_counts().proposed == 0);
  CHECK(generation.draft_counts().accepted == 0);
}

TEST_CASE("draws depend on the position, whatever was fed between them") {
  const auto model = tiny_model();
  const GenerateOptions options{.max_tokens = 8, .sampling = {.temperature = 5, .seed = 9}};
  Session session(model);
  session.feed({1, 2});
  auto generation = session.generate(options);
  generation.next();
  session.feed({7, 8, 9});
  Tokens expected = continuation(model, copy_of(session.tokens()), options);
  expected.pop_back();
  CHECK(drain(generation) == expected);
}

TEST_CASE("a token that was drawn but not fed is dropped if the session moves on") {
  Session session(tiny_model());
  session.feed(Tokens(256, 1));
  bool is_drawn = false;
  std::optional<FailAllocation> starved;
  const auto draw_then_starve = [&](std::span<float> logits, std::span<const Token> history) {
    count_up(logits, history);
    if (!std::exchange(is_drawn, true)) starved.emplace(1);
  };
  auto generation = session.generate({.sampling = {.edit_logits = draw_then_starve}});
  CHECK_THROWS_AS(generation.next(), std::bad_alloc);
  starved.reset();
  session.feed({20});
  CHECK(generation.next() == 21);
}

TEST_CASE("a generation takes its unset options from the model") {
  Config config = tiny_model().config();
  const Transformer<float> plain(config, 1);
  config.generation = {.temperature = 3, .top_k = 9, .repetition_penalty = 1.5};
  const Transformer<float> tuned(config, 1);
  const auto tokens = [](const Transformer<float>& model, const SamplingOptions& sampling) {
    return continuation(model, {1, 2}, {.max_tokens = 12, .sampling = sampling});
  };
  CHECK(tokens(tuned, {}) == tokens(plain, {.temperature = 3, .top_k = 9, .repetition_penalty = 1.5}));
  CHECK(tokens(tuned, {}) != tokens(plain, {}));
  CHECK(tokens(tuned, {.temperature = 0, .repetition_penalty = 1}) == tokens(plain, {}));
}

TEST_CASE("a generation follows its session, and says when either is gone") {
  const auto model = tiny_model();
  std::vector<Session<float>> sessions;
  std::vector<Generation<float>> generations;
  for (Token token = 0; token < 5; ++token) {
    sessions.emplace_back(model).feed({token});
    generations.push_back(sessions.back().generate({.max_tokens = 4}));
  }
  CHECK(drain(generations[0]) == continuation(model, {0}, {.max_tokens = 4}));
  CHECK(sessions[0].length() == 5);

  auto moved = std::move(generations[1]);
  CHECK_ERROR(generations[1].next(), "moved from");
  const auto owner = std::move(sessions[1]);
  CHECK(moved.next());
  CHECK(owner.length() == 2);
  CHECK_ERROR(sessions[1].feed({1}), "moved from");
  CHECK_ERROR(sessions[1].advance(1), "moved from");
  CHECK_ERROR(sessions[1].generate(), "moved from");
  CHECK_ERROR(sessions[1].fork(), "moved from");
  sessions.clear();
  CHECK_ERROR(generations[2].next(), "destroyed");
}

TEST_CASE("log-probabilities are those of a forward pass") {
  const auto model = tiny_model<double>();
  Session session(model);
  session.feed({1, 2});
  auto generation = session.generate({.max_tokens = 60, .sampling = {.temperature = 4}, .top_logprobs = 3});
  const Tokens tokens = drain(generation);
  const TokenMatrix ids = view_of(session.tokens().data(), 1, session.length());
  const Matrix<double> logits = model.forward(ids).logits;
  session.rewind(2);
  const std::vector<double> scored = session.logprobs(tokens);
  CHECK(session.length() == 2);
  REQUIRE(scored.size() == 60);
  REQUIRE(generation.logprobs().size() == 60);
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const auto row = logits.row(static_cast<Index>(i) + 1).array();
    Eigen::ArrayXd expected = (row - std::log(row.exp().sum())).transpose();
    const auto& [chosen, top] = generation.logprobs()[i];
    CHECK(chosen.token == tokens[i]);
    CHECK(std::abs(chosen.logprob - expected[tokens[i]]) < 1e-12);
    CHECK(scored[i] == chosen.logprob);
    REQUIRE(top.size() == 3);
    for (const auto& [token, logprob] : top) {
      CHECK(std::abs(logprob - expected.maxCoeff()) < 1e-12);
      CHECK(expected[token] == expected.maxCoeff());
      expected[token] = -1e9;
    }
  }
  CHECK_ERROR(session.logprobs(Tokens{1, 37}), "is 37");
  CHECK_ERROR(session.generate({.top_logprobs = -1}), "top_logprobs");
}
