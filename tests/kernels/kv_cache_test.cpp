#include "gyre/kernels/kv_cache.hpp"

#include <utility>

#include "gyre/kernels/attention.hpp"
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

TEST_CASE("An f16 cache rounds to nearest, and refuses what would overflow") {
  Matrix<float> rows = Random(1).matrix<float>(6, 19, 100);
  rows(0, 0) = -65504;
  Matrix<float> too_large = rows;
  too_large(4, GENERATE(0, 18)) = -70000;
  on_each_instruction_set([&] {
    KvCache<float> cache(1, 19, {.format = CacheFormat::f16});
    Workspace workspace;
    cache.append(rows, rows, workspace);
    CHECK(same_bits(cache.keys(), Matrix<float>(rows.cast<Eigen::half>().cast<float>())));
    KvCache<float> untouched = cache;
    CHECK_ERROR(cache.append(too_large, rows, workspace), "70000 at position 10 overflows the f16 cache");
    CHECK_ERROR(causal_attention(rows, rows, too_large, cache), "70000 at position 10");
    CHECK(cache.length() == 6);
    const Matrix<float> next = rows.topRows(2) / 1024;
    CHECK(
        same_bits(causal_attention(next, next, next, cache), causal_attention(next, next, next, untouched)));
  });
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
