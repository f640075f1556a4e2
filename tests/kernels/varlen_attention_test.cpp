#include "gyre/kernels/varlen_attention.hpp"

#include <array>

#include "support/real_time.hpp"

namespace gyre::test {
namespace {

TEMPLATE_TEST_CASE("varlen_attention equals attention within each sequence", "[long]", float, double) {
  constexpr Index kHeadDim = 5;
  const std::array<Index, 4> lengths{3, 0, 270, 1};
  const bool biased = GENERATE(false, true);
  const AttentionMask mask{{.window = biased ? std::nullopt : std::optional<Index>(20)}, /*causal=*/false};
  const Matrix<TestType> bias = Random(2).matrix<TestType>(biased ? 4 : 0, 2 * 280 - 1);
  const auto x = Random(1).matrix<TestType>(274, 8 * kHeadDim);
  const auto call = [](const auto& qkv, const auto& kernel) {
    kernel(qkv.leftCols(4 * kHeadDim), qkv.middleCols(4 * kHeadDim, 2 * kHeadDim),
           qkv.rightCols(2 * kHeadDim));
  };
  Matrix<TestType> expected(x.rows(), 4 * kHeadDim);
  for (Index first = 0; const Index length : lengths) {
    call(x.middleRows(first, length), [&](const auto&... qkv) {
      expected.middleRows(first, length) = reference::attention(qkv..., kHeadDim, mask, bias);
    });
    first += length;
  }
  check_real_time_form(x, expected, [&](const auto& in, auto& out, Workspace& workspace) {
    call(in, [&](const auto&... qkv) {
      varlen_attention(qkv..., lengths, kHeadDim, out, workspace, mask, bias);
    });
  });
}

TEST_CASE("varlen_attention refuses lengths that do not fit the rows or the bias") {
  const Matrix<float> x = Matrix<float>::Ones(3, 2);
  Matrix<float> out(3, 2);
  Workspace workspace;
  CHECK_ERROR(varlen_attention(x, x, x, std::array<Index, 1>{2}, 2, out, workspace, {}), "cover 2 of 3 rows");
  CHECK_ERROR(varlen_attention(x, x, x, std::array<Index, 1>{3}, 2, out, workspace, {}, x.topRows(1)),
              "the bias is 1 x 2, not 1 x 5");
}

}  // namespace
}  // namespace gyre::test
