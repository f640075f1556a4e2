#pragma once

#include <algorithm>
#include <span>

#include "gyre/core/matrix.hpp"
#include "gyre/core/workspace.hpp"
#include "gyre/kernels/detail/operands.hpp"
#include "gyre/kernels/detail/small.hpp"

// Shares matrix products among threads. Every projection but a small call goes through `multiply`.

namespace gyre::detail {

/// Room for the quantized form of some rows; null unless it is `wanted`.
inline InputGroup* groups_for(bool wanted, Index rows, Index width, Scratch& scratch) {
  return wanted ? scratch.array<InputGroup>(rows * divide_up(width, kGroup)).data() : nullptr;
}

/// x, ready for any number of products. With `groups`, also for those whose weights are quantized.
template <class Scalar>
Operand<Scalar> prepare(const View<const Scalar>& x, InputGroup* groups, const Workspace& workspace) {
  if constexpr (std::is_same_v<Scalar, float>) {
    if (groups != nullptr) {
      workspace.for_each(x.rows(), x.cols() / 2, [&](Index row) {
        dispatch(Lossy<QuantizeJob<float>>{
            {x.row_data(row), x.cols(), groups + row * divide_up(x.cols(), kGroup)}});
      });
    }
  }
  return {.data = x.data(), .stride = x.outerStride(), .rows = x.rows(), .groups = groups};
}

template <class Scalar>
Operand<Scalar> prepare(const View<const Scalar>& x, bool quantized, Scratch& scratch) {
  return prepare(x, groups_for(quantized, x.rows(), x.cols(), scratch), scratch.workspace());
}

/// How a product is cut into pieces: one panel by one block of rows, panels first.
template <class Scalar>
struct ProductPieces {
  Index rows;
  Index blocks;
  Index panels;

  explicit ProductPieces(const Product<Scalar>& product)
      : rows(product.x.rows),
        blocks(divide_up(rows, kJobRows<Scalar>)),
        panels(divide_up(product.linear.weights.outputs, kPanelWidth)) {}
  [[nodiscard]] Index count() const { return panels * blocks; }
  [[nodiscard]] Index first_row(Index block) const {
    return (std::min)(round_up(rows * block / blocks, kRowStep), rows);
  }
};

/// Up to kJobRows rows by outputs [first, end).
template <class Scalar>
void multiply_block(const Product<Scalar>& product, Index first_row, Index rows, Index first, Index end) {
  const ProductJob<Scalar> job{&product, first_row, rows, first, end};
  const WeightView& weights = product.linear.weights;
  if (weights.layout != Layout::panels) return dispatch(InPlaceProductJob<Scalar>{job});
  dispatch(job, is_quantized(weights.format));
}

template <class Scalar>
void multiply_pieces(const Product<Scalar>& product, const ProductPieces<Scalar>& pieces, Index begin,
                     Index end) {
  while (begin < end) {
    const Index first_row = pieces.first_row(begin / pieces.panels);
    const Index rows = pieces.first_row(begin / pieces.panels + 1) - first_row;
    const Index first_panel = begin % pieces.panels;
    const Index panels = (std::min)(pieces.panels - first_panel, end - begin);
    const Index first = first_panel * kPanelWidth;
    multiply_block(product, first_row, rows, first,
                   (std::min)(first + panels * kPanelWidth, product.linear.weights.outputs));
    begin += panels;
  }
}

template <class Scalar>
void share_products(std::span<const Product<Scalar>> products, const Workspace& workspace) {
  Index count = 0;
  Index cycles = 0;
  for (const Product<Scalar>& product : products) {
    const WeightView& weights = product.linear.weights;
    count += ProductPieces(product).count();
    cycles += weights.inputs * weights.outputs * (product.x.rows + 4) / 32;  // reading costs about four rows
  }
  // Pieces are numbered through all the products; `begin` and `end` count from the current one's first.
  const auto body = [&](Index begin, Index end) {
    for (auto product = products.begin(); end > 0; ++product) {
      const ProductPieces pieces(*product);
      multiply_pieces(*product, pieces, (std::max)(begin, Index{0}), (std::min)(end, pieces.count()));
      begin -= pieces.count();
      end -= pieces.count();
    }
  };
  // Few rows race through the caller's matrix, so each thread takes one long stretch of each of its rows.
  const Product<Scalar>& first = products.front();
  const bool long_stretches =
      first.linear.weights.layout == Layout::outputs_contiguous && first.x.rows < kJobRows<Scalar> / 2;
  workspace.parallel(count, cycles / (std::max)(count, Index{1}), body,
                     long_stretches ? count / workspace.threads() : 1);
}

/// Runs independent products as one parallel loop. No output may overlap an input.
template <class Scalar>
void multiply(std::span<const Product<Scalar>> products, const Workspace& workspace) {
  const Product<Scalar>& first = products.front();
  const Index outputs = first.linear.weights.outputs;
  const bool one_job = products.size() == 1 && first.x.rows > 0 && first.x.rows <= kJobRows<Scalar> &&
                       (outputs <= kPanelWidth || workspace.threads() == 1);
  if (one_job) return multiply_block(first, 0, first.x.rows, 0, outputs);
  share_products(products, workspace);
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
    Scratch scratch(workspace);
    const Product<Scalar> product{.x = prepare(rows, is_quantized(affine.weights.format), scratch),
                                  .linear = affine,
                                  .out = into(result)};
    multiply<Scalar>({&product, 1}, workspace);
  };
  on_target<Scalar>(workspace, out, kernel, x);
}

}  // namespace gyre::detail
