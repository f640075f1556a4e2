#pragma once

#include <bit>
#include <format>
#include <ostream>
#include <string>

#include "gyre/core/matrix.hpp"

namespace gyre {

/// Writes a float matrix in NumPy's .npy format, some rows at a time. The count of rows stands first in the
/// file and is known last, so the stream must be one that can seek.
class NpyWriter {
 public:
  NpyWriter(std::ostream& out, Index cols) : out_(&out), start_(out.tellp()), cols_(cols) {
    require(start_ != std::streampos(-1), "a .npy file cannot be written to a pipe");
    write_header();
  }

  void append(View<const float> rows) {
    static_assert(std::endian::native == std::endian::little);
    require_shape(rows, rows.rows(), cols_, "the matrix");
    for (Index row = 0; row < rows.rows(); ++row)
      out_->write(reinterpret_cast<const char*>(rows.row_data(row)), cols_ * Index{sizeof(float)});
    rows_ += rows.rows();
  }

  /// Until this is called, the file shows no rows.
  void finish() {
    out_->seekp(start_);
    write_header();
    out_->seekp(0, std::ios::end);
  }

 private:
  /// 128 bytes: the signature, version 1.0, the length of the rest, and a Python dictionary.
  void write_header() {
    const std::string keys =
        std::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", rows_, cols_);
    out_->write("\x93NUMPY\x01\x00\x76\x00", 10) << std::format("{:117}\n", keys);
  }

  std::ostream* out_;
  std::streampos start_;
  Index cols_;
  Index rows_ = 0;
};

}  // namespace gyre
