#pragma once

#include <algorithm>

#include "gyre/kernels/detail/packed.hpp"
#include "gyre/kernels/detail/product.hpp"

// Products of many rows with a matrix that was not packed beforehand, because it changes: weights in
// training, or the inputs that their gradient comes from. It is packed a block at a time, so the scratch
// memory is bounded, and a block is still in the cache when the rows meet it.

namespace gyre::detail {

/// The length of the fewest equal blocks, of at most `most` and in whole panels, that cover `size`.
constexpr Index block_length(Index size, Index most) {
  return round_up(divide_up(size, divide_up(size, most)), kPanelWidth);
}

/// As `rows_of`, on all threads.
template <class Scalar, Dense X>
View<const Scalar> rows_in_parallel(const X& x, Scratch& scratch) {
  if constexpr (RowsOf<X, Scalar>) {
    return x;
  } else {
    constexpr Index kBand = 64;
    View<Scalar> rows = scratch.matrix<Scalar>(x.rows(), x.cols());
    scratch.workspace().for_each(divide_up(x.rows(), kBand), kBand * x.cols() / 2, [&](Index band) {
      const Index count = (std::min)(kBand, x.rows() - band * kBand);
      copy(x.middleRows(band * kBand, count), rows.slice(band * kBand, count));
    });
    return rows;
  }
}

/// x W + bias, where x is rows or their transpose, W lies where its owner has it, and `out` overlaps neither.
template <class Scalar, Dense X>
void matmul(const X& x, const Affine<Scalar>& affine, const Target<Scalar>& out, Workspace& workspace) {
  const WeightView& weights = affine.weights;
  if (x.size() == 0) return;
  const Format format = weights.arithmetic == Arithmetic::bf16 ? Format::bf16 : kFormatOf<Scalar>;
  const Index depth = block_length(weights.inputs, 640);
  const Index width = block_length(weights.outputs, 1024);
  const Index height = ContiguousRows<X> ? x.rows() : block_length(x.rows(), 768);
  for (Index k = 0; k < weights.inputs; k += depth) {
    for (Index first = 0; first < weights.outputs; first += width) {
      Scratch scratch(workspace);
      const WeightView block = weights.block(k, depth, first, width);
      const Affine<Scalar> packed{pack_into<Scalar>(scratch, block, format),
                                  k == 0 && affine.bias != nullptr ? affine.bias + first : nullptr};
      for (Index row = 0; row < x.rows(); row += height) {
        Scratch band(workspace);
        const Index rows = (std::min)(height, x.rows() - row);
        Product<Scalar> product{
            .x = inputs_from(rows_in_parallel<Scalar>(x.block(row, k, rows, block.inputs), band), rows),
            .linear = packed,
            .out = {out.view.row_data(row) + first, out.view.outerStride(), out.accumulate || k > 0,
                    out.scale}};
        multiply<Scalar>({&product, 1}, workspace);
      }
    }
  }
}

}  // namespace gyre::detail
