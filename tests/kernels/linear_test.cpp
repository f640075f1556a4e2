#include "gyre/kernels/linear.hpp"

#include <array>

#include "support/fixtures.hpp"
#include "support/real_time.hpp"

namespace gyre::test {
namespace {

/// {rows, inputs, outputs}, on both sides of a vector, a tile, a panel, a chunk of inputs and a block of
/// rows.
constexpr std::array<std::array<Index, 3>, 9> kLinearShapes{{{1, 1, 1},
                                                             {2, 7, 17},
                                                             {3, 33, 64},
                                                             {4, 129, 65},
                                                             {5, 16, 47},
                                                             {7, 67, 131},
                                                             {1, 261, 470},
                                                             {101, 9, 70},
                                                             {0, 3, 5}}};

TEMPLATE_TEST_CASE("linear gives what PyTorch gives", "", float, double) {
  for (const auto& golden : fixture("kernels/linear")) {
    const auto x = matrix_from<TestType>(golden.at("x"));
    const auto weight = matrix_from<TestType>(golden.at("weight"));
    const auto expected = matrix_from<double>(golden.at("output"));
    CHECK(distance(reference::linear(x, weight), expected) < kTolerance<TestType>);
    on_each_instruction_set([&] { CHECK(distance(linear(x, weight), expected) < kTolerance<TestType>); });
    const auto layer =
        Linear<TestType>::from_out_in(weight).with_bias(matrix_from<TestType>(golden.at("bias")));
    CHECK(layer.parameter_count() == weight.size() + weight.rows());
    check_real_time_form(
        x, matrix_from<TestType>(golden.at("biased")),
        [&](const auto& in, auto& out, Workspace& workspace) { layer.apply(in, out, workspace); });
  }
}

TEMPLATE_TEST_CASE("linear equals plain Eigen, packed or in place, in either order", "", float, double) {
  Random random(1);
  ThreadPool pool(3);
  for (const auto& shape : kLinearShapes) {
    CAPTURE(shape[0], shape[1], shape[2]);
    const auto x = random.matrix<TestType>(shape[0], shape[1]);
    const auto weight = random.matrix<TestType>(shape[2], shape[1]);
    const Matrix<TestType> expected = reference::linear(x, weight);
    const GuardedMatrix<TestType> out_in(weight);
    const GuardedMatrix<TestType> in_out(weight.transpose());
    const auto layer = Linear<TestType>::from_out_in(out_in.view());
    check_real_time_form(x, expected, [&](const auto& in, auto& out, Workspace& workspace) {
      layer.apply(in, out, workspace);
    });
    on_each_instruction_set([&] {
      const Matrix<TestType> in_place = linear(x, in_out.view().transpose(), &pool);
      const Matrix<TestType> transposed = linear(x, out_in.view());
      CHECK(distance(in_place, expected) < kTolerance<TestType>);
      CHECK(distance(transposed, expected) < kTolerance<TestType>);
      CHECK(same_bits(linear(x, out_in.view(), &pool), transposed));
      if (x.rows() > 2) CHECK(same_bits(transposed, in_place));  // fewer are dot products, in another order
      Matrix<TestType> packed(expected.rows(), expected.cols());
      Workspace workspace;
      Linear<TestType>::from_in_out(in_out.view(), {.pool = &pool}).apply(x, packed, workspace);
      CHECK(same_bits(packed, in_place));
    });
  }
}

TEST_CASE("A row's product does not depend on the rows beside it") {
  Random random(1);
  const auto x = random.matrix<float>(512, 139);
  const auto weight = random.matrix<float>(147, 139);  // a single row meets the two whole panels at once
  const std::array layers{Linear<float>::from_out_in(weight),
                          Linear<float>::from_out_in(weight.cast<Eigen::bfloat16>()),
                          Linear<float>::from_out_in(weight, {.arithmetic = Arithmetic::bf16}),
                          Linear<float>::from_out_in(weight, {.weights = Weights::q8}),
                          Linear<float>::from_out_in(weight, {.weights = Weights::q4})};
  const Linear<float>& layer = layers.at(GENERATE(0U, 1U, 2U, 3U, 4U));
  CAPTURE(layer.format(), layer.arithmetic());
  on_each_instruction_set([&] {
    Workspace workspace;
    Matrix<float> all(x.rows(), weight.rows());
    layer.apply(x, all, workspace);
    for (const Index count : {1, 2, 3, 4, 5, 6, 7, 16, 17, 33}) {
      Matrix<float> some(count, weight.rows());
      layer.apply(Matrix<float>(x.bottomRows(count)), some, workspace);
      CHECK(same_bits(some, all.bottomRows(count)));
    }
  });
}

TEMPLATE_TEST_CASE("Half-precision weights stay half, and are summed in float", "", Eigen::half,
                   Eigen::bfloat16) {
  Random random(1);
  const auto x = random.matrix<float>(5, 67);
  const GuardedMatrix<TestType> weight(random.matrix<TestType>(83, 67));
  const GuardedMatrix<TestType> in_out(weight.view().transpose());
  const Matrix<float> widened = weight.view().template cast<float>();
  on_each_instruction_set([&] {
    const Matrix<float> expected = linear(x, widened);
    CHECK(same_bits(linear(x, weight.view()), expected));
    const auto layer = Linear<float>::from_in_out(in_out.view());
    CHECK(layer.format() == kFormatOf<TestType>);
    Matrix<float> out(5, 83);
    Workspace workspace;
    layer.apply(x, out, workspace);
    CHECK(distance(out, expected) < kTolerance<float>);
    if (instruction_set() != InstructionSet::amx) CHECK(same_bits(out, expected));  // which sums in blocks
  });
}

TEST_CASE("Every half is widened as Eigen widens it") {
  Matrix<Eigen::half> halves(1, 1 << 16);
  for (Index bits = 0; bits < halves.size(); ++bits)
    halves(bits) = Eigen::numext::bit_cast<Eigen::half>(static_cast<std::uint16_t>(bits));
  const Matrix<float> expected = halves.cast<float>();
  on_each_instruction_set([&] {
    const Matrix<float> widened = linear(Matrix<float>::Ones(1, 1), halves.transpose());
    CHECK(
        (widened.array() == expected.array() || (widened.array().isNaN() && expected.array().isNaN())).all());
  });
}

TEST_CASE("linear takes expressions, arrays, vectors and strided maps") {
  Random random(1);
  const auto x = random.matrix<float>(6, 10);
  const auto weight = random.matrix<float>(4, 10);
  const ColumnMajor<float> columns = x;
  const Matrix<float> expected = linear(x, weight);
  CHECK(same_bits(linear(2 * x, (weight.array() / 2)), expected));
  CHECK(same_bits(linear(columns.row(2), weight.cast<double>()), expected.row(2)));
  CHECK(same_bits(linear(columns.bottomRows(3), weight), expected.bottomRows(3)));
  const Eigen::Vector<float, 10> one_output = weight.row(1);
  CHECK(distance(linear(x, one_output.transpose()), expected.col(1)) == 0);

  Matrix<float> spread = Matrix<float>::Zero(6, 8);
  Eigen::Map<Matrix<float>, 0, Eigen::Stride<8, 2>> every_other(spread.data(), 6, 4);
  Workspace workspace;
  Linear<float>::from_out_in(weight).apply(x, every_other, workspace);
  CHECK(distance(every_other, expected) == 0);
  CHECK(spread(0, 1) == 0);
}

TEST_CASE("linear refuses bad shapes by value") {
  const Matrix<float> weight = Matrix<float>::Ones(4, 3);
  const Matrix<float> x = Matrix<float>::Ones(2, 3);
  const auto layer = Linear<float>::from_out_in(weight);
  Matrix<float> out(2, 5);
  Workspace workspace;
  CHECK_ERROR(linear(out, weight), "the weight is 4 x 3, not 4 x 5");
  CHECK_ERROR(layer.apply(x, out, workspace), "out is 2 x 5, not 2 x 4");
  CHECK_ERROR(layer.apply(out, out, workspace), "x is 2 x 5, not 2 x 3");
  CHECK_ERROR(layer.with_bias(x), "6 numbers for 4 outputs");
  CHECK_ERROR(layer.with_bias(Matrix<float>(2, 2)), "the bias is 2 x 2");
  CHECK_ERROR(Linear<float>::from_out_in(Matrix<float>(0, 3)), "0 outputs");
}

}  // namespace
}  // namespace gyre::test
