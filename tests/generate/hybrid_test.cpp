#include <array>
#include <string>

#include "generate/sessions.hpp"
#include "gyre/generate/batch.hpp"
#include "gyre/gyre.hpp"
#include "support/allocations.hpp"
#include "support/catch.hpp"
#include "support/models.hpp"

// What a session promises, on models whose state is more than each layer's own keys and values.

namespace gyre::test {
namespace {

Transformer<float> hybrid_model(const std::string& family) {
  Config config = read_config(GYRE_FIXTURES "/families/" + family + "/config.json");
  config.vocab_size = kTinyVocabulary;
  config.context_length = 2000;
  config.stop_tokens = {};
  return random_model<float>(config);
}

#define EACH_HYBRID GENERATE("lfm2", "qwen3_5_text", "gemma4_text")

TEST_CASE("a hybrid's session always predicts what an uncached pass over its tokens does") {
  const Transformer<float> model = hybrid_model(EACH_HYBRID);
  ThreadPool pool(2);
  std::array sessions{Session(model, {.pool = &pool}), Session(model)};
  Batch<float> batch(&pool);
  Random random(1);
  const auto some = [&](Index most) { return some_tokens(1 + random.below(most), random.below(99)); };
  sessions[0].feed(some_tokens(600));
  sessions[1].feed({1});
  for (int round = 0; round < 40; ++round) {
    Session<float>& session = sessions[to_size(random.below(2))];
    const int action = round % 8;
    CAPTURE(round);
    if (action == 0) session.feed(some(200));
    if (action == 1) session.rewind((std::max)(session.length() - 1 - random.below(4), Index{1}));
    if (action == 2) session.rewind(1 + random.below(session.length()));
    if (action == 3) batch.feed({{sessions.data(), some(9)}, {&sessions[1], some(9)}});
    if (action == 4) {
      session.advance(1, Tokens{2, 3, 4});
      session.advance(2);
      session.advance(9);
    }
    if (action == 5) {
      Session<float> fork = session.fork();
      session.feed(some(20));
      CHECK(matches_its_tokens(session));
      session = std::move(fork);
      session.feed(some(3));
    }
    if (action == 6 && round > 20) {
      session.rewind(0);
      session.feed(some(300));
    }
    if (action == 7) CHECK_ERROR(session.feed({1, 99}), "a token id is 99");
    if (random.below(2) == 0) REQUIRE(matches_its_tokens(session));
  }
  for (Session<float>& session : sessions) CHECK(matches_its_tokens(session));
}

TEST_CASE("a hybrid goes on drafting after a miss, and allocates nothing once it has reserved") {
  Session session(hybrid_model(EACH_HYBRID));
  session.feed(Tokens(250, 1));
  session.reserve(400);
  session.rewind(220);
  const auto mostly_ones = [](std::span<float> logits, std::span<const Token> history) {
    logits[history.size() % 10 == 1 ? history.size() / 10 : 1] = 1e6F;
  };
  auto generation = session.generate({.max_tokens = 100, .sampling = {.edit_logits = mostly_ones}});
  generation.next();
  CHECK(count_allocations([&] {
          while (generation.next()) {
          }
        }) == 0);
  CHECK(generation.draft_counts().proposed > generation.draft_counts().accepted + 10);
  CHECK(matches_its_tokens(session));
}

TEST_CASE("a hybrid's cache is as it was after an error, and truncates to any length") {
  const Transformer<float> model = hybrid_model(EACH_HYBRID);
  const TokenMatrix ids = random_ids(1, 900);
  const Matrix<float> expected = model.forward(ids).logits;
  auto cache = model.make_cache();
  model.forward(ids.leftCols(300), {.cache = &cache});
  const Hooks<float> hooks{.hidden_states = [](Index layer, auto places, auto /*hidden*/) {
    require(layer < 1 || places.back().position < 899, "stop");
  }};
  CHECK_ERROR(model.forward(random_ids(1, 600, 2), {.cache = &cache, .hooks = &hooks}), "stop");
  CHECK(cache[0].length() == 300);
  CHECK(same_bits(model.forward(ids.middleCols(300, 9), {.cache = &cache}).logits,
                  expected.middleRows(300, 9)));
  cache[0].truncate(100);
  CHECK(cache[0].length() == 100);
  CHECK(same_bits(model.forward(ids.middleCols(100, 1), {.cache = &cache}).logits,
                  expected.middleRows(100, 1)));
}

TEST_CASE("a layer can share only an earlier layer's own cache") {
  Config config = hybrid_model("gemma4_text").config();
  config.blocks[4].find<SharedAttentionConfig>()->layer = GENERATE(-1, 3, 4);
  CHECK_ERROR(Transformer<float>(config, 1), "which is no earlier layer that has one");
}

#undef EACH_HYBRID

}  // namespace
}  // namespace gyre::test
