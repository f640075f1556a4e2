#include <algorithm>
#include <array>
#include <type_traits>
#include <unsupported/Eigen/CXX11/Tensor>
#include <vector>

#include "gyre/kernels/swiglu.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"
#include "support/matrices.hpp"

namespace gyre::test {
namespace {

/// The coordinates of the n-th number of a row-major tensor.
template <std::size_t Rank>
Eigen::array<Index, Rank> coordinates(Index n, const Eigen::array<Index, Rank>& shape) {
  Eigen::array<Index, Rank> result{};
  for (std::size_t axis = Rank; axis-- > 0; n /= shape[axis]) result[axis] = n % shape[axis];
  return result;
}

template <class Scalar, int Rank, int Order>
void check_golden_tensor(const std::string& name, double tolerance) {
  CAPTURE(name, Order);
  const nlohmann::json cases = fixture("kernels/budget_swiglu");
  const auto golden = *std::find_if(cases.begin(), cases.end(),
                                    [&](const nlohmann::json& each) { return each.at("name") == name; });
  Eigen::array<Index, Rank> shape{};
  for (std::size_t axis = 0; axis < Rank; ++axis) shape[axis] = golden.at("shape").at(axis);
  Matrix<Scalar> rows = matrix_from<Scalar>(golden.at("x"));
  Eigen::Tensor<Scalar, Rank, Order> x(shape);
  for (Index n = 0; n < x.size(); ++n) x(coordinates(n, shape)) = rows.data()[n];

  const auto result =
      budget_swiglu(x, matrix_from<Scalar>(golden.at("w_g")), matrix_from<Scalar>(golden.at("w_v")),
                    matrix_from<Scalar>(golden.at("w_o")), golden.at("base_params"));
  static_assert(std::is_same_v<typename decltype(result.output)::Scalar, Scalar>);
  const Eigen::Tensor<Scalar, Rank, Order> output = result.output;
  for (std::size_t axis = 0; axis < Rank; ++axis) REQUIRE(output.dimension(axis) == shape[axis]);
  for (Index n = 0; n < x.size(); ++n) rows.data()[n] = output(coordinates(n, shape));
  CHECK(distance(rows, matrix_from<double>(golden.at("output"))) < tolerance);
}

TEST_CASE("budget_swiglu keeps a tensor's shape and scalar type, at any rank and in either order") {
  check_golden_tensor<double, 1, Eigen::ColMajor>("rank 1", kTolerance<double>);
  check_golden_tensor<float, 3, Eigen::ColMajor>("rank 3", kTolerance<float>);
  check_golden_tensor<Eigen::half, 4, Eigen::RowMajor>("rank 4", 0x1p-10);
}

TEST_CASE("budget_swiglu takes maps of tensors, as weights too") {
  using Map = Eigen::TensorMap<const Eigen::Tensor<float, 2, Eigen::RowMajor>>;
  const Matrix<float> square = Random(1).matrix<float>(4, 4);
  const Map map(square.data(), 4, 4);
  const auto output = budget_swiglu(map, map, map, map, 36).output;
  CHECK(same_bits(view_of(output.data(), 4, 4), budget_swiglu(square, square, square, square, 36).output));
}

}  // namespace
}  // namespace gyre::test
