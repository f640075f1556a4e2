#include "gyre/kernels/route.hpp"

#include <limits>

#include "support/fixtures.hpp"
#include "support/real_time.hpp"

namespace gyre::test {
namespace {

TEMPLATE_TEST_CASE("route and softmax give what PyTorch gives, ties going to the lower index", "", float,
                   double) {
  for (const auto& golden : fixture("kernels/route")) {
    const auto scores = matrix_from<TestType>(golden.at("scores"));
    const Index k = golden.at("top_k");
    const bool renormalize = golden.at("renormalize");
    CAPTURE(k, renormalize);
    const auto check = [&](const Routes<TestType>& routes, const Matrix<TestType>& probabilities) {
      CHECK(same_bits(routes.experts, matrix_from<std::int32_t>(golden.at("experts"))));
      CHECK(distance(routes.weights, matrix_from<double>(golden.at("weights"))) < kTolerance<TestType>);
      CHECK(distance(probabilities, matrix_from<double>(golden.at("probabilities"))) < kTolerance<TestType>);
    };
    check(reference::route(scores, k, renormalize), reference::softmax(scores));
    on_each_instruction_set([&] { check(route(scores, k, renormalize), softmax(scores)); });
  }
}

TEMPLATE_TEST_CASE("route and softmax equal plain Eigen on odd sizes", "", float, double) {
  const Index count = GENERATE(1, 5, 16, 67);
  CAPTURE(count);
  const Matrix<TestType> scores = Random(1).matrix<TestType>(count == 67 ? 40 : 3, count, 9).array().round();
  check_real_time_form(scores, reference::softmax(scores),
                       [](const auto& in, auto& out, Workspace& workspace) { softmax(in, out, workspace); });

  const Routes<TestType> expected = reference::route(scores, (count + 2) / 3, count > 5);
  Matrix<std::int32_t> experts(expected.experts.rows(), expected.experts.cols());
  bool chose_rightly = true;
  check_real_time_form(scores, expected.weights, [&](const auto& in, auto& out, Workspace& workspace) {
    route(in, count > 5, experts, out, workspace);
    chose_rightly = chose_rightly && same_bits(experts, expected.experts);
  });
  CHECK(chose_rightly);
}

TEST_CASE("Scores of minus infinity get no weight, and NaN picks no expert out of range") {
  Matrix<float> scores(2, 3);
  scores << -std::numeric_limits<float>::infinity(), 0, 0, 1, std::numeric_limits<float>::quiet_NaN(), 2;
  on_each_instruction_set([&] {
    const Routes<float> routes = route(scores, 3, false);
    CHECK(routes.experts(0, 2) == 0);
    CHECK(distance(routes.weights.row(0), Eigen::RowVector3f(0.5, 0.5, 0)) < kTolerance<float>);
    CHECK(routes.experts.minCoeff() == 0);
    CHECK(routes.experts.maxCoeff() == 2);
  });
}

TEST_CASE("route refuses bad arguments by value") {
  const Matrix<float> scores = Matrix<float>::Ones(2, 4);
  CHECK_ERROR(route(scores, 0, true), "k is 0");
  CHECK_ERROR(route(scores, 5, true), "k is 5");
  Matrix<std::int32_t> experts(2, 2);
  Matrix<float> weights(2, 3);
  Workspace workspace;
  CHECK_ERROR(route(scores, true, experts, weights, workspace), "weights is 2 x 3, not 2 x 2");
}

}  // namespace
}  // namespace gyre::test
