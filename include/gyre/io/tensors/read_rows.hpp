#pragma once

#include <algorithm>
#include <bit>
#include <cstring>

#include "gyre/core/buffer.hpp"
#include "gyre/io/tensors/stored_tensor.hpp"

namespace gyre::detail {

static_assert(std::endian::native == std::endian::little, "checkpoints hold little-endian numbers");

/// Reads a whole matrix whose rows are not contiguous, line by line along the axis of the shorter stride.
inline void gather(const StoredTensor& matrix, std::byte* into) {
  const Index bytes = element_bytes(*matrix.format);
  constexpr Index kWindow = Index{1} << 13;  // numbers in one read, those stepped over included
  struct Axis {
    Index count, from_step, to_step;
  };
  Axis across{matrix.rows(), matrix.strides.front(), matrix.cols()};
  Axis along{matrix.cols(), matrix.strides.back(), 1};
  if (along.count == 1 || (across.count > 1 && across.from_step < along.from_step)) std::swap(across, along);
  const Index per_read = (std::min)(along.count, 1 + kWindow / (along.from_step + 1));
  const Index together = along.to_step == 1 ? 1 : 32;  // columns go in groups, to write whole cache lines
  const Index pitch = ((per_read - 1) * along.from_step + 1) * bytes + 64;  // padded against cache conflicts
  const Buffer windows(together * pitch);
  for (Index line = 0; line < across.count; line += together) {
    const Index lines = (std::min)(together, across.count - line);
    for (Index first = 0; first < along.count; first += per_read) {
      const Index count = (std::min)(per_read, along.count - first);
      for (Index window = 0; window < lines; ++window) {
        matrix.file->read(
            matrix.offset + ((line + window) * across.from_step + first * along.from_step) * bytes,
            ((count - 1) * along.from_step + 1) * bytes, windows.data() + window * pitch);
      }
      for (Index step = 0; step < count; ++step) {
        const std::byte* from = windows.data() + step * along.from_step * bytes;
        std::byte* to = into + (line * across.to_step + (first + step) * along.to_step) * bytes;
        visit_format(*matrix.format, [&](auto number) {
          for (Index window = 0; window < lines; ++window)
            std::memcpy(to + window * bytes, from + window * pitch, sizeof number);
        });
      }
    }
  }
}

/// Writes a matrix or a vector row-major, in `format`: its own, or f64.
inline void read_rows(const StoredTensor& tensor, Format format, void* into) {
  const Index count = tensor.rows() * tensor.cols();
  auto* bytes = static_cast<std::byte*>(into);
  within(tensor.file->name(), [&] {
    if (tensor.contiguous()) {
      tensor.file->read(tensor.offset, count * element_bytes(*tensor.format), into);
    } else {
      gather(tensor, bytes);
    }
    tensor.file->require_unchanged();
  });
  if (format == *tensor.format) return;
  visit_format(*tensor.format, [&]<class Stored>(Stored number) {
    for (std::size_t index = to_size(count); index-- > 0;) {  // backwards, to widen in place
      std::memcpy(static_cast<void*>(&number), bytes + index * sizeof number, sizeof number);
      const double wide = static_cast<Wide<Stored>>(number);
      std::memcpy(bytes + index * sizeof wide, &wide, sizeof wide);
    }
  });
}

/// Whether two matrices of one shape hold the same numbers.
inline bool same_values(const StoredTensor& left, const StoredTensor& right) {
  const bool same_format = left.format == right.format;
  if (same_format && left.file == right.file && left.offset == right.offset &&
      left.strides == right.strides) {
    return true;
  }
  const Format format = same_format ? *left.format : Format::f64;
  const Index row_bytes = left.cols() * element_bytes(format);
  const Index step = divide_up(Index{1} << 18, row_bytes);
  const Buffer left_rows(step * row_bytes);
  const Buffer right_rows(step * row_bytes);
  for (Index first = 0; first < left.rows(); first += step) {
    const Index count = (std::min)(step, left.rows() - first);
    read_rows(left.slice(first, count), format, left_rows.data());
    read_rows(right.slice(first, count), format, right_rows.data());
    if (std::memcmp(left_rows.data(), right_rows.data(), to_size(count * row_bytes)) != 0) return false;
  }
  return true;
}

}  // namespace gyre::detail
