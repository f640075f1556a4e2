#include "gyre/kernels/kv_cache.hpp"

#include <utility>

#include "gyre/kernels/attention.hpp"
#include "support/failing.hpp"
#include "support/real_time.hpp"

namespace gyre::test {
namespace {

TEMPLATE_TEST_CASE("A cache grows with use, and can be read, truncated and cleared", "", float, double) {
  Random random(1);
  const auto keys = random.matrix<TestType>(300, 10);
  const auto values = random.matrix<TestType>(300, 10);
  on_each_instruction_set([&] {
    KvCache<TestType> cache(2, 5);
    Workspace workspace;
    CHECK(cache.capacity() == 0);
    cache.append(keys, values, workspace);
    CHECK(cache.length() == 300);
    CHECK(cache.capacity() == 512);
    CHECK(same_bits(cache.keys(), keys));
    CHECK(same_bits(cache.values(), values));
    cache.truncate(7);
    CHECK(same_bits(cache.keys(), keys.topRows(7)));
    cache.clear();
    CHECK(cache.length() == 0);
    CHECK(cache.capacity() == 512);
  });
}

TEST_CASE("A reserved cache is filled, copied and read without allocating") {
  const Matrix<float> rows = Random(1).matrix<float>(130, 6);
  KvCache<float> cache(2, 3, {.capacity = 260});
  KvCache<float> copy = cache;
  Matrix<float> read(260, 6);
  Workspace workspace;
  CHECK(count_allocations([&] {
          cache.append(rows, rows, workspace);
          cache.append(rows, rows, workspace);
          copy = cache;
          cache.clear();
          copy.read_values(read);
        }) == 0);
  CHECK(same_bits(read.bottomRows(130), rows));
}

TEST_CASE("Copies of a cache are independent, whatever they held before") {
  const Matrix<float> rows = Random(1).matrix<float>(5, 6);
  const Matrix<float> negated = -rows;
  Workspace workspace;
  KvCache<float> original(2, 3);
  original.append(rows, rows, workspace);
  const KvCache<float> constructed = original;
  KvCache<float> assigned(1, 7, {.format = CacheFormat::f16});
  assigned = original;
  original.clear();
  original.append(negated, negated, workspace);
  const KvCache<float> moved = std::move(original);
  CHECK(same_bits(constructed.keys(), rows));
  CHECK(same_bits(assigned.values(), rows));
  CHECK(same_bits(moved.keys(), negated));
}

TEST_CASE("An f16 cache rounds each head by its own length, far beyond the range of IEEE halves") {
  constexpr Index kHeadDim = 19;
  Matrix<float> rows = Random(1).matrix<float>(7, 2 * kHeadDim);
  rows.row(1) *= 1e18F;
  rows.row(2) *= 1e-12F;
  rows.row(3).setZero();
  rows(4, kHeadDim) = -70000;
  on_each_instruction_set([&] {
    KvCache<float> cache(2, kHeadDim, {.format = CacheFormat::f16});
    Workspace workspace;
    cache.append(rows, rows, workspace);
    const Matrix<float> keys = cache.keys();
    CHECK(same_bits(cache.values(), keys));
    for (Index head = 0; head < 2 * rows.rows(); ++head) {
      CAPTURE(head);
      const auto exact = view_of(rows.data() + head * kHeadDim, 1, kHeadDim);
      const auto held = view_of(keys.data() + head * kHeadDim, 1, kHeadDim);
      CHECK((held - exact).cwiseAbs().maxCoeff() <= exact.norm() / 60000);  // half a step of 16 bits
    }
  });
}

TEST_CASE("Values too large even for an f16 cache never come back as ordinary numbers") {
  const Matrix<float> ones = Matrix<float>::Ones(1, 4);
  const Matrix<float> huge = ones * 1e30F;
  on_each_instruction_set([&] {
    KvCache<float> cache(1, 4, {.format = CacheFormat::f16});
    CHECK(!is_finite(causal_attention(ones, ones, huge, cache)(0)));
    cache.clear();
    CHECK(distance(causal_attention(ones, ones, ones, cache), ones) < 1e-4);
  });
}

TEST_CASE("Wherever an allocation fails in attention, the cache stays as it was") {
  const Matrix<float> rows = Random(1).matrix<float>(200, 4);
  KvCache<float> start(1, 4);
  causal_attention(rows, rows, rows, start);
  KvCache<float> spared = start;
  const Matrix<float> expected = causal_attention(rows, rows, rows, spared);
  const Index failures = fail_each_allocation([&](const auto& starved) {
    KvCache<float> cache = start;
    if (!starved([&] { causal_attention(rows, rows, rows, cache); })) return;
    REQUIRE(cache.length() == 200);
    CHECK(same_bits(causal_attention(rows, rows, rows, cache), expected));
  });
  CHECK(failures >= 2);
}

TEST_CASE("A cache refuses bad sizes by value") {
  CHECK_ERROR(KvCache<float>(0, 4), "kv_heads is 0");
  CHECK_ERROR(KvCache<float>(2, -4), "head_dim is -4");
  CHECK_ERROR(KvCache<float>(2, 4, {.capacity = -1}), "is -1");
  CHECK_ERROR(KvCache<double>(2, 4, {.format = CacheFormat::f16}), "not in double");
  CHECK_ERROR(KvCache<float>(2, 4).truncate(1), "truncate to is 1");
}

}  // namespace
}  // namespace gyre::test
