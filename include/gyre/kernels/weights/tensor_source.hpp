#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gyre/core/format.hpp"
#include "gyre/core/types.hpp"
#include "gyre/kernels/detail/packed.hpp"

namespace gyre {
namespace detail {

/// How a matrix is to be packed.
struct Packing {
  Weights weights = Weights::stored;
  Arithmetic arithmetic = Arithmetic::exact;
  Shared<InputConditioning> conditioning = {};  // if anything is known of its inputs
  bool has_common_row = false;                  // needs a conditioning
  Shared<Matrix<float>> feedback = {};          // as a Rounder takes it
};

}  // namespace detail

/// One tensor, handed over some rows at a time, so that no second copy of it is ever held whole.
struct TensorReader {
  Format format = Format::f32;  // f64, f32, bf16 or f16
  /// Writes `rows` row-major rows from `first_row` on; a vector has one number a row.
  /// Rows are asked for once each, in order, on the thread that builds the model.
  std::function<void(Index first_row, Index rows, void* into)> read;
  std::string origin = {};  // what error messages call the tensor, if not by its name in the model
  /// For training: the whole tensor, row-major, which outlives the model. A Linear then reads it there,
  /// unpacked.
  const void* lent = nullptr;
  /// For gyre's own use: gives a Linear's matrix ready packed, in place of `read`.
  std::function<detail::Packed(const detail::Packing& asked, detail::Arena& arena)> pack = {};
};

/// Supplies a model's parameters by the names and shapes that `parameters(config)` lists.
/// Throws Error for one that it lacks or that has another shape.
using TensorSource = std::function<TensorReader(const std::string& name, const std::vector<Index>& shape)>;

}  // namespace gyre
