#pragma once

#include <algorithm>
#include <vector>

#include "gyre/kernels/linear.hpp"

namespace gyre::detail {

/// The mean and covariance of the rows that a matrix is multiplied with, made robust: a few tokens, such as a
/// sequence's first, can be hundreds of times as large as the rest, and would decide both.
class InputMoments {
 public:
  explicit InputMoments(Index width)
      : batch_(kBatchRows, width),
        sums_(Matrix<float>::Zero(1, width)),
        products_(Matrix<float>::Zero(width, width)) {}

  [[nodiscard]] Index rows() const { return rows_ + waiting_; }

  void add(const float* row, Workspace& workspace) {
    std::copy_n(row, batch_.cols(), &batch_(waiting_++, 0));
    if (waiting_ == kBatchRows) add_batch(workspace);
  }

  struct Summary {
    Matrix<float> mean;        // [1, width]
    Matrix<float> covariance;  // [width, width]
  };

  /// Of at least one row.
  Summary summarize(Workspace& workspace) && {
    if (waiting_ > 0) add_batch(workspace);
    const Matrix<float> shift = sums_ / static_cast<float>(rows_);
    for (Index row = 0; row < products_.rows(); ++row) {
      for (Index col = 0; col <= row; ++col) {
        products_(row, col) = products_(row, col) / static_cast<float>(rows_) - shift(row) * shift(col);
        products_(col, row) = products_(row, col);
      }
    }
    require(all_finite(Format::f32, products_.data(), products_.size()),
            "the model's activations are not finite");
    return {pivot_ + shift, std::move(products_)};
  }

 private:
  static constexpr Index kBatchRows = 512;
  static constexpr float kLongest = 4;  // times a batch's median: a longer row is shortened to that

  template <class Numbers>
  static float median_of(const Numbers& numbers) {
    std::vector<float> sorted(numbers.begin(), numbers.end());
    const auto middle = sorted.begin() + std::ssize(sorted) / 2;
    std::ranges::nth_element(sorted, middle);
    return *middle;
  }

  void add_batch(Workspace& workspace) {
    View<float> rows = view_of(batch_).slice(0, waiting_);
    require(all_finite(Format::f32, rows.data(), rows.size()), "the model's activations are not finite");
    if (rows_ == 0) {
      pivot_.resize(1, rows.cols());
      for (Index col = 0; col < rows.cols(); ++col) pivot_(col) = median_of(rows.col(col));
    }
    rows.rowwise() -= pivot_.row(0);
    const Matrix<float> lengths = rows.rowwise().norm();
    const float longest = kLongest * median_of(lengths.col(0));
    for (Index row = 0; row < rows.rows(); ++row) {
      if (lengths(row) > longest) rows.row(row) *= longest / lengths(row);
      sums_ += rows.row(row);
    }
    constexpr Index kBand = 384;  // of the lower triangle
    for (Index first = 0; first < rows.cols(); first += kBand) {
      const Index end = (std::min)(first + kBand, rows.cols());
      linear_backward_weight<float>(rows.columns(0, end), rows.columns(first, end - first),
                                    view_of(products_).slice(first, end - first).columns(0, end), workspace);
    }
    rows_ += std::exchange(waiting_, 0);
  }

  Matrix<float> batch_;
  Matrix<float> pivot_;  // near the mean: sums are taken about it, so that floats do not cancel
  Matrix<float> sums_;
  Matrix<float> products_;
  Index rows_ = 0;
  Index waiting_ = 0;  // rows of `batch_`
};

}  // namespace gyre::detail
