#include "gyre/generate/session.hpp"

#include <algorithm>
#include <new>
#include <thread>
#include <vector>

#include "generate/sessions.hpp"
#include "support/allocations.hpp"
#include "support/catch.hpp"

using namespace gyre;
using namespace gyre::test;

TEMPLATE_TEST_CASE("a session predicts what a forward pass does, however it is fed", "", float, double,
                   long double) {
  Session session(tiny_model<TestType>());
  session.feed(some_tokens(9));
  CHECK(matches_its_tokens(session));
  session.feed(some_tokens(1, 9));
  session.feed(Tokens{});
  session.advance(some_tokens(1, 10)[0]);
  CHECK(copy_of(session.tokens()) == some_tokens(11));
  CHECK(matches_its_tokens(session));
  CHECK(session.generate({.sampling = {.temperature = 1}, .top_logprobs = 1}).next());
  CHECK(matches_its_tokens(session));
}

TEST_CASE("a session may be fed its own tokens") {
  Session session(tiny_model());
  Tokens expected = some_tokens(128);
  session.feed(expected);
  session.feed(session.tokens());
  session.advance(5, session.tokens().first(3));
  expected.resize(256);
  std::copy_n(expected.begin(), 128, expected.begin() + 128);
  expected.push_back(5);
  CHECK(copy_of(session.tokens()) == expected);
  CHECK(matches_its_tokens(session));
}

TEST_CASE("rewinding forgets the later tokens") {
  Session session(tiny_model());
  session.feed(some_tokens(12));
  session.rewind(5);
  CHECK(copy_of(session.tokens()) == some_tokens(5));
  if (GENERATE(false, true)) session.feed({3, 1});
  CHECK(matches_its_tokens(session));
  CHECK_ERROR(session.rewind(13), "is 13");
  session.rewind(0);
  CHECK_ERROR(session.logits(), "empty session");
  CHECK_ERROR(session.generate(), "nothing to continue");
}

TEST_CASE("a fork and its parent go their own ways") {
  Session parent(tiny_model());
  parent.feed(some_tokens(7));
  parent.advance(4, Tokens{1, 2});
  auto child = parent.fork();
  CHECK(matches_its_tokens(child));
  parent.rewind(3);
  parent.feed({9, 9});
  child.feed({1, 30});
  CHECK(parent.length() == 5);
  CHECK(child.length() == 10);
  CHECK(matches_its_tokens(parent));
  CHECK(matches_its_tokens(child));
}

TEST_CASE("right guesses are already computed, and wrong ones leave no trace") {
  Session session(tiny_model(), {.context_length = 8});
  session.feed({1, 2});
  session.advance(3, Tokens{4, 5, 6, 7, 8, 9, 10});
  CHECK(session.length() == 3);
  for (const Token token : {4, 5, 20, 7}) {
    CHECK(session.has_guessed(token) == (token <= 5));
    session.advance(token);
    CHECK(matches_its_tokens(session));
  }
  session.rewind(2);
  session.advance(3, Tokens{999});
  CHECK(!session.has_guessed(999));
  CHECK(matches_its_tokens(session));
}

TEST_CASE("refused tokens leave a session as it was") {
  Session session(tiny_model(), {.context_length = 6});
  session.feed({1, 2, 3, 4});
  CHECK_ERROR(session.feed({1, 2, 3}), "context length is 6");
  CHECK_ERROR(session.feed({1, 37}), "is 37");
  CHECK_ERROR(session.advance(-1), "is -1");
  session.feed({5, 6});
  CHECK(copy_of(session.tokens()) == Tokens{1, 2, 3, 4, 5, 6});
  CHECK(matches_its_tokens(session));
  CHECK_ERROR(Session(tiny_model(), {.context_length = 0}), "context length");
}

TEST_CASE("a long prompt reports progress and can be cancelled") {
  Session session(tiny_model());
  const Tokens prompt = some_tokens(250);
  std::vector<Index> reports;
  const auto listen = [&](bool go_on) {
    return [&reports, go_on](Index done, Index total) {
      reports.insert(reports.end(), {done, total});
      return go_on;
    };
  };
  SECTION("to the end") {
    CHECK(session.feed(prompt, listen(true)));
    CHECK(reports == std::vector<Index>{240, 250, 250, 250});
  }
  SECTION("by returning false") {
    CHECK(!session.feed(prompt, listen(false)));
    CHECK(session.length() == 240);
  }
  SECTION("at the last chunk") {
    CHECK(!session.feed(prompt, [](Index done, Index total) { return done < total; }));
    CHECK(session.length() == 250);
  }
  SECTION("by throwing") {
    CHECK_ERROR(session.feed(prompt, [](Index, Index) -> bool { fail("enough"); }), "enough");
    CHECK(session.length() == 240);
  }
  CHECK(copy_of(session.tokens()) == some_tokens(session.length()));
  CHECK(matches_its_tokens(session));
}

TEST_CASE("whichever allocation fails, trying again gives the same tokens") {
  const auto model = tiny_model();
  const GenerateOptions options{.max_tokens = 4, .sampling = {.temperature = 1}};
  const Tokens prompt = some_tokens(3);
  const Tokens expected = continuation(model, prompt, options);
  std::ptrdiff_t failures = 0;
  for (std::ptrdiff_t doomed = 1; failures == doomed - 1; ++doomed) {
    Session session(model);
    const auto finish = [&] {
      if (session.length() == 0) session.feed(prompt);
      GenerateOptions rest = options;
      rest.max_tokens -= session.length() - std::ssize(prompt);
      for (auto generation = session.generate(rest); generation.next();) continue;
    };
    try {
      const FailAllocation guard(doomed);
      finish();
    } catch (const std::bad_alloc&) {
      ++failures;
      finish();
    }
    CHECK(copy_of(session.tokens().subspan(prompt.size())) == expected);
  }
  CHECK(failures > 0);
}

TEST_CASE("four sessions on four threads equal serial runs") {
  const auto model = tiny_model();
  ThreadPool pool(2);
  ThreadPool* const shared_pool = GENERATE(false, true) ? &pool : nullptr;
  const auto run = [&](Index index, ThreadPool* helpers) {
    const SamplingOptions sampling{.temperature = 1, .seed = to_size(index)};
    return continuation(model, some_tokens(1 + 30 * index), {.max_tokens = 20, .sampling = sampling},
                        {.pool = helpers});
  };
  std::vector<Tokens> results(4);
  std::vector<std::thread> threads;
  threads.reserve(results.size());
  for (Index i = 0; i < 4; ++i) threads.emplace_back([&, i] { results[to_size(i)] = run(i, shared_pool); });
  for (std::thread& thread : threads) thread.join();
  for (Index i = 0; i < 4; ++i) CHECK(results[to_size(i)] == run(i, nullptr));
}

TEST_CASE("a short prompt is not spoilt by a token that it does not hold") {
  Session session(model_that_overflows_at(0));
  if (GENERATE(false, true)) session.reserve(20);
  session.feed({1, 2});
  CHECK(std::ranges::all_of(session.logits(), is_finite));
  CHECK(matches_its_tokens(session));
}
