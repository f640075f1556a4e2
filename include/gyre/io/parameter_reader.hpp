#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "gyre/io/read_rows.hpp"

namespace gyre::detail {

/// Reads one parameter's rows out of its pieces.
class ParameterReader {
 public:
  explicit ParameterReader(TensorPieces pieces) : pieces_(std::move(pieces)) {}

  /// The pieces' own format, or one that holds them all exactly.
  [[nodiscard]] Format format() const {
    return pieces_.front().format == pieces_.back().format ? *pieces_.front().format : Format::f64;
  }

  [[nodiscard]] std::vector<Index> shape() const {
    std::vector<Index> sizes = pieces_.front().shape;
    for (std::size_t piece = 1; piece < pieces_.size(); ++piece) sizes.front() += pieces_[piece].rows();
    return sizes;
  }

  [[nodiscard]] const StoredTensor& first_piece() const { return pieces_.front(); }
  [[nodiscard]] Index row_bytes() const { return first_piece().cols() * element_bytes(format()); }
  [[nodiscard]] Index bytes() const { return shape().front() * row_bytes(); }

  /// Straight into the caller's buffer, unless this is a view such as a transpose.
  /// That costs a read for each column however few the rows, so it is read a wide band of rows ahead.
  void read(Index first, Index rows, std::byte* into) {
    if (first_piece().contiguous()) return read_pieces(first, rows, into);
    if (first < band_first_ || (first + rows - band_first_) * row_bytes() > std::ssize(band_)) {
      const Index band_rows = (std::max)(rows, (std::min)(kBandBytes / row_bytes(), shape().front() - first));
      band_.resize(to_size(band_rows * row_bytes()));
      band_first_ = first;
      read_pieces(first, band_rows, band_.data());
    }
    std::copy_n(band_.begin() + (first - band_first_) * row_bytes(), rows * row_bytes(), into);
  }

 private:
  static constexpr Index kBandBytes = Index{8} << 20;

  void read_pieces(Index first, Index rows, std::byte* into) const {
    for (const StoredTensor& piece : pieces_) {
      const Index begin = std::clamp(first, Index{0}, piece.rows());
      const Index count = std::clamp(first + rows, begin, piece.rows()) - begin;
      if (count > 0) read_rows(piece.slice(begin, count), format(), into);
      into += count * row_bytes();
      first -= piece.rows();
    }
  }

  TensorPieces pieces_;
  std::vector<std::byte> band_;
  Index band_first_ = 0;
};

}  // namespace gyre::detail
