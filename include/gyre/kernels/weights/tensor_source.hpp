#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gyre/core/format.hpp"
#include "gyre/core/types.hpp"

namespace gyre {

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
};

/// Supplies a model's parameters by the names and shapes that `parameters(config)` lists.
/// Throws Error for one that it lacks or that has another shape.
using TensorSource = std::function<TensorReader(const std::string& name, const std::vector<Index>& shape)>;

}  // namespace gyre
