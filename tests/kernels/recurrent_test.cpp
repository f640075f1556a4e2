#include <array>
#include <vector>

#include "gyre/kernels/recurrent/convolution.hpp"
#include "gyre/kernels/recurrent/delta_rule.hpp"
#include "support/fixtures.hpp"
#include "support/real_time.hpp"

namespace gyre::test {
namespace {

/// q, k, v, decay and beta side by side, as one input.
template <class Scalar>
struct DeltaRuleRows {
  DeltaRuleShape shape;

  [[nodiscard]] Matrix<Scalar> random(Index rows) const {
    const Index gates = 2 * shape.value_heads;
    Matrix<Scalar> x =
        Random(1).matrix<Scalar>(rows, 2 * shape.key_width() + shape.value_width() + gates, 0.4);
    x.rightCols(gates).array() += Scalar(0.55);
    return x;
  }

  auto call(const auto& x, const auto& kernel) const {
    return kernel(x.leftCols(shape.key_width()), x.middleCols(shape.key_width(), shape.key_width()),
                  x.middleCols(2 * shape.key_width(), shape.value_width()),
                  x.rightCols(2 * shape.value_heads).leftCols(shape.value_heads),
                  x.rightCols(shape.value_heads));
  }

  void apply(const auto& x, RecurrentCache<Scalar>& cache, auto& out, Workspace& workspace) const {
    call(x, [&](const auto&... inputs) {
      GatedDeltaRule<Scalar>(shape).apply(inputs..., std::array{Run{&cache, x.rows()}}, out, workspace);
    });
  }
};

TEMPLATE_TEST_CASE("The convolution and the delta rule give what PyTorch gives", "", float, long double) {
  on_each_instruction_set([&] {
    for (const auto& golden : fixture("kernels/convolution")) {
      const auto of = [&](const char* name) { return matrix_from<TestType>(golden.at(name)); };
      CHECK(distance(causal_convolution(of("x"), of("weight")), of("output")) < kTolerance<TestType>);
    }
    const nlohmann::json golden = fixture("kernels/delta_rule").at(0);
    const auto of = [&](const char* name) { return matrix_from<TestType>(golden.at(name)); };
    CHECK(distance(gated_delta_rule(of("q"), of("k"), of("v"), of("decay"), of("beta"), {2, 4, 4, 3}),
                   of("output")) < kTolerance<float>);  // transformers has it only in float
  });
}

TEMPLATE_TEST_CASE("The convolution equals its definition", "", float, double) {
  Random random(1);
  const auto x = random.matrix<TestType>(GENERATE(2, 19), 37);
  const auto weight = random.matrix<TestType>(37, 4);
  const auto bias = random.matrix<TestType>(1, 37);
  const CausalConvolution<TestType> convolution(weight, bias);
  auto cache = convolution.make_cache();
  const Matrix<TestType> sums = reference::causal_convolution(x, weight).rowwise() + bias.row(0);
  check_real_time_form(
      x, reference::activate(sums, Activation::silu), [&](const auto& in, auto& out, Workspace& workspace) {
        cache.clear();
        convolution.apply(in, std::array{Run{&cache, in.rows()}}, out, workspace, Activation::silu);
      });
}

TEMPLATE_TEST_CASE("The delta rule equals its definition", "", float, double) {
  const DeltaRuleRows<TestType> rule{{.key_heads = 2, .value_heads = 4, .key_dim = 9, .value_dim = 37}};
  const Matrix<TestType> x = rule.random(19);
  const Matrix<TestType> expected =
      rule.call(x, [&](const auto&... inputs) { return reference::gated_delta_rule(inputs..., rule.shape); });
  auto cache = GatedDeltaRule<TestType>(rule.shape).make_cache();
  check_real_time_form(x, expected, [&](const auto& in, auto& out, Workspace& workspace) {
    cache.clear();
    rule.apply(in, cache, out, workspace);
  });
}

TEST_CASE("A recurrent cache gives the same bits after any chunks, truncations and copies") {
  const DeltaRuleRows<float> rule{{.key_heads = 1, .value_heads = 2, .key_dim = 3, .value_dim = 2}};
  const Matrix<float> x = rule.random(2400);
  Workspace workspace;
  Matrix<float> whole(x.rows(), 4);
  auto cache = GatedDeltaRule<float>(rule.shape).make_cache();
  rule.apply(x, cache, whole, workspace);
  auto spare = cache;
  cache.clear();

  Random random(2);
  for (int round = 0; round < 300; ++round) {
    const auto some = [&] { return 1 + random.below(random.below(8) == 0 ? 700 : 12); };
    const Index first = cache.length();
    Matrix<float> out((std::min)(some(), x.rows() - first), 4);
    rule.apply(x.middleRows(first, out.rows()), cache, out, workspace);
    REQUIRE(same_bits(out, whole.middleRows(first, out.rows())));

    const Index back = (std::min)(random.below(2) * some() * 2 / 3, cache.length());
    const Index wanted = cache.length() - back;
    cache.truncate(wanted);
    CHECK(cache.length() <= wanted);
    if (back <= (std::min)(out.rows(), RecurrentCache<float>::kRevocableRows))
      CHECK(cache.length() == wanted);
    if (round % 7 == 0) std::swap(cache, spare);
    if (round % 11 == 0) spare = cache;
  }
}

TEST_CASE("A recurrent cache goes back to a snapshot that is near, and forgets what it took back") {
  const DeltaRuleRows<float> rule{{.key_heads = 1, .value_heads = 1, .key_dim = 2, .value_dim = 2}};
  const Matrix<float> x = rule.random(2000);
  const Matrix<float> other = x.colwise().reverse();
  Workspace workspace;
  Matrix<float> out(x.rows(), 2);
  Matrix<float> expected = out;
  auto cache = GatedDeltaRule<float>(rule.shape).make_cache({.capacity = 2000});
  CHECK(cache.capacity() >= 2000);
  rule.apply(other, cache, out, workspace);
  const auto earlier = cache;
  for (const auto& [wanted, kept] : {std::pair{1900, 1792}, {1791, 1536}, {1535, 1024}, {1023, 0}}) {
    cache.truncate(wanted);
    CHECK(cache.length() == kept);
  }

  rule.apply(x, cache, expected, workspace);
  cache.truncate(1900);
  View<float> rest = out.bottomRows(2000 - 1792);
  CHECK(count_allocations([&] { rule.apply(x.bottomRows(rest.rows()), cache, rest, workspace); }) == 0);
  CHECK(same_bits(rest, expected.bottomRows(rest.rows())));
  CHECK(earlier.length() == 2000);
}

TEST_CASE("The recurrent kernels refuse what does not fit") {
  const Matrix<float> x = Matrix<float>::Ones(2, 4);
  Matrix<float> out(2, 4);
  Workspace workspace;
  auto cache = CausalConvolution<float>(Matrix<float>::Ones(4, 2)).make_cache();
  const std::array runs{Run{&cache, 2}};
  CHECK_ERROR(CausalConvolution<float>(Matrix<float>::Ones(4, 3)).apply(x, runs, out, workspace),
              "the cache's state is 1 x 4, not 2 x 4");
  CHECK_ERROR(CausalConvolution<float>().apply(x, runs, out, workspace), "has no weights");
  CHECK_ERROR(causal_convolution(x, Matrix<float>::Ones(4, 65)), "the number of taps is 65");
  CHECK_ERROR(gated_delta_rule(x, x, x, x, x, {2, 2, 2, 2}), "decay is 2 x 4, not 2 x 2");
  CHECK_ERROR(GatedDeltaRule<float>({2, 3, 2, 2}), "it must divide that of value heads, 3");
  CHECK(cache.length() == 0);
}

}  // namespace
}  // namespace gyre::test
