#pragma once

#include <span>

#include "gyre/kernels/elementwise.hpp"
#include "gyre/kernels/linear.hpp"

// Looks ids up in a table [ids, width]. The result is [count, width].

namespace gyre {

namespace reference {

template <class Table>
Matrix<typename Table::Scalar> embed(std::span<const Token> ids, const Table& table) {
  Matrix<typename Table::Scalar> out(std::ssize(ids), table.cols());
  for (Index row = 0; row < out.rows(); ++row) out.row(row) = table.matrix().row(ids[to_size(row)]);
  return out;
}

/// The gradient of a table with this many rows.
template <class Dy>
Matrix<typename Dy::Scalar> embed_backward(std::span<const Token> ids, const Dy& dy, Index table_rows) {
  Matrix<typename Dy::Scalar> gradient = Matrix<typename Dy::Scalar>::Zero(table_rows, dy.cols());
  for (Index row = 0; row < dy.rows(); ++row) gradient.row(ids[to_size(row)]) += dy.matrix().row(row);
  return gradient;
}

}  // namespace reference

inline void require_in_vocabulary(std::span<const Token> ids, Index vocab_size) {
  for (const Token id : ids) require_in_range(id, 0, vocab_size - 1, "a token id");
}

template <Dense Table>
Matrix<typename Table::Scalar> embed(std::span<const Token> ids, const Table& table) {
  require_in_vocabulary(ids, table.rows());
  return reference::embed(ids, table);
}

/// The real-time form. The table is `Linear::from_out_in(table)`, in any format, so that one copy can serve
/// as a model's head too. Its bias is not added.
template <Real Scalar>
void embed(std::span<const Token> ids, const Linear<Scalar>& table,
           const std::type_identity_t<Target<Scalar>>& out, Workspace& workspace) {
  require(table.has_weights(), "the table has no weights");
  require_in_vocabulary(ids, table.outputs());
  require_shape(out, std::ssize(ids), table.inputs(), "out");
  if constexpr (Tuned<Scalar>) {
    if (auto* recorder = workspace.recorder<Scalar>()) [[unlikely]]
      return recorder->embed(ids, table, out);
    Scratch scratch(workspace);
    const View<Scalar> rows = out.accumulate ? scratch.matrix<Scalar>(out.rows(), out.cols()) : out.view;
    const detail::WeightView& weights = table.storage().view();
    workspace.for_each(rows.rows(), 4 * rows.cols(), [&](Index row) {
      detail::dispatch(detail::UnpackJob<Scalar>{weights, ids[to_size(row)], out.scale, rows.row_data(row)},
                       is_quantized(weights.format));
    });
    if (out.accumulate) assign(rows, add_to(out.view), workspace);
  } else {
    detail::deliver(reference::embed(ids, *table.storage()), out);
  }
}

/// Adds to `dtable` [ids, width]. On one thread, since rows with the same id are summed in order.
template <Tuned Scalar>
void embed_backward(std::span<const Token> ids, View<const Scalar> dy, View<Scalar> dtable) {
  require_in_vocabulary(ids, dtable.rows());
  require_shape(dy, std::ssize(ids), dtable.cols(), "dy");
  const Scalar weight = 1;
  for (Index row = 0; row < dy.rows(); ++row) {
    detail::dispatch(detail::MixJob<Scalar>{dy.data(), dy.outerStride(), dy.cols(), &row, &weight, 1,
                                            detail::into(add_to(dtable)), ids[to_size(row)]});
  }
}

}  // namespace gyre
