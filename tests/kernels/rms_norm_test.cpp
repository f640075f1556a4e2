#include "gyre/kernels/rms_norm.hpp"

#include "support/fixtures.hpp"
#include "support/real_time.hpp"

namespace gyre::test {
namespace {

TEMPLATE_TEST_CASE("rms_norm gives what PyTorch gives", "", float, double) {
  for (const auto& golden : fixture("kernels/rms_norm")) {
    const auto x = matrix_from<TestType>(golden.at("x"));
    const auto gain = matrix_from<TestType>(golden.at("gain"));
    const auto epsilon = optional_from<double>(golden.at("epsilon"));
    const auto expected =
        matrix_from<double>(golden.at(std::is_same_v<TestType, float> ? "float" : "double"));
    CHECK(distance(reference::rms_norm(x, gain, epsilon.value_or(kNormEpsilon<TestType>)), expected) <
          kTolerance<TestType>);
    on_each_instruction_set([&] {
      CHECK(distance(epsilon ? rms_norm(x, gain, *epsilon) : rms_norm(x, gain), expected) <
            kTolerance<TestType>);
    });
  }
}

TEMPLATE_TEST_CASE("rms_norm equals plain Eigen on odd sizes", "", float, double) {
  const Index width = GENERATE(1, 7, 16, 35);
  CAPTURE(width);
  Random random(1);
  const auto x = random.matrix<TestType>(width == 35 ? 201 : 3, width, 5);
  const auto gain = random.matrix<TestType>(1, width);
  const RmsNorm<TestType> norm(gain);
  check_real_time_form(x, reference::rms_norm(x, gain), [&](const auto& in, auto& out, Workspace& workspace) {
    norm.apply(in, out, workspace);
  });
}

TEST_CASE("rms_norm takes an expression, a column of gains, and halves whose squares overflow") {
  const Matrix<float> x = Random(1).matrix<float>(3, 5);
  const Eigen::VectorXf gain = Eigen::VectorXf::LinSpaced(5, 1, 2);
  const Matrix<float> expected = reference::rms_norm(1000 * x, gain.transpose());
  const Eigen::MatrixXf result = rms_norm(1000 * x, gain);
  CHECK(distance(result, expected) < kTolerance<float>);
  CHECK(distance(rms_norm((1000 * x).cast<Eigen::half>(), gain), expected) < 0x1p-9);
}

TEST_CASE("rms_norm refuses bad arguments by value") {
  const Matrix<float> x = Matrix<float>::Ones(2, 3);
  const Matrix<float> gain = Matrix<float>::Ones(1, 4);
  CHECK_ERROR(rms_norm(x, gain), "x is 2 x 3, not 2 x 4");
  CHECK_ERROR(rms_norm(x, x), "the gain is 2 x 3");
  CHECK_ERROR(rms_norm(gain, gain, -0.5), "epsilon is -0.5");
}

}  // namespace
}  // namespace gyre::test
