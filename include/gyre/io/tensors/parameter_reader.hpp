#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "gyre/io/tensors/read_rows.hpp"

namespace gyre::detail {

/// Reads one parameter's rows out of one or more pieces, each below the last. They must outlive this.
class ParameterReader {
 public:
  explicit ParameterReader(std::span<const StoredTensor> pieces) : pieces_(pieces), format_(*top().format) {
    for (const StoredTensor& piece : pieces) {
      rows_ += piece.rows();
      if (piece.format != top().format) format_ = Format::f64;
    }
  }

  /// The pieces' own format, or one that holds them all exactly.
  [[nodiscard]] Format format() const { return format_; }

  [[nodiscard]] std::vector<Index> shape() const {
    std::vector<Index> sizes = top().shape;
    sizes.front() = rows_;
    return sizes;
  }

  [[nodiscard]] const StoredTensor& top() const { return pieces_.front(); }
  [[nodiscard]] Index row_bytes() const { return top().cols() * element_bytes(format()); }
  [[nodiscard]] Index bytes() const { return rows_ * row_bytes(); }

  /// Straight into the caller's buffer, unless this is a view such as a transpose.
  /// That costs a read for each column however few the rows, so it is read a wide band of rows ahead.
  void read(Index first, Index count, std::byte* into) {
    require_in_range(first, 0, rows_, "the first row");
    require_in_range(count, 0, rows_ - first, "the number of rows");
    if (top().contiguous()) return read_pieces(first, count, into);
    if (first < band_first_ || first + count > band_end_) {
      const Index band_rows = (std::max)(count, (std::min)(kBandBytes / row_bytes(), rows_ - first));
      band_first_ = band_end_ = first;
      band_ = {};  // first, so that two are never held
      band_ = Buffer(band_rows * row_bytes());
      read_pieces(first, band_rows, band_.data());
      band_end_ += band_rows;
    }
    std::copy_n(band_.data() + (first - band_first_) * row_bytes(), count * row_bytes(), into);
  }

 private:
  static constexpr Index kBandBytes = Index{8} << 20;

  void read_pieces(Index first, Index count, std::byte* into) const {
    for (Index start = 0; const StoredTensor& piece : pieces_) {
      const Index from = (std::max)(first, start);
      const Index to = (std::min)(first + count, start + piece.rows());
      if (from < to)
        read_rows(piece.slice(from - start, to - from), format_, into + (from - first) * row_bytes());
      start += piece.rows();
    }
  }

  std::span<const StoredTensor> pieces_;
  Format format_;
  Index rows_ = 0;
  Buffer band_;  // rows [band_first_, band_end_)
  Index band_first_ = 0;
  Index band_end_ = 0;
};

}  // namespace gyre::detail
