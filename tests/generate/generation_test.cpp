#include "gyre/generate/generation.hpp"

#include <algorithm>
#include <iterator>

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
  const auto count_up = [](std::span<float> logits, std::span<const Token> history) {
    logits[to_size(history.back() + 1)] = 1e6F;
  };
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
    const bool grows = capacity == 0 && length == 256;
    CAPTURE(capacity, sampling.temperature, length);
    CHECK((count_allocations([&] { generation.next(); }) > 0) == grows);
  }
}
