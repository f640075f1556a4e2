#include <bit>
#include <cmath>
#include <limits>

#include "gyre/kernels/linear.hpp"
#include "support/real_time.hpp"

namespace gyre::test {
namespace {

/// The error allowed, as a share of the result: a few times the rounding noise of 8 bits, and about that
/// of 4.
double rounding_allowance(Weights weights) { return weights == Weights::q8 ? 0.02 : 0.12; }

Matrix<float> quantized_product(const Matrix<float>& x, const Matrix<float>& weight, Weights weights) {
  Matrix<float> out(x.rows(), weight.rows());
  Workspace workspace;
  Linear<float>::from_out_in(GuardedMatrix<float>(weight).view(), {.weights = weights})
      .apply(x, out, workspace);
  return out;
}

TEST_CASE("q8 and q4 stay near the exact product at any width") {
  const Weights weights = GENERATE(Weights::q8, Weights::q4);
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
  const auto layer =
      Linear<float>::from_out_in(random.matrix<float>(340, 330), {GENERATE(Weights::q8, Weights::q4)});
  on_each_instruction_set([&] {
    Workspace workspace;
    Matrix<float> all(x.rows(), layer.outputs());
    layer.apply(x, all, workspace);
    for (const Index count : {1, 4}) {
      Matrix<float> some(count, layer.outputs());
      layer.apply(x.topRows(count), some, workspace);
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
      const float wave = std::popcount(col & place) % 2 == 0 ? 1 : -1;
      patterns(row, col) = sign * (row % 4 < 2 ? spike : wave);
    }
  }
  const Matrix<float> exact = reference::linear(patterns, patterns);
  const Weights weights = GENERATE(Weights::q8, Weights::q4);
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

TEST_CASE("Quantized products keep zeros, and do not hide a NaN") {
  const Weights weights = GENERATE(Weights::q8, Weights::q4);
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
