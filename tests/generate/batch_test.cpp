#include "gyre/generate/batch.hpp"

#include <array>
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
