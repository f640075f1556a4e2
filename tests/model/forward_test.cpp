#include <thread>
#include <utility>
#include <vector>

#include "support/allocations.hpp"
#include "support/catch.hpp"
#include "support/failing.hpp"
#include "support/models.hpp"

namespace gyre::test {
namespace {

TEST_CASE("A mask may cover the cached tokens too") {
  const auto model = random_model<float>(odd_config(FfnKind::top2));
  const TokenMatrix ids = random_ids(2, 6);
  Mask mask(2, 6);
  mask << 0, 1, 0, 1, 1, 1, 1, 1, 1, 1, 0, 1;
  const Matrix<float> whole = model.forward(ids, {.mask = mask}).logits;

  Cache<float> cache = model.make_cache(2);
  model.forward(ids.leftCols(4), {.mask = mask.leftCols(4), .cache = &cache});
  CHECK(cache[0].length() == 2);
  CHECK(cache[1].length() == 4);
  CHECK_ERROR(model.forward(ids.rightCols(2), {.mask = Mask::Ones(2, 6), .cache = &cache}),
              "row 0 of the mask shows 4 earlier tokens, but its cache holds 2");
  const Mask continued = mask.rightCols(GENERATE(2, 6));
  const Matrix<float> rest = model.forward(ids.rightCols(2), {.mask = continued, .cache = &cache}).logits;
  CHECK(same_bits(rest.topRows(2), whole.middleRows(4, 2)));
  CHECK(same_bits(rest.bottomRows(2), whole.bottomRows(2)));
}

TEST_CASE("Padding may hold any id, and a call with no tokens gives zeros") {
  const auto model = random_model<float>(odd_config(FfnKind::top2));
  const auto output =
      model.forward(TokenMatrix::Constant(2, 3, -100), {.mask = Mask::Zero(2, 3), .collect_routing = true});
  CHECK(same_bits(output.logits, Matrix<float>::Zero(6, kOddVocabulary).eval()));
  CHECK(output.aux_loss == 0);
  REQUIRE(output.routing.size() == 2);
  CHECK(same_bits(output.routing[1], TokenMatrix::Constant(6, 2, -1).eval()));
  CHECK(model.forward(TokenMatrix(0, 0)).logits.rows() == 0);
  CHECK(model.forward(TokenMatrix(2, 0), {.last_only = true}).logits.rows() == 2);
}

TEST_CASE("A batch too large for one pass equals its rows alone") {
  const auto model = random_model<float>(odd_config(GENERATE(FfnKind::swiglu, FfnKind::top1)));
  constexpr Index kTime = 41;
  const TokenMatrix ids = random_ids(19, kTime);
  Cache<float> cache = model.make_cache(ids.rows());
  const auto batch = model.forward(ids, {.collect_routing = true});
  const auto last = model.forward(ids, {.cache = &cache, .last_only = true});
  CHECK(last.aux_loss == batch.aux_loss);
  for (Index row = 0; row < ids.rows(); ++row) {
    CAPTURE(row);
    const auto alone = model.forward(ids.row(row), {.collect_routing = true});
    CHECK(same_bits(batch.logits.middleRows(row * kTime, kTime), alone.logits));
    CHECK(same_bits(last.logits.row(row), alone.logits.bottomRows(1)));
    if (!alone.routing.empty())
      CHECK(same_bits(batch.routing[0].middleRows(row * kTime, kTime), alone.routing[0]));
  }
}

TEST_CASE("A step gives each segment the rows that it asks for") {
  const auto model = random_model<float>(varied_config());
  const TokenMatrix ids = random_ids(1, 9);
  const std::span<const Token> tokens(ids.data(), 9);
  const Matrix<float> expected = model.forward(ids).logits;
  Cache<float> cache = model.make_cache(4);
  Matrix<float> out(5, kOddVocabulary);
  Workspace workspace;
  std::vector<Segment<float>> segments{{&cache[0], tokens, 3},
                                       {&cache[1], tokens.first(8), 0},
                                       {&cache[2], {}, 0},
                                       {&cache[3], tokens.first(2), 2}};
  model.step(segments, out, workspace);
  CHECK(same_bits(out.topRows(3), expected.bottomRows(3)));
  CHECK(same_bits(out.bottomRows(2), expected.topRows(2)));

  segments = {{&cache[1], tokens.last(1)}, {&cache[3], tokens.subspan(2, 5), 4}};
  model.step(segments, out, workspace);
  CHECK(same_bits(out.topRows(1), expected.bottomRows(1)));
  CHECK(same_bits(out.bottomRows(4), expected.middleRows(3, 4)));
}

TEST_CASE("A warm step allocates nothing, whichever experts it meets") {
  const Weights weights = GENERATE(Weights::stored, Weights::q4);
  const auto model = random_model<float>(varied_config(), {.weights = weights});
  const TokenMatrix ids = random_ids(1, 260);
  SequenceCache<float> cache = model.make_sequence_cache({.capacity = ids.size()});
  Matrix<float> out(1, kOddVocabulary);
  ThreadPool pool(2);
  Workspace workspace(&pool);
  const auto feed = [&](Index count) {
    const Segment<float> segment{&cache, {ids.data() + cache.length(), to_size(count)}};
    model.step({&segment, 1}, out, workspace);
  };
  for (const Index count : {60, 7, 1}) feed(count);
  CHECK(count_allocations([&] {
          for (const Index count : {60, 60, 7}) feed(count);
          while (cache.length() < ids.size()) feed(1);
        }) == 0);
}

TEST_CASE("Wherever an allocation fails, the caches stay as they were") {
  const auto model = random_model<float>(varied_config());
  const TokenMatrix ids = random_ids(2, 3);
  Cache<float> start = model.make_cache(2);
  Mask first_row_only = Mask::Zero(2, 255);
  first_row_only.row(0).setOnes();
  model.forward(random_ids(2, 255), {.mask = first_row_only, .cache = &start});
  Cache<float> cache = start;
  const Matrix<float> expected = model.forward(ids, {.cache = &cache}).logits;

  const Index failures = fail_each_allocation([&](const auto& starved) {
    cache = Cache<float>(start);
    Workspace workspace;
    const ForwardOptions<float> options{.cache = &cache, .collect_routing = true, .workspace = &workspace};
    if (!starved([&] { model.forward(ids, options); })) return;
    REQUIRE(cache[0].length() == 255);
    REQUIRE(cache[1].length() == 0);
    CHECK(same_bits(model.forward(ids, options).logits, expected));
  });
  CHECK(failures > 10);
}

TEST_CASE("An f16 cache holds values that would overflow IEEE halves") {
  const Config config = odd_config(FfnKind::dense);
  auto matrices = random_parameters<float>(config);
  matrices.at("blocks.1.attention.v.weight") *= 1e8F;
  matrices.at("blocks.1.attention.o.weight") /= 1e8F;
  const Transformer<float> model(config, matrices);
  const TokenMatrix ids = random_ids(1, 9);
  Cache<float> cache = model.make_cache(1, {.format = CacheFormat::f16});
  CHECK(distance(model.forward(ids, {.cache = &cache}).logits, model.forward(ids).logits) < 1e-3);
  CHECK(cache[0].of<KvCache<float>>(1).values().maxCoeff() > 1e7);
}

TEST_CASE("Threads share a model and a pool") {
  const auto model = random_model<float>(varied_config());
  const TokenMatrix ids = random_ids(2, 30);
  ThreadPool pool(2);
  std::vector<Matrix<float>> results(3);
  std::vector<std::thread> callers;
  callers.reserve(results.size());
  for (Matrix<float>& result : results) {
    callers.emplace_back([&] {
      Workspace workspace(&pool);
      result = model.forward(ids, {.workspace = &workspace}).logits;
    });
  }
  for (std::thread& caller : callers) caller.join();
  for (const Matrix<float>& result : results) CHECK(same_bits(result, model.forward(ids).logits));
}

TEST_CASE("A cache that has been moved from is empty, and it and such a model are refused") {
  auto model = random_model<float>(odd_config(FfnKind::dense));
  const TokenMatrix ids = random_ids(1, 3);
  Cache<float> cache = model.make_cache();
  model.forward(ids, {.cache = &cache});
  const SequenceCache<float> taken = std::move(cache[0]);
  CHECK(taken.length() == 3);
  CHECK(cache[0].length() == 0);
  CHECK_ERROR(model.forward(ids, {.cache = &cache}), "the cache has 0 layers");
  const auto hand_over = [](Transformer<float>& from) { return std::move(from); };
  CHECK(hand_over(model).forward(ids).logits.rows() == 3);
  CHECK_ERROR(model.forward(ids), "moved from");
}

TEST_CASE("Rows of nothing but padding leave the other rows of a large batch in their places") {
  const auto model = random_model<float>(odd_config(FfnKind::top2));
  const TokenMatrix ids = random_ids(35, 2);
  Mask mask = Mask::Zero(35, 2);
  for (const Index row : {1, 15, 33}) mask.row(row).setOnes();
  const auto last = model.forward(ids, {.mask = mask, .collect_routing = true, .last_only = true});
  for (const Index row : {1, 15, 33}) {
    const auto alone = model.forward(ids.row(row), {.collect_routing = true});
    CHECK(same_bits(last.logits.row(row), alone.logits.bottomRows(1)));
    CHECK(same_bits(last.routing[1].middleRows(2 * row, 2), alone.routing[1]));
  }
  CHECK(last.logits.middleRows(16, 17).isZero(0));
}

TEST_CASE("forward and step refuse bad input by value, and leave the cache alone") {
  const auto model = random_model<float>(odd_config(FfnKind::top2));
  const TokenMatrix ids = random_ids(2, 3);
  Cache<float> cache = model.make_cache(2);
  TokenMatrix bad_ids = ids;
  bad_ids(1, 2) = kOddVocabulary;
  CHECK_ERROR(model.forward(bad_ids, {.cache = &cache}), "a token id is 37");
  bad_ids(1, 2) = -1;
  CHECK_ERROR(model.forward(bad_ids, {.cache = &cache}), "a token id is -1");
  CHECK_ERROR(model.forward(ids, {.mask = Mask::Ones(2, 2), .cache = &cache}), "the mask is 2 x 2");
  CHECK_ERROR(model.forward(ids, {.mask = Mask::Ones(1, 3)}), "the mask is 1 x 3");
  CHECK_ERROR(model.forward(ids, {.mask = Mask::Ones(2, 4)}), "the mask is 2 x 4");
  CHECK_ERROR(model.forward(ids, {.mask = Mask::Constant(2, 3, 2)}), "mask is 2;");
  CHECK_ERROR(model.forward(TokenMatrix(Index{1} << 40, 0)), "the batch is 1099511627776");
  CHECK_ERROR(model.forward(random_ids(3, 1), {.cache = &cache}),
              "holds 2 sequences, but the ids have 3 rows");
  CHECK_ERROR(random_model<float>(varied_config()).forward(ids, {.cache = &cache}),
              "3 heads of 6, not 2 of 6");

  const std::span<const Token> tokens(ids.data(), 3);
  Matrix<float> out(2, kOddVocabulary);
  Workspace workspace;
  const auto step = [&](const std::vector<Segment<float>>& segments) {
    model.step(segments, out, workspace);
  };
  CHECK_ERROR(step({{&cache[0], tokens}, {&cache[0], tokens}}), "two segments share a cache");
  CHECK_ERROR(step({{&cache[0], tokens}, {nullptr, tokens}}), "segment 1 has no cache");
  CHECK_ERROR(step({{&cache[0], tokens, 4}}), "outputs is 4");
  CHECK_ERROR(step({{&cache[0], tokens, 3}}), "out is 2 x 37, not 3 x 37");
  CHECK(cache[0].length() == 0);
  CHECK(same_bits(model.forward(ids, {.cache = &cache}).logits, model.forward(ids).logits));
}

TEST_CASE("Caches of both formats share a batch, and each row is as it is alone") {
  const auto model = random_model<float>(varied_config());
  const TokenMatrix ids = TokenMatrix::Ones(3, 150);
  Cache<float> alone = model.make_cache(1, {.format = CacheFormat::f16});
  Cache<float> mixed = model.make_cache(3, {.format = CacheFormat::f16});
  mixed.front() = model.make_sequence_cache();
  ThreadPool pool(2);
  Workspace workspace(&pool);
  const Matrix<float> logits = model.forward(ids, {.cache = &mixed, .workspace = &workspace}).logits;
  const Matrix<float> rounded = model.forward(ids.topRows(1), {.cache = &alone}).logits;
  CHECK(same_bits(logits.topRows(150), model.forward(ids.topRows(1)).logits));
  CHECK(same_bits(logits.middleRows(150, 150), rounded));
  CHECK(same_bits(logits.bottomRows(150), rounded));
}

}  // namespace
}  // namespace gyre::test
