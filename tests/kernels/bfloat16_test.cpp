#include <array>
#include <bit>
#include <limits>

#include "gyre/kernels/mlp.hpp"
#include "support/real_time.hpp"

namespace gyre::test {
namespace {

constexpr BuildOptions kInBfloat16{.arithmetic = Arithmetic::bf16};

/// {rows, inputs, outputs}, on both sides of a pair, a block, a chunk, a matrix register and a square of
/// them.
constexpr std::array<std::array<Index, 3>, 6> kBfloat16Shapes{
    {{1, 1, 1}, {3, 31, 17}, {16, 33, 32}, {17, 129, 48}, {33, 193, 65}, {50, 2, 100}}};

Matrix<double> as_bfloat16(const Matrix<float>& x) { return x.cast<Eigen::bfloat16>().cast<double>(); }

TEST_CASE("bfloat16 weights keep the accuracy of float, and bf16 arithmetic rounds each input once") {
  Random random(1);
  for (const auto [rows, inputs, outputs] : kBfloat16Shapes) {
    CAPTURE(rows, inputs, outputs);
    const auto x = random.matrix<float>(rows, inputs);
    const auto weight = random.matrix<float>(outputs, inputs);
    const auto check = [&](const Linear<float>& layer, const Matrix<double>& seen) {
      CHECK(layer.format() == Format::bf16);
      check_real_time_form<float>(
          x, reference::linear(seen, as_bfloat16(weight)).cast<float>(),
          [&](const auto& in, auto& out, Workspace& workspace) { layer.apply(in, out, workspace); });
    };
    check(Linear<float>::from_out_in(weight.cast<Eigen::bfloat16>()), x.cast<double>());
    check(Linear<float>::from_out_in(weight, kInBfloat16), as_bfloat16(x));
  }
}

TEST_CASE("Products with bfloat16 weights pass on all 24 bits, round ties to even, and hide no NaN") {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const Matrix<float> x{{0x1.FFFFFEP0F}, {0x1.01P0F}, {-0x1.03P0F}, {kInfinity}, {std::bit_cast<float>(~0U)}};
  const auto one = Matrix<Eigen::bfloat16>::Ones(1, 1);
  on_each_instruction_set([&] {
    Workspace workspace;
    Matrix<float> out(5, 1);
    Linear<float>::from_out_in(one).apply(x, out, workspace);
    CHECK(out.topRows(3) == x.topRows(3));
    CHECK((!is_finite(out(3)) && !is_finite(out(4))));
    Linear<float>::from_out_in(one, kInBfloat16).apply(x, out, workspace);
    CHECK(out.topRows(3) == Matrix<float>{{2}, {1}, {-0x1.04P0F}});
    CHECK((!is_finite(out(3)) && !is_finite(out(4))));
  });
}

TEST_CASE("A gate of bfloat16 weights may stand beside float ones, but not in another arithmetic") {
  Random random(1);
  const auto [rows, width] = GENERATE(std::pair<Index, Index>{18, 40}, std::pair<Index, Index>{1, 4});
  const auto x = random.matrix<float>(rows, width);
  const Matrix<float> weight = as_bfloat16(random.matrix<float>(width, width)).cast<float>();
  const auto floats = Linear<float>::from_out_in(weight);
  const auto halves = Linear<float>::from_out_in(weight.cast<Eigen::bfloat16>());
  on_each_instruction_set([&] {
    const auto through = [&](const Linear<float>& gate, const Linear<float>& up) {
      Matrix<float> out(x.rows(), x.cols());
      Workspace workspace;
      Mlp<float>(gate, up, floats, Activation::silu).apply(x, out, workspace);
      return out;
    };
    CHECK(distance(through(halves, floats), through(floats, floats)) < kTolerance<float>);
    CHECK(distance(through(floats, halves), through(floats, floats)) < kTolerance<float>);
    CHECK(distance(through(halves, halves), through(floats, floats)) < kTolerance<float>);
    CHECK_ERROR(through(Linear<float>::from_out_in(weight, kInBfloat16), halves), "only one of gate and up");
  });
  CHECK_ERROR(Linear<double>::from_out_in(Matrix<double>::Ones(2, 2), kInBfloat16), "not in double");
}

}  // namespace
}  // namespace gyre::test
