#include "gyre/kernels/layer_norm.hpp"

#include "support/fixtures.hpp"
#include "support/real_time.hpp"

namespace gyre::test {
namespace {

TEMPLATE_TEST_CASE("layer_norm gives what PyTorch gives", "", float, double, long double) {
  for (const auto& golden : fixture("kernels/layer_norm")) {
    const auto x = matrix_from<TestType>(golden.at("x"));
    const auto gain = matrix_from<TestType>(golden.at("gain"));
    const auto bias = matrix_from<TestType>(golden.at("bias"));
    const double epsilon = optional_from<double>(golden.at("epsilon")).value_or(kLayerNormEpsilon);
    on_each_instruction_set([&] {
      CHECK(distance(layer_norm(x, gain, bias, epsilon), matrix_from<double>(golden.at("output"))) <
            kTolerance<TestType>);
    });
  }
}

TEMPLATE_TEST_CASE("layer_norm equals plain Eigen on odd sizes", "", float, double) {
  const Index width = GENERATE(1, 7, 16, 35);
  CAPTURE(width);
  Random random(1);
  const auto x = random.matrix<TestType>(width == 35 ? 201 : 3, width, 5);
  const auto gain = random.matrix<TestType>(1, width);
  const auto bias = random.matrix<TestType>(width, 1);
  const LayerNorm<TestType> norm(gain, bias);
  check_real_time_form(
      x, reference::layer_norm(x, gain, bias),
      [&](const auto& in, auto& out, Workspace& workspace) { norm.apply(in, out, workspace); });
}

TEST_CASE("layer_norm refuses bad arguments by value") {
  const Matrix<float> x = Matrix<float>::Ones(2, 3);
  const Matrix<float> four = Matrix<float>::Ones(1, 4);
  CHECK_ERROR(layer_norm(x, four, four), "x is 2 x 3, not 2 x 4");
  CHECK_ERROR(layer_norm(four, four, x.row(0)), "the bias has 3 numbers, and the gain 4");
}

}  // namespace
}  // namespace gyre::test
