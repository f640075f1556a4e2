#include "gyre/kernels/attention.hpp"

#include <array>
#include <limits>
#include <optional>

#include "support/fixtures.hpp"
#include "support/real_time.hpp"

namespace gyre::test {
namespace {

struct AttentionShape {
  Index time;
  Index heads;
  Index kv_heads;
  Index head_dim;
  std::optional<Index> window = {};
};

template <class Scalar>
struct Projections {
  Matrix<Scalar> q, k, v;
};

template <class Scalar>
Projections<Scalar> random_projections(const AttentionShape& shape) {
  Random random(1);
  return {random.matrix<Scalar>(shape.time, shape.heads * shape.head_dim, 2),
          random.matrix<Scalar>(shape.time, shape.kv_heads * shape.head_dim, 2),
          random.matrix<Scalar>(shape.time, shape.kv_heads * shape.head_dim, 2)};
}

TEMPLATE_TEST_CASE("causal_attention gives what PyTorch gives", "", float, double) {
  for (const auto& golden : fixture("kernels/attention")) {
    const auto q = matrix_from<TestType>(golden.at("q"));
    const auto k = matrix_from<TestType>(golden.at("k"));
    const auto v = matrix_from<TestType>(golden.at("v"));
    const Index head_dim = golden.at("head_dim");
    const AttentionOptions options{optional_from<Index>(golden.at("window")),
                                   optional_from<double>(golden.at("scale"))};
    const auto expected = matrix_from<double>(golden.at("output"));
    CAPTURE(q.rows(), q.cols());
    CHECK(distance(reference::causal_attention(q, k, v, head_dim, options), expected) < kTolerance<TestType>);
    on_each_instruction_set([&] {
      CHECK(distance(causal_attention(q, k, v, head_dim, options), expected) < kTolerance<TestType>);
    });
  }
}

TEMPLATE_TEST_CASE("causal_attention equals plain Eigen on odd sizes", "", float, double) {
  const AttentionShape shape =
      GENERATE(AttentionShape{1, 1, 1, 1}, AttentionShape{9, 6, 2, 17}, AttentionShape{7, 2, 2, 83},
               AttentionShape{3, 50, 1, 2}, AttentionShape{70, 2, 1, 5, 1}, AttentionShape{263, 1, 1, 3, 70},
               AttentionShape{0, 2, 1, 4});
  CAPTURE(shape.time, shape.heads, shape.head_dim);
  const auto given = random_projections<TestType>(shape);
  const GuardedMatrix<TestType> k(given.k);
  const GuardedMatrix<TestType> v(given.v);
  KvCache<TestType> cache(shape.kv_heads, shape.head_dim, {.capacity = shape.time});
  check_real_time_form(given.q,
                       reference::causal_attention(given.q, given.k, given.v, shape.head_dim, {shape.window}),
                       [&](const auto& q, auto& out, Workspace& workspace) {
                         cache.clear();
                         causal_attention(q, k.view(), v.view(), cache, out, workspace, {shape.window});
                       });
}

/// An f16 cache rounds a page's 256 weights to integers that sum to 32000, and each by at most a half.
constexpr double kRoundedCacheTolerance = 128.0 / 32000;

TEST_CASE("Attention in chunks over three pages, on any threads, equals attention at once", "[long]") {
  const CacheFormat format = GENERATE(CacheFormat::full, CacheFormat::f16);
  const AttentionShape shape = GENERATE(AttentionShape{530, 1, 1, 5}, AttentionShape{530, 3, 1, 3, 260});
  CAPTURE(format, shape.heads);
  auto given = random_projections<float>(shape);
  const Matrix<float> expected =
      reference::causal_attention(given.q, given.k, given.v, shape.head_dim, {shape.window});
  ThreadPool pool(3);
  on_each_instruction_set([&] {
    KvCache<float> cache(shape.kv_heads, shape.head_dim, {.format = format});
    const Matrix<float> whole = causal_attention(given.q, given.k, given.v, cache, {shape.window});
    CHECK(distance(whole, expected) <
          (format == CacheFormat::f16 ? kRoundedCacheTolerance : kTolerance<float>));
    for (ThreadPool* threads : {static_cast<ThreadPool*>(nullptr), &pool}) {
      cache.clear();
      for (const Index count : {63, 1, 1, 190, 1, 1, 250, 7, 1, 1, 14}) {
        const Index first = cache.length();
        CAPTURE(first, threads);
        const auto part = [&](Matrix<float>& all) { return view_of(all).slice(first, count); };
        CHECK(same_bits(
            causal_attention(part(given.q), part(given.k), part(given.v), cache, {shape.window}, threads),
            whole.middleRows(first, count)));
      }
    }
  });
}

TEST_CASE(
    "Threads that share more pages than their scratch holds at once equal one thread, and allocate nothing") {
  const auto given = random_projections<float>({1100, 10, 10, 2});
  const Matrix<float> q = given.q.bottomRows(48);
  ThreadPool pool(2);
  const auto attend_with = [&](ThreadPool* threads) {
    KvCache<float> cache(10, 2, {.capacity = 1100});
    Workspace workspace(threads);
    Matrix<float> out(48, 20);
    const auto step = [&] {
      causal_attention(q, given.k.bottomRows(48), given.v.bottomRows(48), cache, out, workspace);
    };
    step();  // on a short cache
    cache.append(given.k.topRows(1000), given.v.topRows(1000), workspace);
    CHECK(count_allocations(step) == 0);
    return out;
  };
  CHECK(same_bits(attend_with(&pool), attend_with(nullptr)));
}

TEST_CASE("An f16 cache keeps its accuracy under a key bias of 200") {
  auto given = random_projections<float>({300, 1, 1, 64});
  given.q *= 8;  // so that few keys share the weight
  const Matrix<float> expected = reference::causal_attention(given.q, given.k, given.v, 64);
  given.k.array() += 200;  // which moves all of a query's scores alike
  on_each_instruction_set([&] {
    KvCache<float> cache(1, 64, {.format = CacheFormat::f16});
    CHECK(distance(causal_attention(given.q, given.k, given.v, cache), expected) < kRoundedCacheTolerance);
    CHECK((cache.keys() - given.k).cwiseAbs().maxCoeff() < 5e-4);  // a 32000th of a key's length is 0.05
  });
}

TEST_CASE("Integer sums over an f16 cache do not overflow on extreme heads") {
  // Equal heads make every product as large as it can be, whether one feature holds their length or all share
  // it.
  Matrix<float> heads = Matrix<float>::Constant(40, 83, GENERATE(0.0F, -3.0F));
  heads.col(GENERATE(0, 82)).setConstant(-3);
  Matrix<float> keys = heads;
  keys.row(1) *= -1;  // ignored by all, unless the scores wrap around
  on_each_instruction_set([&] {
    KvCache<float> cache(1, 83, {.format = CacheFormat::f16});
    CHECK(distance(causal_attention(heads, keys, keys, cache, {.scale = 2}), heads) < kRoundedCacheTolerance);
  });
}

TEST_CASE("Attention stays finite when scores are far apart across pages") {
  const Index peak = GENERATE(3, 259);
  const Matrix<float> q = Matrix<float>::Constant(260, 2, 300);
  Matrix<float> k = -q;
  k.row(peak) = q.row(0);
  const Matrix<float> v = Random(1).matrix<float>(260, 2);
  on_each_instruction_set([&] {
    KvCache<float> cache(1, 2, {.format = CacheFormat::f16});
    const Matrix<float> out = causal_attention(q, k, v, cache);
    CHECK(distance(out.row(259), cache.values().row(peak)) < kTolerance<float>);
  });
}

TEMPLATE_TEST_CASE("Attention without the causal mask gives what PyTorch gives", "", float, double,
                   long double) {
  for (const auto& golden : fixture("kernels/bidirectional_attention")) {
    const auto q = matrix_from<TestType>(golden.at("q"));
    const auto k = matrix_from<TestType>(golden.at("k"));
    const auto v = matrix_from<TestType>(golden.at("v"));
    const Index head_dim = golden.at("head_dim");
    const AttentionMask mask{
        .options = {optional_from<Index>(golden.at("window")), optional_from<double>(golden.at("scale"))},
        .causal = false};
    on_each_instruction_set([&] {
      CHECK(distance(attention(q, k, v, head_dim, mask), matrix_from<double>(golden.at("output"))) <
            kTolerance<TestType>);
    });
  }
}

TEST_CASE("Attention without the causal mask equals plain Eigen over several pages and sequences", "[long]") {
  const AttentionMask mask{.options = {GENERATE(std::optional<Index>(), std::optional<Index>(70))},
                           .causal = false};
  const auto given = random_projections<float>({305, 2, 1, 5});
  Matrix<float> expected(305, 10);
  for (const auto& [first, rows] : {std::pair{0, 300}, {300, 5}}) {
    expected.middleRows(first, rows) =
        reference::attention(given.q.middleRows(first, rows), given.k.middleRows(first, rows),
                             given.v.middleRows(first, rows), 5, mask);
  }
  KvCache<float> long_cache(1, 5);
  KvCache<float> short_cache(1, 5);
  const std::array runs{Run{&long_cache, 300}, Run{&short_cache, 5}};
  check_real_time_form(given.q, expected, [&](const auto& q, auto& out, Workspace& workspace) {
    long_cache.clear();
    short_cache.clear();
    attention(q, given.k, given.v, Runs<KvCache<float>>(runs), out, workspace, mask);
  });
}

TEST_CASE("A NaN or an infinity reaches only the rows that see it") {
  const CacheFormat format = GENERATE(CacheFormat::full, CacheFormat::f16);
  const float bad = GENERATE(std::numeric_limits<float>::quiet_NaN(), std::numeric_limits<float>::infinity());
  const auto given = random_projections<float>({20, 2, 1, 5});
  auto spoiled = given;
  spoiled.k.row(8).setConstant(bad);
  spoiled.v.row(8).setConstant(bad);
  on_each_instruction_set([&] {
    const auto attend = [&](const Projections<float>& all) {
      KvCache<float> cache(1, 5, {.format = format});
      return causal_attention(all.q, all.k, all.v, cache, {.window = 3});
    };
    const Matrix<float> clean = attend(given);
    const Matrix<float> out = attend(spoiled);
    CHECK(same_bits(out.topRows(8), clean.topRows(8)));
    CHECK(!is_finite(out(8, 0)));
    CHECK(same_bits(out.bottomRows(9), clean.bottomRows(9)));
  });
}

TEST_CASE("Attention may write over its keys or its values") {
  auto given = random_projections<float>({11, 2, 2, 3});
  const Matrix<float> expected = causal_attention(given.q, given.k, given.v, 3);
  Matrix<float>& out = GENERATE(true, false) ? given.k : given.v;
  KvCache<float> cache(2, 3);
  Workspace workspace;
  causal_attention(given.q, given.k, given.v, cache, out, workspace);
  CHECK(same_bits(out, expected));
}

TEST_CASE("Attention refuses bad arguments by value, and leaves the cache alone") {
  const auto given = random_projections<float>({2, 3, 2, 4});
  const Matrix<float> longer = Matrix<float>::Ones(3, 8);
  KvCache<float> cache(2, 4);
  CHECK_ERROR(causal_attention(given.q, given.k, given.v, cache), "q has 12 columns");
  CHECK_ERROR(causal_attention(given.k, longer, given.v, cache), "k is 3 x 8, not 2 x 8");
  CHECK_ERROR(causal_attention(given.k, given.k, longer, cache), "v is 3 x 8, not 2 x 8");
  CHECK_ERROR(causal_attention(given.k, given.k, given.v, cache, {.window = 0}), "not 0");
  CHECK_ERROR(causal_attention(given.k, given.k, given.v, cache, {.scale = -1}), "not -1");
  CHECK_ERROR(causal_attention(given.k, given.k, given.v, 3), "not whole heads of 3");
  CHECK(cache.length() == 0);
}

}  // namespace
}  // namespace gyre::test
