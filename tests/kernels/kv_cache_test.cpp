#include "gyre/kernels/kv_cache.hpp"

#include <thread>
#include <utility>
#include <vector>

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

TEST_CASE("A short cache has room in proportion to its length, and keeps its contents as it grows") {
  const Matrix<float> rows = Random(1).matrix<float>(300, 38);
  const CacheOptions options{.format = GENERATE(CacheFormat::full, CacheFormat::f16)};
  Workspace workspace;
  KvCache<float> at_once(2, 19, options);
  at_once.append(rows, -rows, workspace);
  KvCache<float> cache(2, 19, options);
  for (Index row = 0; row < rows.rows(); ++row) {
    cache.append(rows.row(row), -rows.row(row), workspace);
    REQUIRE(cache.capacity() <= 2 * cache.length());
  }
  CHECK(same_bits(cache.keys(), at_once.keys()));
  CHECK(same_bits(cache.values(), at_once.values()));
}

TEST_CASE("A copy shares pages until it writes, and then copies only the page that it writes to") {
  const Matrix<float> rows = Random(1).matrix<float>(700, 6);
  const CacheOptions options{.format = GENERATE(CacheFormat::full, CacheFormat::f16)};
  Workspace workspace;
  KvCache<float> parent(2, 3, options);
  parent.append(rows.topRows(601), rows.topRows(601), workspace);
  const Matrix<float> before = parent.values();
  KvCache<float> fork = parent;
  const auto shares = [&](Index position) {
    return fork.page(position, 0).data == parent.page(position, 0).data;
  };
  CHECK((shares(0) && shares(256) && shares(512)));
  CHECK(fork.capacity() == 601);

  fork.reserve(700);
  CHECK((shares(0) && shares(256) && !shares(512)));
  CHECK(parent.capacity() == 768);
  CHECK(count_allocations([&] { fork.append(rows.bottomRows(99), rows.bottomRows(99), workspace); }) == 0);
  CHECK(same_bits(fork.values().topRows(601), before));

  fork.truncate(3);
  fork.append(rows.bottomRows(400), rows.bottomRows(400), workspace);
  CHECK(same_bits(fork.values().topRows(3), before.topRows(3)));
  CHECK(same_bits(parent.values(), before));
}

TEST_CASE("A reserved cache is saved and restored without allocating") {
  const Matrix<float> rows = Random(1).matrix<float>(300, 6);
  KvCache<float> cache(2, 3, {.capacity = 1024});
  Workspace workspace;
  cache.append(rows, rows, workspace);
  KvCache<float> snapshot = cache;
  CHECK(count_allocations([&] {
          cache.append(rows, rows, workspace);
          cache = snapshot;
          snapshot = cache;
        }) == 0);
  CHECK(cache.capacity() == 1024);
  CHECK(same_bits(cache.keys(), rows));
}

TEST_CASE("Copies of caches follow a model of plain matrices through random edits") {
  Random random(3);
  Workspace workspace;
  std::vector<KvCache<float>> caches(3, KvCache<float>(2, 3));
  std::vector<Matrix<float>> expected(3, Matrix<float>(0, 6));
  for (int edit = 0; edit < 300; ++edit) {
    const auto one = to_size(random.below(3));
    const auto other = to_size(random.below(3));
    const Index kind = random.below(6);
    if (kind == 0) {
      caches[one] = caches[other];
      expected[one] = expected[other];
    } else if (kind == 1) {
      caches[one] = KvCache<float>(caches[other]);
      expected[one] = expected[other];
    } else if (kind == 2) {
      caches[one].truncate(random.below(caches[one].length() + 1));
      expected[one].conservativeResize(caches[one].length(), 6);
    } else if (kind == 3) {
      caches[one].reserve(random.below(600));
    } else {
      const Matrix<float> rows = random.matrix<float>(random.below(kind == 4 ? 5 : 300), 6);
      const bool fits = caches[one].length() + rows.rows() <= caches[one].capacity();
      const Index allocations = count_allocations([&] { caches[one].append(rows, rows, workspace); });
      REQUIRE((allocations == 0) == fits);
      expected[one].conservativeResize(caches[one].length(), 6);
      expected[one].bottomRows(rows.rows()) = rows;
    }
    for (const std::size_t each : {one, other}) {
      REQUIRE(same_bits(caches[each].keys(), expected[each]));
      REQUIRE(same_bits(caches[each].values(), expected[each]));
    }
  }
}

TEST_CASE("Copies that share a page write on different threads") {
  const Matrix<float> rows = Random(1).matrix<float>(300, 6);
  Workspace workspace;
  std::vector<KvCache<float>> forks(1, KvCache<float>(2, 3));
  forks[0].append(rows.topRows(101), rows.topRows(101), workspace);
  forks.resize(4, KvCache<float>(forks[0]));
  {
    std::vector<std::jthread> threads;
    threads.reserve(forks.size());
    for (KvCache<float>& fork : forks) {
      threads.emplace_back([&] {
        Workspace own;
        fork.truncate(50);
        fork.append(rows.bottomRows(250), rows.bottomRows(250), own);
      });
    }
  }
  for (const KvCache<float>& fork : forks) CHECK(same_bits(fork.keys(), rows));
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
    for (const Matrix<float>& all : {cache.keys(), cache.values()}) {
      for (Index head = 0; head < 2 * rows.rows(); ++head) {
        CAPTURE(head);
        const auto exact = view_of(rows.data() + head * kHeadDim, 1, kHeadDim);
        const auto held = view_of(all.data() + head * kHeadDim, 1, kHeadDim);
        CHECK((held - exact).cwiseAbs().maxCoeff() <= exact.norm() / 60000);  // half a step of 16 bits
      }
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
