// A token's logits depend, bit for bit, on nothing but the visible tokens up to it.
#include <functional>
#include <vector>

#include "support/catch.hpp"
#include "support/instruction_sets.hpp"
#include "support/models.hpp"

namespace gyre::test {
namespace {

constexpr Index kPastOnePage = 275;  // a cache's page holds 256 positions

template <class Scalar>
struct Subject {
  Transformer<Scalar> model;
  CacheFormat format;

  [[nodiscard]] Cache<Scalar> empty_cache(Index batch = 1) const {
    return model.make_cache(batch, {.format = format});
  }

  /// From an empty cache.
  [[nodiscard]] Output<Scalar> run(const TokenMatrix& ids, ForwardOptions<Scalar> options = {}) const {
    Cache<Scalar> cache = empty_cache(ids.rows());
    options.cache = &cache;
    options.collect_routing = true;
    return model.forward(ids, options);
  }
};

/// Calls `body` with a model in each weight and cache format, on each instruction set.
template <class Scalar>
void on_each_subject(const std::function<void(const Subject<Scalar>&)>& body) {
  struct Setup {
    const char* name;
    Config config;
    Weights weights;
    CacheFormat format;
    Arithmetic arithmetic = Arithmetic::exact;
  };
  std::vector<Setup> setups{{"varied", varied_config(), Weights::stored, CacheFormat::full}};
  if constexpr (std::is_same_v<Scalar, float>) {
    setups.push_back({"top2, f16 cache", odd_config(FfnKind::top2), Weights::stored, CacheFormat::f16});
    setups.push_back({"varied, q8, f16 cache", varied_config(), Weights::q8, CacheFormat::f16});
    setups.push_back({"shared, q4", odd_config(FfnKind::shared), Weights::q4, CacheFormat::full});
    setups.push_back(
        {"top2, bf16", odd_config(FfnKind::top2), Weights::stored, CacheFormat::full, Arithmetic::bf16});
  }
  for (const Setup& setup : setups) {
    INFO(setup.name);
    const Subject<Scalar> subject{
        random_model<Scalar>(setup.config, {.weights = setup.weights, .arithmetic = setup.arithmetic}),
        setup.format};
    on_each_instruction_set([&] { body(subject); });
  }
}

TEMPLATE_TEST_CASE("Cached equals uncached, and any number of threads equals one", "", float, double) {
  const TokenMatrix ids = random_ids(1, kPastOnePage);
  ThreadPool pool(3);
  on_each_subject<TestType>([&](const Subject<TestType>& subject) {
    const auto whole = subject.run(ids);
    Workspace threaded(&pool);
    const auto shared = subject.run(ids, {.workspace = &threaded});
    CHECK(same_bits(shared.logits, whole.logits));
    CHECK(shared.aux_loss == whole.aux_loss);

    // The first list steps over the page's edge a token at a time, and the second in mid-chunk.
    for (const auto& chunks : {std::vector<Index>{1, 1, 2, 13, 237, 1, 1, 1, 18}, {33, 217, 24, 1}}) {
      Cache<TestType> cache = subject.empty_cache();
      Workspace* workspace = chunks.front() == 1 ? &threaded : nullptr;
      Index done = 0;
      for (const Index count : chunks) {
        CAPTURE(done, count);
        const auto part = subject.model.forward(
            ids.middleCols(done, count), {.cache = &cache, .collect_routing = true, .workspace = workspace});
        CHECK(same_bits(part.logits, whole.logits.middleRows(done, count)));
        CHECK(same_bits(part.routing.back(), whole.routing.back().middleRows(done, count)));
        done += count;
      }
      CHECK(cache.front().length() == kPastOnePage);
    }
  });
}

TEMPLATE_TEST_CASE("A padded row of a batch equals its visible tokens alone", "", float, double) {
  constexpr Index kTime = 27;
  const TokenMatrix ids = random_ids(5, kTime);
  Mask mask = Mask::Ones(5, kTime);
  mask.row(1).head(9).setZero();
  mask.row(2).tail(26).setZero();
  for (const Index hole : {0, 3, 4, 17, 26}) mask(3, hole) = 0;
  mask.row(4).setZero();
  on_each_subject<TestType>([&](const Subject<TestType>& subject) {
    const auto batch = subject.run(ids, {.mask = mask});
    const auto last = subject.run(ids, {.mask = mask, .last_only = true});
    for (Index row = 0; row < ids.rows(); ++row) {
      CAPTURE(row);
      std::vector<Index> visible;
      for (Index time = 0; time < kTime; ++time) {
        if (mask(row, time) != 0) visible.push_back(time);
      }
      Matrix<TestType> logits = Matrix<TestType>::Zero(kTime, kOddVocabulary);
      TokenMatrix routing = TokenMatrix::Constant(kTime, batch.routing.back().cols(), -1);
      if (!visible.empty()) {
        const auto alone = subject.run(ids.row(row)(visible));
        for (Index index = 0; index < std::ssize(visible); ++index) {
          logits.row(visible[to_size(index)]) = alone.logits.row(index);
          routing.row(visible[to_size(index)]) = alone.routing.back().row(index);
        }
      }
      CHECK(same_bits(batch.logits.middleRows(row * kTime, kTime), logits));
      CHECK(same_bits(batch.routing.back().middleRows(row * kTime, kTime), routing));
      CHECK(same_bits(last.logits.row(row), logits.row(visible.empty() ? 0 : visible.back())));
    }
  });
}

TEMPLATE_TEST_CASE("Later tokens change nothing earlier, nor do tokens cut from a cache", "", float, double) {
  constexpr Index kCommon = 11;
  const TokenMatrix ids = random_ids(1, 24);
  TokenMatrix other = random_ids(1, 40, 2);
  other.leftCols(kCommon) = ids.leftCols(kCommon);
  on_each_subject<TestType>([&](const Subject<TestType>& subject) {
    const auto expected = subject.run(ids).logits;
    Cache<TestType> cache = subject.empty_cache();
    const auto diverging = subject.model.forward(other, {.cache = &cache}).logits;
    CHECK(same_bits(diverging.topRows(kCommon), expected.topRows(kCommon)));
    CHECK(!same_bits(diverging.row(kCommon), expected.row(kCommon)));

    cache.front().truncate(kCommon);
    const Index rest = ids.cols() - kCommon;
    CHECK(same_bits(subject.model.forward(ids.rightCols(rest), {.cache = &cache}).logits,
                    expected.bottomRows(rest)));
  });
}

TEST_CASE("Every FFN kind decodes as it reads a prompt") {
  const TokenMatrix ids = random_ids(2, 9);
  for (const FfnKind kind : kFfnKinds) {
    INFO(name_of(kind));
    const auto model = random_model<float>(odd_config(kind));
    const Matrix<float> whole = model.forward(ids).logits;
    Cache<float> cache = model.make_cache(2);
    for (Index time = 0; time < ids.cols(); ++time) {
      const Matrix<float> logits = model.forward(ids.middleCols(time, 1), {.cache = &cache}).logits;
      CHECK(same_bits(logits.row(0), whole.row(time)));
      CHECK(same_bits(logits.row(1), whole.row(ids.cols() + time)));
    }
  }
}

}  // namespace
}  // namespace gyre::test
