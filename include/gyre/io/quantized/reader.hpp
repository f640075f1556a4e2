#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "gyre/core/finite.hpp"
#include "gyre/io/quantized/quantized_file.hpp"

namespace gyre::detail {

/// Reads a quantized model's tensors, each against its checksum.
class QuantizedReader : public std::enable_shared_from_this<QuantizedReader> {
 public:
  /// `count` is told of all bytes that are read.
  QuantizedReader(std::shared_ptr<const QuantizedFile> file, std::function<void(Index bytes)> count)
      : file_(std::move(file)), count_(std::move(count)) {}

  TensorReader open(const std::string& name, const std::vector<Index>& shape) {
    require(file_->shape_of(name) == shape, "the checkpoint's {} has shape {}, not {}", name,
            file_->shape_of(name), shape);
    const StoredTensor& tensor = file_->at(name);
    const auto read = [self = shared_from_this(), cursor = Cursor{&tensor}](Index first_row, Index rows,
                                                                            void* into) mutable {
      const Index row_bytes = QuantizedFile::bytes_of(*cursor.tensor) / cursor.tensor->rows();
      require(first_row * row_bytes == cursor.done, "the rows of {} must be read in order",
              cursor.tensor->origin());
      require_in_range(rows, 0, cursor.tensor->rows() - first_row, "the number of rows");
      self->read_next(cursor, rows * row_bytes, into);
    };
    TensorReader reader{file_->format_of(name), read, tensor.origin()};
    if (is_quantized(reader.format)) {
      reader.pack = [self = shared_from_this(), name](const Packing& /*asked*/, Arena& arena) {
        return self->read_matrix(name, arena);
      };
    }
    return reader;
  }

 private:
  /// How far a tensor has been read.
  struct Cursor {
    const StoredTensor* tensor;
    Index done = 0;  // bytes
    Checksum checksum = {};
    bool finite = true;
  };

  void read_next(Cursor& cursor, Index bytes, void* into) {
    const StoredTensor& tensor = *cursor.tensor;
    within(tensor.file->name(), [&] {
      tensor.file->read(tensor.offset + cursor.done, bytes, into);
      cursor.checksum.add({static_cast<const std::byte*>(into), to_size(bytes)});
      if (tensor.format)
        cursor.finite &= all_finite(*tensor.format, into, bytes / element_bytes(*tensor.format));
      cursor.done += bytes;
      if (cursor.done < QuantizedFile::bytes_of(tensor)) return;
      require(cursor.checksum.text() == file_->manifest().checksums.at(tensor.name),
              "it is damaged: the tensor {} does not match its checksum{}", in_quotes(tensor.name),
              kFetchAgain);
      require(cursor.finite, "the tensor {} holds a NaN or an infinite number", in_quotes(tensor.name));
    });
    count_(bytes);
  }

  /// Empty if the file has no such tensor.
  template <class Number>
  std::vector<Number> read_vector(const std::string& name) {
    Cursor cursor{file_->find(name)};
    if (cursor.tensor == nullptr) return {};
    std::vector<Number> numbers(to_size(cursor.tensor->rows()));
    read_next(cursor, std::ssize(numbers) * Index{sizeof(Number)}, numbers.data());
    return numbers;
  }

  Packed read_matrix(const std::string& name, Arena& arena) {
    const Parameter matrix{name, file_->shape_of(name)};
    const auto& [weights, owner] = file_->manifest().matrices.at(name);
    Packed packed(quantized_format(weights), Arithmetic::exact, matrix.cols(), matrix.rows(), arena);
    const WeightView& panels = packed.view();
    // The last panel's padding is in no file.
    std::fill(const_cast<std::byte*>(panels.panel_at(0, matrix.rows() / kPanelWidth * kPanelWidth)),
              const_cast<std::byte*>(panels.data) + packed.bytes(), std::byte{0});
    for (const Plane& plane : planes_of(panels.format, panels.inputs)) {
      Cursor cursor{&file_->at(name + plane.suffix)};
      for (Index first = 0; first < panels.outputs; first += rows_at_once(plane)) {
        Scratch scratch(workspace_);
        const Index count = (std::min)(rows_at_once(plane), panels.outputs - first);
        const std::span rows = scratch.array<std::byte>(count * plane.row_bytes());
        read_next(cursor, std::ssize(rows), rows.data());
        copy_plane(plane, panels, first, count, rows.data(), Direction::into_panels);
      }
    }
    if (owner.empty()) return packed;
    const Shared<InputConditioning> inputs = conditioning_under(owner);
    return packed.with({inputs, read_vector<float>(name + kOffsets),
                        inputs->common_row.empty() ? std::vector<Eigen::bfloat16>()
                                                   : read_vector<Eigen::bfloat16>(name + kShares)});
  }

  Shared<InputConditioning> conditioning_under(const std::string& owner) {
    Shared<InputConditioning>& known = conditionings_[owner];
    if (known) return known;
    return known = Shared(InputConditioning{read_vector<Eigen::bfloat16>(owner + kInputScales),
                                            read_vector<Eigen::bfloat16>(owner + kInputMeans),
                                            read_vector<float>(owner + kCommonRow)});
  }

  std::shared_ptr<const QuantizedFile> file_;
  std::function<void(Index)> count_;
  std::map<std::string, Shared<InputConditioning>> conditionings_;
  Workspace workspace_;
};

}  // namespace gyre::detail
