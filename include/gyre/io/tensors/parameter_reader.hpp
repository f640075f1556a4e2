#pragma once

#include <algorithm>
#include <vector>

#include "gyre/io/tensors/read_rows.hpp"

namespace gyre::detail {

/// Reads one parameter's rows out of a tensor, and out of a second one below it if there is one.
/// The tensors must outlive this.
class ParameterReader {
 public:
  explicit ParameterReader(const StoredTensor& top, const StoredTensor* below = nullptr)
      : top_(&top), below_(below) {}

  /// The tensors' own format, or one that holds both exactly.
  [[nodiscard]] Format format() const {
    return below_ == nullptr || below_->format == top_->format ? *top_->format : Format::f64;
  }

  [[nodiscard]] std::vector<Index> shape() const {
    std::vector<Index> sizes = top_->shape;
    sizes.front() = rows();
    return sizes;
  }

  [[nodiscard]] const StoredTensor& top() const { return *top_; }
  [[nodiscard]] Index row_bytes() const { return top_->cols() * element_bytes(format()); }
  [[nodiscard]] Index bytes() const { return rows() * row_bytes(); }

  /// Straight into the caller's buffer, unless this is a view such as a transpose.
  /// That costs a read for each column however few the rows, so it is read a wide band of rows ahead.
  void read(Index first, Index count, std::byte* into) {
    require_in_range(first, 0, rows(), "the first row");
    require_in_range(count, 0, rows() - first, "the number of rows");
    if (top_->contiguous()) return read_both(first, count, into);
    if (first < band_first_ || first + count > band_end_) {
      const Index band_rows = (std::max)(count, (std::min)(kBandBytes / row_bytes(), rows() - first));
      band_first_ = band_end_ = first;
      band_ = {};  // first, so that two are never held
      band_ = Buffer(band_rows * row_bytes());
      read_both(first, band_rows, band_.data());
      band_end_ += band_rows;
    }
    std::copy_n(band_.data() + (first - band_first_) * row_bytes(), count * row_bytes(), into);
  }

 private:
  static constexpr Index kBandBytes = Index{8} << 20;

  [[nodiscard]] Index rows() const { return top_->rows() + (below_ != nullptr ? below_->rows() : 0); }

  void read_both(Index first, Index count, std::byte* into) const {
    const Index upper = std::clamp(top_->rows() - first, Index{0}, count);
    if (upper > 0) read_rows(top_->slice(first, upper), format(), into);
    if (upper < count)
      read_rows(below_->slice(first + upper - top_->rows(), count - upper), format(),
                into + upper * row_bytes());
  }

  const StoredTensor* top_;
  const StoredTensor* below_;
  Buffer band_;  // rows [band_first_, band_end_)
  Index band_first_ = 0;
  Index band_end_ = 0;
};

}  // namespace gyre::detail
