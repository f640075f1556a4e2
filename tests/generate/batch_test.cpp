#include "gyre/generate/batch.hpp"

#include <array>
#include <stdexcept>
#include <vector>

#include "generate/sessions.hpp"
#include "support/allocations.hpp"
#include "support/catch.hpp"

using namespace gyre;
using namespace gyre::test;

TEST_CASE("prompts of 1, 3 and 7 tokens generate the same in a batch as alone") {
  const auto model = tiny_model(GENERATE(FfnKind::dense, FfnKind::top2, FfnKind::shared));
  const SamplingOptions sampling{.temperature = GENERATE(0.0, 1.0)};
  const std::vector prompts{some_tokens(1, 2), some_tokens(3, 5), some_tokens(7, 9)};
  const auto options = [&](std::size_t i) {
    return GenerateOptions{.max_tokens = 14 - 3 * static_cast<Index>(i), .sampling = sampling};
  };
  Session a(model);
  Session b(model);
  Session c(model);
  Batch<float> batch;
  batch.feed({{&a, prompts[0]}, {&b, prompts[1]}, {&c, prompts[2]}});
  std::array generations{a.generate(options(0)), b.generate(options(1)), c.generate(options(2))};
  std::vector<Tokens> results(3);
  for (int step = 0; step < 16; ++step) {
    const auto tokens = batch.next(generations);
    for (std::size_t i = 0; i < 3; ++i) {
      if (const auto token = tokens[i]) results[i].push_back(*token);
    }
  }
  for (std::size_t i = 0; i < 3; ++i) CHECK(results[i] == continuation(model, prompts[i], options(i)));
  for (auto* session : {&a, &b, &c}) CHECK(matches_its_tokens(*session));
}

TEST_CASE("sessions join and leave a batch between steps") {
  const auto model = tiny_model();
  const GenerateOptions options{.max_tokens = 14, .sampling = {.temperature = GENERATE(0.0, 1.0)}};
  Session early(model);
  Session late(model);
  early.feed({1});
  late.feed({2, 3});
  Batch<float> batch;
  std::vector<Generation<float>> generations;
  generations.push_back(early.generate(options));
  for (int step = 0; step < 8; ++step) generations.front().next();  // alone, perhaps into a draft
  generations.push_back(late.generate(options));
  batch.next(generations);
  CHECK(count_allocations([&] { batch.next(generations); }) == 0);
  drain(generations.front());
  generations.erase(generations.begin());
  while (batch.next(generations).front()) continue;
  CHECK(copy_of(early.tokens().subspan(1)) == continuation(model, {1}, options));
  CHECK(copy_of(late.tokens().subspan(2)) == continuation(model, {2, 3}, options));
}

TEST_CASE("a batch that is refused feeds no session") {
  const auto model = tiny_model();
  Session first(model);
  Session small(model, {.context_length = 2});
  Session stranger(tiny_model(FfnKind::top2, 2));
  first.feed({1, 2});
  const Tokens three = some_tokens(3);
  Batch<float> batch;
  CHECK_ERROR(batch.feed({{&first, three}, {&small, three}}), "context length is 2");
  CHECK_ERROR(batch.feed({{&first, three}, {&first, three}}), "twice");
  CHECK_ERROR(batch.feed({{&first, three}, {&stranger, three}}), "one model");
  CHECK(first.length() == 2);
  CHECK(matches_its_tokens(first));
}

TEST_CASE("a batch may feed one session the tokens of another that outgrows its list") {
  const auto model = tiny_model();
  Session source(model, {.context_length = 300});
  Session copy(model);
  const Tokens prompt = some_tokens(3, 5);
  source.feed(prompt);
  Batch<float>().feed({{&source, some_tokens(260, 2)}, {&copy, source.tokens()}});
  CHECK(copy_of(copy.tokens()) == prompt);
}

TEST_CASE("a generation that fails is named and stopped, and the others lose nothing") {
  const auto model = model_that_overflows_at(0);
  const bool hook_throws = GENERATE(true, false);
  int draws = 0;
  const auto counted = [&](std::span<float> logits, std::span<const Token> history) {
    ++draws;
    count_up(logits, history);
  };
  const auto faulty = [&](std::span<float> logits, std::span<const Token> /*history*/) {
    if (hook_throws) throw std::logic_error("my hook");
    logits[0] = 1e6F;
  };
  Session good(model);
  Session bad(model);
  good.feed({1});
  bad.feed({1});
  std::array generations{good.generate({.max_tokens = 4, .sampling = {.edit_logits = counted}}),
                         bad.generate({.sampling = {.edit_logits = faulty}})};
  Batch<float> batch;
  Tokens tokens;
  int failures = 0;
  for (int step = 0; step < 5; ++step) {
    try {
      tokens.push_back(batch.next(generations)[0].value_or(-1));
    } catch (const BatchError& error) {
      ++failures;
      CHECK(error.index() == 1);
      check_message(error.what(), hook_throws ? "1 of the batch has stopped: my hook" : "generation 1",
                    __FILE__, __LINE__);
      if (hook_throws) CHECK_THROWS_AS(error.rethrow_nested(), std::logic_error);
      CHECK(good.length() == 1 + std::ssize(tokens));
    }
  }
  CHECK(failures == 1);
  CHECK(tokens == Tokens{2, 3, 4, 5});
  CHECK(draws == 4);
  CHECK(generations[1].stop_reason() == StopReason::error);
  CHECK(!generations[1].next());
}

TEST_CASE("a batch that was moved from still works") {
  Session session(tiny_model());
  std::vector<Batch<float>> batches(1);
  batches[0].feed({{&session, some_tokens(9)}});
  const Batch<float> other = std::move(batches[0]);
  batches[0].feed({{&session, some_tokens(2)}});
  CHECK(session.length() == 11);
  CHECK(matches_its_tokens(session));
}
