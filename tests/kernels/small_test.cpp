#include <optional>

#include "gyre/kernels/attention.hpp"
#include "gyre/kernels/swiglu.hpp"
#include "support/real_time.hpp"

// Small products take loops of their own, and short caches have narrow pages. The first rows of a long input,
// called alone, must give the bits that the tiles give them.

namespace gyre::test {
namespace {

constexpr Index kManyRows = 70;  // too many for any small job

TEMPLATE_TEST_CASE("Small products equal the tiles' bit for bit", "", float, double) {
  Random random(1);
  for (int trial = 0; trial < 24; ++trial) {
    const Index rows = 1 + random.below(trial % 2 == 0 ? 3 : 16);
    const Index inputs = 1 + random.below(12);
    const Index outputs = 1 + random.below(trial % 3 == 0 ? 64 : 9);
    CAPTURE(rows, inputs, outputs);
    const auto x = random.matrix<TestType>(kManyRows, inputs);
    const GuardedMatrix<TestType> few(x.topRows(rows));
    const ColumnMajor<TestType> few_columns = few.view();
    const GuardedMatrix<TestType> out_in(random.matrix<TestType>(outputs, inputs));
    const GuardedMatrix<TestType> in_out(out_in.view().transpose());
    const auto up =
        Linear<TestType>::from_out_in(out_in.view()).with_bias(random.matrix<TestType>(1, outputs));
    const auto gate = Linear<TestType>::from_in_out(random.matrix<TestType>(inputs, outputs));
    const Mlp<TestType> mlp(trial % 4 == 0 ? std::nullopt : std::optional(gate), up,
                            Linear<TestType>::from_in_out(out_in.view()), static_cast<Activation>(trial % 5));
    const auto applied = [](const auto& layer, const auto& in, Index width) {
      Matrix<TestType> out(in.rows(), width);
      Workspace workspace;
      layer.apply(in, out, workspace);
      return out;
    };
    on_each_instruction_set([&] {
      const Matrix<TestType> expected = linear(x, out_in.view()).topRows(rows);
      CHECK(same_bits(linear(few_columns, in_out.view().transpose()), expected));
      const Matrix<TestType> dots = linear(few.view(), out_in.view());
      CHECK((rows > 2 ? same_bits(dots, expected) : distance(dots, expected) < kTolerance<TestType>));
      CHECK(same_bits(applied(up, few.view(), outputs), applied(up, x, outputs).topRows(rows)));
      CHECK(same_bits(applied(mlp, few_columns, inputs), applied(mlp, x, inputs).topRows(rows)));
    });
  }
}

TEMPLATE_TEST_CASE("Attention over a short cache equals that over a long one bit for bit", "", float,
                   double) {
  Random random(1);
  for (int trial = 0; trial < 16; ++trial) {
    const Index rows = 1 + random.below(8);
    const Index head_dim = 1 + random.below(19);
    const Index kv_heads = 1 + random.below(2);
    const AttentionOptions options{.window =
                                       trial % 2 == 0 ? std::nullopt : std::optional(1 + random.below(9))};
    const auto q = random.matrix<TestType>(kManyRows, (1 + random.below(3)) * kv_heads * head_dim, 2);
    const auto k = random.matrix<TestType>(kManyRows, kv_heads * head_dim, 2);
    const auto v = random.matrix<TestType>(kManyRows, kv_heads * head_dim, 2);
    const GuardedMatrix<TestType> few_k(k.topRows(rows));
    const GuardedMatrix<TestType> few_v(v.topRows(rows));
    const ColumnMajor<TestType> k_columns = few_k.view();
    const ColumnMajor<TestType> v_columns = few_v.view();
    CAPTURE(rows, q.cols(), head_dim, kv_heads);
    on_each_instruction_set([&] {
      const Matrix<TestType> expected = causal_attention(q, k, v, head_dim, options);
      CHECK(same_bits(causal_attention(q.topRows(rows), few_k.view(), few_v.view(), head_dim, options),
                      expected.topRows(rows)));
      CHECK(same_bits(
          causal_attention(ColumnMajor<TestType>(q.topRows(rows)), k_columns, v_columns, head_dim, options),
          expected.topRows(rows)));

      Matrix<TestType> overwritten = q;
      KvCache<TestType> cache(kv_heads, head_dim);
      Workspace workspace;
      for (Index first = 0, count = 1; first < kManyRows; first += count) {
        count = (std::min)(1 + first % 3, kManyRows - first);
        auto part = overwritten.middleRows(first, count);
        causal_attention(part, k.middleRows(first, count), v.middleRows(first, count), cache, part, workspace,
                         options);
      }
      CHECK(same_bits(overwritten, expected));
    });
  }
}

TEST_CASE("Attention that was warmed up on an empty cache allocates nothing on a long one") {
  ThreadPool pool(GENERATE(1, 2));
  const Matrix<float> token = Random(1).matrix<float>(1, 512);
  Matrix<float> q = token;
  KvCache<float> cache(8, 64, {.capacity = 100});
  Workspace workspace(&pool);
  const auto step = [&] { causal_attention(q, token, token, cache, q, workspace); };
  step();
  CHECK(count_allocations([&] {
          while (cache.length() < 100) step();
        }) == 0);
}

TEST_CASE("A small product may have no outputs") {
  CHECK(linear(ColumnMajor<float>::Ones(1, 5).eval(), Matrix<float>(0, 5)).cols() == 0);
}

TEMPLATE_TEST_CASE("A few rows read half-precision weights as they would their floats", "", Eigen::half,
                   Eigen::bfloat16) {
  Random random(1);
  const auto x = random.matrix<float>(GENERATE(1, 2), GENERATE(5, 67));
  const GuardedMatrix<TestType> out_in(random.matrix<TestType>(GENERATE(3, 83), x.cols()));
  const GuardedMatrix<TestType> in_out(out_in.view().transpose());
  const Matrix<float> widened = in_out.view().template cast<float>();
  on_each_instruction_set([&] {
    const Matrix<float> expected = linear(x, widened.transpose());
    CHECK(same_bits(linear(x, in_out.view().transpose()), expected));
    CHECK(distance(linear(x, out_in.view()), expected) < kTolerance<float>);
    Matrix<float> out(x.rows(), expected.cols());
    Workspace workspace;
    Linear<float>::from_out_in(out_in.view()).apply(x, out, workspace);
    CHECK(distance(out, expected) < kTolerance<float>);
    if (instruction_set() != InstructionSet::amx) CHECK(same_bits(out, expected));  // which sums in blocks
  });
}

}  // namespace
}  // namespace gyre::test
