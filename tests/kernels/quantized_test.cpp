#include <bit>
#include <cmath>
#include <limits>

#include "gyre/kernels/linear.hpp"
#include "gyre/kernels/weights/sources.hpp"
#include "gyre/kernels/weights/weight_reader.hpp"
#include "support/real_time.hpp"

namespace gyre::test {
namespace {

/// The error allowed, as a share of the result: a few times the rounding noise of 8 bits, and about that
/// of 6 and 4.
double rounding_allowance(Weights weights) {
  return weights == Weights::q8 ? 0.02 : weights == Weights::q6 ? 0.04 : 0.12;
}

Matrix<float> quantized_product(const Matrix<float>& x, const Matrix<float>& weight, Weights weights) {
  Matrix<float> out(x.rows(), weight.rows());
  Workspace workspace;
  Linear<float>::from_out_in(GuardedMatrix<float>(weight).view(), {.weights = weights})
      .apply(x, out, workspace);
  return out;
}

TEST_CASE("Quantized products stay near the exact product at any width") {
  const Weights weights = GENERATE(Weights::q8, Weights::q6, Weights::q4);
  const Index inputs = GENERATE(1, 3, 31, 64, 65, 255, 257, 530);
  CAPTURE(weights, inputs);
  Random random(1);
  const auto x = random.matrix<float>(5, inputs);
  const auto weight = random.matrix<float>(inputs < 100 ? 67 : 19, inputs);
  const Matrix<float> exact = reference::linear(x, weight);
  on_each_instruction_set([&] {
    CHECK((quantized_product(x, weight, weights) - exact).norm() <
          rounding_allowance(weights) * exact.norm());
  });

  // Once packed, the sets differ only in how they round the inputs to 8 bits.
  const auto layer = Linear<float>::from_out_in(weight, {.weights = weights});
  check_real_time_form(
      x, quantized_product(x, weight, weights),
      [&](const auto& in, auto& out, Workspace& workspace) { layer.apply(in, out, workspace); },
      rounding_allowance(Weights::q8));
}

TEST_CASE("One row and a few give the bits that they have among many, over several groups and panels") {
  Random random(1);
  const auto x = random.matrix<float>(9, 330);
  const Weights weights = GENERATE(Weights::q8, Weights::q6, Weights::q4);
  const auto layer = Linear<float>::from_out_in(random.matrix<float>(340, 330), {weights});
  on_each_instruction_set([&] {
    Workspace workspace;
    Matrix<float> all(x.rows(), layer.outputs());
    layer.apply(x, all, workspace);
    for (const Index count : {1, 2, 4}) {
      Matrix<float> some(count, layer.outputs());
      layer.apply(x.topRows(count), some, workspace);
      CAPTURE(weights, count);
      CHECK(same_bits(some, all.topRows(count)));
    }
  });
}

TEST_CASE("Integer sums do not saturate on extreme weights and inputs") {
  // Rounding follows a rotation that turns a spike into a pattern of equal magnitudes, and the reverse.
  // So both kinds are here, and with them every code is as large as it can be, in each pairing of signs.
  constexpr Index kWidth = 256;
  const std::array<unsigned, 6> places{0, 1, 2, 31, 32, 63};
  Matrix<float> patterns(4 * std::ssize(places), kWidth);
  for (Index row = 0; row < patterns.rows(); ++row) {
    const unsigned place = places.at(to_size(row / 4));
    const float sign = row % 2 == 0 ? 1 : -1;
    for (unsigned col = 0; col < kWidth; ++col) {
      const float spike = col % 64 == place ? 8 : 0;
      const float wave =
          std::popcount(col & place) % 2 == 0 ? detail::kSigns[col % 64] : -detail::kSigns[col % 64];
      patterns(row, col) = sign * (row % 4 < 2 ? spike : wave);
    }
  }
  const Matrix<float> exact = reference::linear(patterns, patterns);
  const Weights weights = GENERATE(Weights::q8, Weights::q6, Weights::q4);
  const float scale = GENERATE(1e-20F, 1.0F, 1e30F);
  CAPTURE(weights, scale);
  on_each_instruction_set([&] {
    const Matrix<float> product = quantized_product(patterns * scale, patterns, weights) / scale;
    for (Index row = 0; row < patterns.rows(); ++row) {
      CAPTURE(row);
      CHECK(std::abs(product(row, row) / exact(row, row) - 1) < rounding_allowance(weights));
    }
    if (weights == Weights::q8) CHECK(distance(product, exact) < rounding_allowance(weights));
  });
}

TEST_CASE("A large mean in the inputs costs no more than other inputs of that size") {
  Random random(1);
  const Matrix<float> x = random.matrix<float>(5, 256).array() + 50;
  const auto weight = random.matrix<float>(40, 256);
  const Matrix<float> exact = reference::linear(x, weight);
  on_each_instruction_set(
      [&] { CHECK((quantized_product(x, weight, Weights::q8) - exact).norm() < 0.012 * exact.norm()); });
}

/// As llama.cpp's Q8_0 rounds weights and inputs: with a scale for each 32.
Matrix<float> in_blocks_of_32(Matrix<float> numbers) {
  for (Index first = 0; first < numbers.size(); first += 32) {
    Eigen::Map<Eigen::ArrayXf> block(numbers.data() + first, 32);
    const float step = block.abs().maxCoeff() / 127;
    block = (block / step).round() * step;
  }
  return numbers;
}

TEST_CASE("After a norm with outliers or a large bias, q8 is no worse than Q8_0") {
  Random random(1);
  NamedMatrices<float> matrices{{"norm.weight", Matrix<float>::Ones(1, 288)},
                                {"norm.bias", Matrix<float>::Zero(1, 288)},
                                {"head.weight", random.matrix<float>(70, 288)}};
  const std::string hazard = GENERATE("mean", "outliers", "alike rows");
  CAPTURE(hazard);
  if (hazard == "mean") matrices["norm.bias"] = random.matrix<float>(1, 288).array() + 20;
  if (hazard == "outliers") matrices["norm.weight"](0, Eigen::seqN(5, 4, 70)).setConstant(60);
  if (hazard == "alike rows") matrices["head.weight"].rowwise() += random.matrix<float>(1, 288, 10).row(0);
  const Matrix<float>& weight = matrices["head.weight"];
  on_each_instruction_set([&] {
    WeightReader<float> weights(named_weights(matrices), {Weights::q8});
    Workspace workspace;
    Matrix<float> x = Random(2).matrix<float>(9, 288);
    weights.layer_norm("norm", 288).apply(x, x, workspace);
    const Linear<float> head = weights.linear_after_norm("head", 70, 288, /*bias=*/false, Part::head);
    Matrix<float> out(9, 70);
    head.apply(x, out, workspace);
    const Matrix<float> exact = reference::linear(x, weight);
    CHECK((out - exact).norm() <
          (reference::linear(in_blocks_of_32(x), in_blocks_of_32(weight)) - exact).norm());
  });
}

TEST_CASE("Quantized products keep zeros, and do not hide a NaN") {
  const Weights weights = GENERATE(Weights::q8, Weights::q6, Weights::q4);
  Random random(1);
  Matrix<float> x = random.matrix<float>(4, 70);
  Matrix<float> weight = random.matrix<float>(3, 70);
  x.row(0).setZero();
  x(1, 69) = std::numeric_limits<float>::quiet_NaN();
  x(2, 5) = std::numeric_limits<float>::infinity();
  weight.row(2).setZero();
  on_each_instruction_set([&] {
    const Matrix<float> out = quantized_product(x, weight, weights);
    CHECK(out(0, 0) == 0);
    CHECK(!is_finite(out(1, 0)));
    CHECK(!is_finite(out(2, 0)));
    CHECK(is_finite(out(3, 0)));
    CHECK(out(3, 2) == 0);
  });
  CHECK_ERROR(quantized_product(weight, x, weights), "output 1 is NaN or infinite");
  CHECK_ERROR(Linear<double>::from_out_in(Matrix<double>(2, 2), {.weights = weights}), "not in double");
}

}  // namespace
}  // namespace gyre::test
