// The forms that layers are made of: targets, projections, experts, look-ups and elementwise kernels.
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "gyre/kernels.hpp"
#include "support/fixtures.hpp"
#include "support/real_time.hpp"

namespace gyre::test {
namespace {

TEMPLATE_TEST_CASE("activate gives what PyTorch gives", "", float, double, long double) {
  const std::map<std::string, Activation> named{
      {"gelu", Activation::gelu}, {"gelu_tanh", Activation::gelu_tanh}, {"relu", Activation::relu},
      {"silu", Activation::silu}, {"sigmoid", Activation::sigmoid},     {"tanh", Activation::tanh}};
  for (const auto& golden : fixture("kernels/activation")) {
    const auto x = matrix_from<TestType>(golden.at("x"));
    const auto expected = matrix_from<double>(golden.at("output"));
    on_each_instruction_set([&] {
      const Matrix<TestType> out = activate(x, named.at(golden.at("name")));
      for (Index col = 0; col < x.cols(); ++col)
        CHECK(distance(out.col(col), expected.col(col)) < kTolerance<TestType> / 10);
    });
  }
}

TEST_CASE("Elementwise kernels equal plain Eigen") {
  const Matrix<float> x = Random(1).matrix<float>(5, GENERATE(3, 301), 4);
  const Matrix<float> other = Random(2).matrix<float>(5, x.cols());
  check_real_time_form(x, reference::activate(x, Activation::gelu),
                       [](const auto& in, auto& out, Workspace& workspace) {
                         activate(in, Activation::gelu, out, workspace);
                       });
  check_real_time_form<float>(x, x.cwiseProduct(other), [&](const auto& in, auto& out, Workspace& workspace) {
    multiply(in, other, out, workspace);
  });
  check_real_time_form<float>(x, 1 / (1 + (-x.array()).exp()),
                              [](const auto& in, auto& out, Workspace& workspace) {
                                activate(in, Activation::sigmoid, out, workspace);
                              });
  check_real_time_form<float>(
      x, x.cwiseMin(2).cwiseMax(-2),
      [](const auto& in, auto& out, Workspace& workspace) { clip(in, 2, out, workspace); });
}

TEMPLATE_TEST_CASE("A target takes a scaled result, or adds it, also to the input", "", float, long double) {
  Random random(1);
  const auto x = random.matrix<TestType>(7, 70);
  const auto weight = random.matrix<TestType>(70, 70);
  const auto layer = Linear<TestType>::from_out_in(weight);
  on_each_instruction_set([&] {
    Workspace workspace;
    Matrix<TestType> out = x;
    layer.apply(out, add_to(out, 0.5), workspace);
    CHECK(distance(out, (x + reference::linear(x, weight) / 2).eval()) < kTolerance<TestType>);
    layer.apply(x, write_to(out, 2), workspace);
    CHECK(distance(out, (2 * reference::linear(x, weight)).eval()) < kTolerance<TestType>);
    out = x;
    assign(out.topRows(6), add_to(out.bottomRows(6), 2), workspace);
    CHECK(distance(out.bottomRows(6), x.bottomRows(6) + 2 * x.topRows(6)) < kTolerance<TestType>);
  });
}

TEST_CASE("Projections in any mix of formats equal their layers one by one") {
  Random random(1);
  const auto x = random.matrix<float>(GENERATE(1, 101), 67);
  const auto make = [&](Index outputs, Weights weights) {
    return Linear<float>::from_out_in(random.matrix<float>(outputs, 67), {weights});
  };
  const auto plain = make(5, Weights::stored).with_bias(random.matrix<float>(1, 5));
  const auto up = make(70, Weights::q8);
  const auto gate = make(70, Weights::q4);
  ThreadPool pool(3);
  on_each_instruction_set([&] {
    Workspace workspace(&pool);
    Matrix<float> both(x.rows(), 75);
    const Projection<float> first{plain, both.leftCols(5), Activation::relu};
    const Projection<float> second{up, both.rightCols(70), Activation::silu, &gate};
    both.rightCols(67) = x;
    linear(both.rightCols(67), {first, second}, workspace);
    CHECK(distance(both.leftCols(5), reference::project(x, first)) < kTolerance<float>);
    CHECK(distance(both.rightCols(70), reference::project(x, second)) < kTolerance<float>);
    CHECK(count_allocations([&] { linear(x, {first, second}, workspace); }) == 0);
    CHECK_ERROR(linear(x, {{plain, both}}, workspace), "75, not");
  });
}

TEST_CASE("Experts equal their MLPs row by row") {
  Random random(1);
  std::vector<Mlp<float>> mlps;
  for (const Index width : {3, 70, 9}) {
    mlps.push_back(pack_swiglu(random.matrix<float>(11, width), random.matrix<float>(11, width),
                               random.matrix<float>(width, 11),
                               {width == 70 ? Weights::q8 : Weights::stored}));
  }
  const Experts<float> experts(mlps);
  const auto x = random.matrix<float>(20, 11);
  Routes<float> routes = route(random.matrix<float>(20, 3), 2, true);
  Workspace workspace;
  on_each_instruction_set([&] {
    Matrix<float> out = x;
    experts.apply(out, routes.experts, routes.weights, add_to(out), workspace);
    CHECK(distance(out, (x + reference::mix_experts(x, mlps, routes.experts, routes.weights)).eval()) <
          kTolerance<float>);
  });
  routes.experts(4, 1) = 3;
  Matrix<float> out = x;
  CHECK_ERROR(experts.apply(x, routes.experts, routes.weights, out, workspace), "a chosen expert is 3");
}

TEMPLATE_TEST_CASE("embed looks rows up, and can add them", "", float, long double) {
  const auto table = Random(1).matrix<TestType>(70, 9);
  const std::vector<Token> ids{69, 0, 69, 5};
  const Matrix<TestType> rows = embed(ids, table);
  CHECK(rows.row(0) == table.row(69));
  CHECK(rows.row(3) == table.row(5));
  const auto packed = Linear<TestType>::from_out_in(table);
  Matrix<TestType> out(4, 9);
  Workspace workspace;
  embed(ids, packed, out, workspace);
  CHECK(out == rows);
  embed(ids, packed, add_to(out, 2), workspace);
  CHECK(distance(out, 3 * rows) < kTolerance<TestType>);
  CHECK_ERROR(embed(std::vector<Token>{70}, table), "a token id is 70");
  CHECK_ERROR(embed(std::vector<Token>{-1}, packed, out.topRows(1), workspace), "a token id is -1");
}

TEST_CASE("Definitions take any expression, and other scalars run them") {
  const Eigen::MatrixXf x = Random(1).matrix<float>(5, 8);
  const Eigen::MatrixXf weight = Random(2).matrix<float>(8, 8);
  const auto precise = x.cast<long double>();
  const auto check = [](const auto& tuned, const auto& defined, const Matrix<long double>& wide) {
    CHECK(distance(defined, tuned) < kTolerance<float>);
    CHECK(distance(wide, tuned) < kTolerance<float>);
  };
  check(linear(x, weight), reference::linear(x.array(), weight), linear(precise, weight));
  check(rms_norm(x, x.row(0)), reference::rms_norm(x.array(), x.row(0).transpose()),
        rms_norm(precise, x.row(0)));
  check(rope(x, 4, 3), reference::rope(1 * x, 4, 3), rope(precise, 4, 3));
  check(softmax(x), reference::softmax(x.array()), softmax(precise));
  check(route(x, 2, true).weights, reference::route(x, 2, true).weights, route(precise, 2, true).weights);
  check(causal_attention(x, x, x, 4), reference::causal_attention(x.array(), x, x, 4),
        causal_attention(precise, x, x, 4));
  check(budget_swiglu(x, weight, weight, weight, 1e3).output, reference::swiglu(x, weight, weight, weight),
        budget_swiglu(precise, weight, weight, weight, 1e3).output);

  Matrix<Eigen::half> halves(5, 8);
  Workspace workspace;
  Linear<Eigen::half>::from_out_in(weight).apply(x, halves, workspace);
  CHECK(distance(halves, linear(x, weight)) < 0x1p-8);
  CHECK_ERROR(Linear<long double>::from_out_in(weight, {Weights::q8}), "q8 weights run in float");
}

TEST_CASE("A kernel that has been moved from still works") {
  Random random(1);
  const auto x = random.matrix<float>(20, 70);
  const auto square = random.matrix<float>(70, 70);
  Workspace workspace;
  const auto check = [&](auto kernel, const auto&... position) {
    Matrix<float> expected(20, 70);
    kernel.apply(x, position..., expected, workspace);
    [](auto& from) { return decltype(kernel)(std::move(from)); }(kernel);
    Matrix<float> out(20, 70);
    kernel.apply(x, position..., out, workspace);
    CHECK(same_bits(out, expected));
  };
  check(Linear<float>::from_out_in(square).with_bias(x.row(0)));
  check(pack_swiglu(square, square, square, {Weights::q8}));
  check(RmsNorm<float>(x.row(0)));
  check(LayerNorm<float>(x.row(0), x.row(1)));
  check(Rope<float>(10), Index{3});
}

}  // namespace
}  // namespace gyre::test
