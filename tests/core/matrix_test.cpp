#include "gyre/core/matrix.hpp"

#include <type_traits>

#include "support/catch.hpp"

namespace gyre::test {
namespace {

static_assert(std::is_convertible_v<Matrix<float>&, View<float>>);
static_assert(std::is_convertible_v<View<float>, View<const float>>);
static_assert(!std::is_convertible_v<const Matrix<float>&, View<float>>);
static_assert(!std::is_convertible_v<View<const float>, View<float>>);
static_assert(!std::is_convertible_v<Matrix<double>&, View<float>>);

TEST_CASE("A view of a block reads and writes the matrix under it") {
  Matrix<float> matrix = Matrix<float>::Zero(4, 5);
  View<float> view = view_of(matrix.block(1, 2, 3, 2));
  CHECK(view.rows() == 3);
  CHECK(view.cols() == 2);
  view(0, 1) = 7;
  view.slice(1, 2).row_data(1)[0] = 9;
  CHECK(matrix(1, 3) == 7);
  CHECK(matrix(3, 2) == 9);
  CHECK(view_of(matrix.data(), 2, 10)(1, 7) == 9);
}

}  // namespace
}  // namespace gyre::test
