#include "gyre/kernels/soft_cap.hpp"

#include "gyre/kernels/attention.hpp"
#include "gyre/kernels/rope.hpp"
#include "support/real_time.hpp"

// The families' fixtures hold these definitions to transformers.

namespace gyre::test {
namespace {

TEMPLATE_TEST_CASE("soft_cap equals plain Eigen, far beyond the cap too", "", float, double) {
  const auto x = Random(1).matrix<TestType>(9, 35, GENERATE(3.0, 1e6));
  check_real_time_form(x, reference::soft_cap(x, 2), [](const auto& in, auto& out, Workspace& workspace) {
    soft_cap(in, 2, out, workspace);
  });
}

TEST_CASE("Attention with a soft cap equals its definition across pages, in either cache") {
  const bool rounded = GENERATE(false, true);
  Random random(1);
  const auto q = random.matrix<float>(270, 10, 4);
  const auto k = random.matrix<float>(270, 5, 4);
  const auto v = random.matrix<float>(270, 5);
  const AttentionOptions options{.soft_cap = 2};
  const auto defined = reference::causal_attention(q, k, v, 5, options);
  on_each_instruction_set([&] {
    KvCache<float> cache(1, 5, {.format = rounded ? CacheFormat::f16 : CacheFormat::full});
    CHECK(distance(causal_attention(q, k, v, cache, options), defined) <
          (rounded ? 2e-3 : kTolerance<float>));
  });
}

TEMPLATE_TEST_CASE("RoPE on a part of each head leaves the rest as it is", "", float, double) {
  const RopeConfig config{.pairs = GENERATE(RopePairs::neighbours, RopePairs::halves),
                          .scaling = LongRopeScaling{{1, 2, 3}, {4, 5, 6}, 20, 1.5},
                          .width = 6};
  const auto x = Random(1).matrix<TestType>(5, 2 * 9);
  const auto defined = reference::rope(x, 9, 15, config);
  CHECK(same_bits(defined.rightCols(3), x.rightCols(3)));
  const Rope<TestType> turn(9, config);
  check_real_time_form(x, defined, [&](const auto& in, auto& out, Workspace& workspace) {
    turn.apply(in, 15, out, workspace);
  });
  CHECK_ERROR(rope(x, 9, 16, config), "end at 20 positions");
  CHECK_ERROR(Rope<TestType>(4, config), "head_dim is 4");
}

}  // namespace
}  // namespace gyre::test
