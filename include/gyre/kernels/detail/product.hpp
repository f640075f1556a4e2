#pragma once

#include <algorithm>
#include <span>

#include "gyre/core/matrix.hpp"
#include "gyre/core/workspace.hpp"
#include "gyre/kernels/detail/inputs.hpp"
#include "gyre/kernels/detail/operands.hpp"
#include "gyre/kernels/detail/small.hpp"

// Shares matrix products among threads. Every projection but a small call goes through `multiply`.

namespace gyre::detail {

/// How a product is cut into pieces: one panel by one block of rows, panels first.
template <class Scalar>
class ProductPieces {
 public:
  explicit ProductPieces(const Product<Scalar>& product)
      : product_(product),
        blocks_(divide_up(product.x.rows, most_rows())),
        panels_(divide_up(product.linear.weights.outputs, kPanelWidth)) {}

  [[nodiscard]] Index count() const { return panels_ * blocks_; }

  void multiply(Index begin, Index end) const {
    while (begin < end) {
      const Index row = first_row(begin / panels_);
      const Index first_panel = begin % panels_;
      const Index panels = (std::min)(panels_ - first_panel, end - begin);
      const Index first = first_panel * kPanelWidth;
      run({&product_, row, first_row(begin / panels_ + 1) - row, first,
           (std::min)(first + panels * kPanelWidth, product_.linear.weights.outputs)});
      begin += panels;
    }
  }

 private:
  /// The matrix unit outruns memory unless a weight meets many rows: as many as the second-level cache holds.
  [[nodiscard]] Index most_rows() const {
    if (!product_.operand.on_matrix_unit) return kBandRows<Scalar>;
    return std::clamp(Index{1 << 20} / product_.operand.stride / 64 * 64, Index{64}, Index{256});
  }

  [[nodiscard]] Index first_row(Index block) const {
    const Index rows = product_.x.rows;
    return (
        std::min)(round_up(rows * block / blocks_, product_.operand.on_matrix_unit ? kMatrixRows : kRowStep),
                  rows);
  }

  void run(const ProductJob<Scalar>& job) const {
    if constexpr (std::is_same_v<Scalar, float>) {
      if (product_.operand.on_matrix_unit) return dispatch(MatrixProductJob<float>{job});
      if (product_.operand.form == InputForm::one_term) return dispatch(TermProductJob<float>{job});
    }
    if (product_.linear.weights.layout != Layout::panels) return dispatch(InPlaceProductJob<Scalar>{job});
    dispatch(job, product_.operand.form == InputForm::groups);
  }

  const Product<Scalar>& product_;
  Index blocks_;
  Index panels_;
};

/// Runs independent products as one parallel loop. No output may overlap an input.
template <class Scalar>
void multiply(std::span<Product<Scalar>> products, Workspace& workspace) {
  if constexpr (std::is_same_v<Scalar, float>) {
    if (const ProductWatcher* watcher = workspace.watcher()) [[unlikely]]
      (*watcher)(products);
  }
  Scratch scratch(workspace);
  prepare(products, scratch);
  const auto count_of = [](const Product<Scalar>& product) { return ProductPieces(product).count(); };
  Index count = 0;
  Index cycles = 0;
  for (const Product<Scalar>& product : products) {
    const WeightView& weights = product.linear.weights;
    count += count_of(product);
    cycles += weights.inputs * weights.outputs * (product.x.rows + 4) / 32;  // reading costs about four rows
  }
  const auto body = [&](Index begin, Index end) {
    for_each_part(products, count_of, begin, end,
                  [](const Product<Scalar>& product, Index first, Index last) {
                    ProductPieces(product).multiply(first, last);
                  });
  };
  // Few rows race through the caller's matrix, so each thread takes one long stretch of each of its rows.
  const Product<Scalar>& first = products.front();
  const bool long_stretches =
      first.linear.weights.layout == Layout::outputs_contiguous && first.x.rows < kBandRows<Scalar> / 2;
  workspace.parallel(count, cycles / (std::max)(count, Index{1}), body,
                     long_stretches ? count / workspace.threads() : 1);
}

/// One product of x, an Eigen expression, into a matrix or a Target.
template <class Scalar, Dense X, class Out>
void apply_affine(const Affine<Scalar>& affine, const X& x, Out& out, Workspace& workspace) {
  if constexpr (!IsTarget<Out>) {
    if (is_small<Scalar>(x.rows(), affine.weights)) {
      Scratch scratch(workspace);
      SmallResult<Scalar> result;
      dispatch(SmallProductJob<Scalar>{table_of<Scalar>(x, scratch), &affine, result.numbers});
      return result.copy_to(out);
    }
  }
  const auto kernel = [&](const Target<Scalar>& result, const View<const Scalar>& rows) {
    Product<Scalar> product{.x = inputs_from(rows, rows.rows()), .linear = affine, .out = into(result)};
    multiply<Scalar>({&product, 1}, workspace);
  };
  on_target<Scalar>(workspace, out, kernel, x);
}

}  // namespace gyre::detail
