#include <numeric>

#include "io/checkpoints.hpp"

namespace gyre::test {

TEST_CASE("any view reads as its logical values") {
  std::vector<float> storage(1'000'000);
  std::iota(storage.begin(), storage.end(), 0.0F);
  const auto file = std::make_shared<detail::ByteSource>(std::as_bytes(std::span(storage)));
  const std::vector<Index> strides{0, 1, 2, 5, 7, 3'000, 10'000};
  for (const std::vector<Index>& shape : std::vector<std::vector<Index>>{{7, 5}, {1, 5}, {7, 1}, {7, 35}}) {
    for (const Index row_stride : strides) {
      for (const Index col_stride : strides) {
        CAPTURE(shape, row_stride, col_stride);
        const detail::StoredTensor view{.file = file,
                                        .format = Format::f32,
                                        .shape = shape,
                                        .strides = {row_stride, col_stride},
                                        .offset = 12};
        Matrix<double> numbers(shape[0], shape[1]);
        read_rows(view, Format::f64, numbers.data());
        const auto logical = [&](Index row, Index col) {
          return static_cast<double>(3 + row * row_stride + col * col_stride);
        };
        CHECK(distance(numbers, Matrix<double>::NullaryExpr(shape[0], shape[1], logical)) == 0);
      }
    }
  }
}

TEST_CASE("a transpose larger than one band reads right in chunks") {
  constexpr Index kRows = 1100;
  constexpr Index kCols = 1000;
  constexpr Index kChunk = 100;
  std::vector<double> storage(kRows * kCols);
  std::iota(storage.begin(), storage.end(), 0.0);
  const auto file = std::make_shared<detail::ByteSource>(std::as_bytes(std::span(storage)));
  const detail::StoredTensor transpose{
      .file = file, .format = Format::f64, .shape = {kRows, kCols}, .strides = {1, kRows}};
  detail::ParameterReader reader(std::span(&transpose, 1));
  std::vector<double> chunk(kChunk * kCols);
  for (Index first = 0; first < kRows; first += kChunk) {
    reader.read(first, kChunk, reinterpret_cast<std::byte*>(chunk.data()));
    CHECK(chunk.front() == storage[to_size(first)]);
    CHECK(chunk.back() == storage[to_size(first + kChunk - 1 + (kCols - 1) * kRows)]);
  }
  CHECK_ERROR(reader.read(kRows - 1, 2, reinterpret_cast<std::byte*>(chunk.data())),
              "the number of rows is 2");
}

}  // namespace gyre::test
