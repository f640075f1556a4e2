#include "gyre/kernels/swiglu.hpp"

#include <limits>
#include <map>
#include <string>

#include "support/fixtures.hpp"
#include "support/real_time.hpp"

namespace gyre::test {
namespace {

template <class Scalar>
struct SwiGluCase {
  Matrix<Scalar> x, gate, value, out;
};

template <class Scalar>
SwiGluCase<Scalar> swiglu_case(const nlohmann::json& golden) {
  return {matrix_from<Scalar>(golden.at("x")), matrix_from<Scalar>(golden.at("w_g")),
          matrix_from<Scalar>(golden.at("w_v")), matrix_from<Scalar>(golden.at("w_o"))};
}

template <class Scalar>
SwiGluCase<Scalar> swiglu_case(Index rows, Index width, Index hidden) {
  Random random(1);
  return {random.matrix<Scalar>(rows, width), random.matrix<Scalar>(width, hidden),
          random.matrix<Scalar>(width, hidden), random.matrix<Scalar>(hidden, width)};
}

TEMPLATE_TEST_CASE("budget_swiglu gives what PyTorch gives", "", float, double, Eigen::half,
                   Eigen::bfloat16) {
  // The inputs are exact in every type, and halves round only the result.
  const double half_rounding = std::is_same_v<TestType, Eigen::half> ? 0x1p-11 : 0x1p-8;
  const double tolerance = kTolerance<TestType> + (Half<TestType> ? half_rounding : 0);
  for (const auto& golden : fixture("kernels/budget_swiglu")) {
    INFO(golden.at("name").template get<std::string>());
    const auto given = swiglu_case<TestType>(golden);
    const auto expected = matrix_from<double>(golden.at("output"));
    const double budget = golden.at("base_params");
    on_each_instruction_set([&] {
      const auto result = budget_swiglu(given.x, given.gate, given.value, given.out, budget);
      static_assert(std::is_same_v<decltype(result.output), Matrix<TestType>>);
      CHECK(distance(result.output, expected) < tolerance);
      CHECK(result.hidden_width == golden.at("hidden_width").template get<Index>());
      CHECK(result.parameter_count == golden.at("parameter_count").template get<Index>());

      const auto packed = pack_budget_swiglu(given.gate, given.value, given.out, budget);
      Matrix<TestType> out(given.x.rows(), given.x.cols());
      Workspace workspace;
      packed.apply(given.x, out, workspace);
      CHECK(same_bits(out, result.output));
      CHECK(packed.hidden_width() == result.hidden_width);
      CHECK(packed.parameter_count() == result.parameter_count);
    });
  }
}

TEMPLATE_TEST_CASE("swiglu gives what PyTorch gives", "", float, double) {
  for (const auto& golden : fixture("kernels/swiglu")) {
    const auto given = swiglu_case<TestType>(golden);
    const auto expected = matrix_from<double>(golden.at("output"));
    CHECK(distance(reference::swiglu(given.x, given.gate, given.value, given.out), expected) <
          kTolerance<TestType>);
    on_each_instruction_set([&] {
      CHECK(distance(swiglu(given.x, given.gate, given.value, given.out), expected) < kTolerance<TestType>);
    });
  }
}

TEMPLATE_TEST_CASE("swiglu equals plain Eigen on odd sizes, in any mix of orders", "", float, double) {
  using Shape = std::array<Index, 3>;
  const Shape shape = GENERATE(Shape{1, 67, 203}, Shape{7, 19, 65}, Shape{100, 5, 3}, Shape{0, 3, 2});
  CAPTURE(shape[0], shape[1], shape[2]);
  const auto given = swiglu_case<TestType>(shape[0], shape[1], shape[2]);
  const Matrix<TestType> expected = reference::swiglu(given.x, given.gate, given.value, given.out);
  const auto packed = pack_swiglu(given.gate, given.value, given.out);
  check_real_time_form(given.x, expected, [&](const auto& in, auto& out, Workspace& workspace) {
    packed.apply(in, out, workspace);
  });
  const ColumnMajor<TestType> x = given.x;
  const ColumnMajor<TestType> gate = given.gate;
  const ColumnMajor<TestType> out = given.out;
  ThreadPool pool(3);
  on_each_instruction_set([&] {
    const Matrix<TestType> result = swiglu(given.x, given.gate, given.value, given.out);
    CHECK(distance(result, expected) < kTolerance<TestType>);
    const Matrix<TestType> mixed = swiglu(x, gate, given.value, out, &pool);
    CHECK(distance(mixed, expected) < kTolerance<TestType>);
    CHECK(same_bits(swiglu(x, gate, given.value, out), mixed));
    if (x.rows() > 2) CHECK(same_bits(mixed, result));  // fewer are dot products, in another order
  });
}

TEST_CASE("budget_swiglu takes blocks and expressions, and reads nothing past its width") {
  auto given = swiglu_case<float>(5, 7, 21);
  const Matrix<float> expected = reference::swiglu(-given.x.topRows(3), given.gate.leftCols(9),
                                                   given.value.leftCols(9), given.out.topRows(9));
  given.gate.rightCols(12).setConstant(std::numeric_limits<float>::quiet_NaN());
  given.out.bottomRows(12).setConstant(std::numeric_limits<float>::quiet_NaN());
  const ColumnMajor<float> out = given.out;
  on_each_instruction_set([&] {
    const auto result = budget_swiglu(-given.x.topRows(3), given.gate, given.value * 1, out, 3 * 7 * 9);
    CHECK(distance(result.output, expected) < kTolerance<float>);
  });
}

TEMPLATE_TEST_CASE("Activations give what PyTorch gives, also far from zero", "", float, double) {
  const std::map<std::string, Activation> named{
      {"gelu", Activation::gelu}, {"gelu_tanh", Activation::gelu_tanh}, {"relu", Activation::relu},
      {"silu", Activation::silu}, {"sigmoid", Activation::sigmoid},     {"tanh", Activation::tanh}};
  const Matrix<TestType> one = Matrix<TestType>::Ones(1, 1);
  const auto pass = Linear<TestType>::from_out_in(one);
  for (const auto& golden : fixture("kernels/activation")) {
    const std::string name = golden.at("name");
    const Mlp<TestType> mlp(std::nullopt, pass, pass, named.at(name));
    const Matrix<TestType> x = matrix_from<TestType>(golden.at("x")).transpose();
    const auto expected = matrix_from<double>(golden.at("output"));
    on_each_instruction_set([&] {
      Matrix<TestType> out(x.rows(), 1);
      Workspace workspace;
      mlp.apply(x, out, workspace);
      for (Index row = 0; row < x.rows(); ++row) {
        CAPTURE(name, x(row));
        CHECK(distance(out.row(row), expected.col(row)) < kTolerance<TestType> / 10);
      }
    });
  }
}

TEST_CASE("The budget picks the nearest width, and no budget overflows") {
  constexpr double kLargest = (std::numeric_limits<double>::max)();
  CHECK(budget_width(1536 * 1365.4999, 512, 2048) == 1365);
  CHECK(budget_width(1536 * 1364.5, 512, 2048) == 1365);
  CHECK(budget_width(kLargest, 1, 7) == 7);
  CHECK(budget_width(-kLargest, 1, 7) == 1);
  CHECK(budget_width(0, 4, 7) == 1);
  CHECK_ERROR(budget_width(std::numeric_limits<double>::infinity(), 4, 7), "not inf");
  CHECK_ERROR(budget_width(std::numeric_limits<double>::quiet_NaN(), 4, 7), "nan");
}

TEST_CASE("SwiGLU and MLPs refuse bad shapes by value") {
  const auto given = swiglu_case<float>(2, 3, 5);
  CHECK_ERROR(budget_swiglu(given.gate, given.gate, given.value, given.out, 9), "w_gate is 3 x 5, not 5 x 5");
  CHECK_ERROR(budget_swiglu(given.x, given.gate, given.out, given.out, 9), "w_value is 5 x 3, not 3 x 5");
  CHECK_ERROR(swiglu(given.x, given.gate, given.value, given.value), "w_out is 3 x 5, not 5 x 3");
  CHECK_ERROR(swiglu(given.x, Matrix<float>(3, 0), given.value, given.out), "not 3 and 0");
  const auto up = Linear<float>::from_in_out(given.gate);
  const auto down = Linear<float>::from_in_out(given.out);
  CHECK_ERROR(Mlp<float>(std::nullopt, up, up, Activation::relu), "down takes 3 inputs, but up gives 5");
  CHECK_ERROR(Mlp<float>(down, up, down, Activation::relu), "the gate maps 5 to 3");
}

}  // namespace
}  // namespace gyre::test
