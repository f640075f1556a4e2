#pragma once

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "gyre/kernels/operands.hpp"

namespace gyre {

struct CacheOptions {
  CacheFormat format = CacheFormat::full;
  Index capacity = 0;  // positions to reserve
};

/// The keys and values of one sequence in one layer. It grows a page of 256 positions at a time, and never
/// moves what it holds. Not for two threads at once.
template <class Scalar>
class KvCache {
 public:
  KvCache(Index kv_heads, Index head_dim, const CacheOptions& options = {})
      : kv_heads_(kv_heads),
        head_dim_(head_dim),
        format_(options.format == CacheFormat::f16 ? Format::f16 : kFormatOf<Scalar>) {
    require_in_range(kv_heads, 1, kMaxWidth, "kv_heads");
    require_in_range(head_dim, 1, kMaxWidth / kv_heads, "head_dim");
    require(format_ != Format::f16 || std::is_same_v<Scalar, float>,
            "an f16 cache runs in float, not in double");
    reserve(options.capacity);
  }

  KvCache(const KvCache& other)
      : kv_heads_(other.kv_heads_), head_dim_(other.head_dim_), format_(other.format_) {
    reserve(other.capacity());
    copy_positions(other);
  }

  /// Allocates nothing if this cache has the other's shape and format, and room for its positions.
  KvCache& operator=(const KvCache& other) {
    if (kv_heads_ != other.kv_heads_ || head_dim_ != other.head_dim_ || format_ != other.format_) {
      *this = KvCache(other);
    } else if (this != &other) {
      copy_positions(other);
    }
    return *this;
  }

  KvCache(KvCache&& other) noexcept { *this = std::move(other); }
  KvCache& operator=(KvCache&& other) noexcept {
    kv_heads_ = other.kv_heads_;
    head_dim_ = other.head_dim_;
    format_ = other.format_;
    length_ = std::exchange(other.length_, 0);
    pages_ = std::exchange(other.pages_, {});
    return *this;
  }
  ~KvCache() = default;

  [[nodiscard]] Index kv_heads() const { return kv_heads_; }
  [[nodiscard]] Index head_dim() const { return head_dim_; }
  [[nodiscard]] Format format() const { return format_; }
  [[nodiscard]] Index length() const { return length_; }
  [[nodiscard]] Index capacity() const { return std::ssize(pages_) * detail::kPage; }
  [[nodiscard]] Index bytes_per_position() const {
    return kv_heads_ * (head_dim_ + value_stride()) * element_bytes(format_);
  }

  void reserve(Index positions) {
    require_in_range(positions, 0, kMaxPositions, "the cache's length");
    while (capacity() < positions) pages_.emplace_back(detail::kPage * bytes_per_position());
  }

  /// Keeps the first `positions`, and all the capacity.
  void truncate(Index positions) {
    require_in_range(positions, 0, length_, "the length to truncate to");
    length_ = positions;
  }
  void clear() { length_ = 0; }

  /// Adds keys and values [rows, kv_heads * head_dim], or nothing if it throws.
  template <Dense Keys, Dense Values>
  void append(const Keys& keys, const Values& values, Workspace& workspace) {
    detail::require_shape(keys, keys.rows(), kv_heads_ * head_dim_, "k");
    detail::require_shape(values, keys.rows(), keys.cols(), "v");
    detail::Scratch scratch(workspace);
    const View<const Scalar> key_rows = detail::rows_of<Scalar>(keys, scratch);
    const View<const Scalar> value_rows = detail::rows_of<Scalar>(values, scratch);
    const Index first = length_;
    make_room(keys.rows());
    workspace.for_each(keys.rows(), 2 * keys.cols(), [&](Index row) {
      write(first + row, key_rows.row_data(row), value_rows.row_data(row));
    });
    length_ += keys.rows();
  }

  /// Copies [length, kv_heads * head_dim] into `out`.
  template <class Out>
  void read_keys(Out&& out) const {
    read(out, [&](Index position, Index head, Index feature) { return key_at(position, head, feature); });
  }
  template <class Out>
  void read_values(Out&& out) const {
    read(out, [&](Index position, Index head, Index feature) { return value_at(position, head, feature); });
  }

  [[nodiscard]] Matrix<Scalar> keys() const {
    Matrix<Scalar> out(length_, kv_heads_ * head_dim_);
    read_keys(out);
    return out;
  }
  [[nodiscard]] Matrix<Scalar> values() const {
    Matrix<Scalar> out(length_, kv_heads_ * head_dim_);
    read_values(out);
    return out;
  }

  /// Where a number lies, in the layout that simd/jobs.hpp describes.
  [[nodiscard]] std::byte* key_at(Index position, Index head, Index feature) const {
    const Index column = position % detail::kPanelWidth;
    const Index panel_start = (position % detail::kPage - column) * head_dim_;
    return element(position, head, panel_start + feature * detail::kPanelWidth + column);
  }
  [[nodiscard]] std::byte* value_at(Index position, Index head, Index feature) const {
    return element(position, head,
                   detail::kPage * head_dim_ + position % detail::kPage * value_stride() + feature);
  }

 private:
  [[nodiscard]] Index value_stride() const { return round_up(head_dim_, detail::kWidthStep); }

  [[nodiscard]] std::byte* element(Index position, Index head, Index offset) const {
    const Index head_start = head * detail::kPage * (head_dim_ + value_stride());
    return pages_[to_size(position / detail::kPage)].data() + (head_start + offset) * element_bytes(format_);
  }

  /// Attention reads a little past the last key, so a panel that is begun but not filled starts as zeros.
  void make_room(Index rows) {
    const Index end = length_ + rows;
    reserve(end);
    const Index last_panel = end - end % detail::kPanelWidth;
    for (Index head = 0; last_panel >= length_ && last_panel < end && head < kv_heads_; ++head) {
      std::memset(key_at(last_panel, head, 0), 0,
                  to_size(head_dim_ * detail::kPanelWidth * element_bytes(format_)));
    }
  }

  void write(Index position, const Scalar* keys, const Scalar* values) {
    constexpr Scalar kLargestHalf = 65504;
    Scalar largest = 0;
    for (Index head = 0; head < kv_heads_; ++head) {
      detail::dispatch(detail::RememberJob<Scalar>{keys + head * head_dim_, values + head * head_dim_,
                                                   head_dim_, format_, key_at(position, head, 0),
                                                   value_at(position, head, 0), &largest});
    }
    require(format_ != Format::f16 || largest <= kLargestHalf, "a key or value of size ", largest,
            " at position ", position, " overflows the f16 cache; use the full-precision cache");
  }

  template <class Out, class Locate>
  void read(Out& out, const Locate& locate) const {
    detail::require_shape(out, length_, kv_heads_ * head_dim_, "out");
    for (Index position = 0; position < length_; ++position) {
      for (Index column = 0; column < out.cols(); ++column) {
        const std::byte* number = locate(position, column / head_dim_, column % head_dim_);
        out(position, column) = static_cast<typename Out::Scalar>(
            format_ == Format::f16 ? static_cast<Scalar>(*reinterpret_cast<const Eigen::half*>(number))
                                   : *reinterpret_cast<const Scalar*>(number));
      }
    }
  }

  void copy_positions(const KvCache& other) {
    reserve(other.length_);
    for (std::size_t page = 0; page < to_size(divide_up(other.length_, detail::kPage)); ++page) {
      std::memcpy(pages_[page].data(), other.pages_[page].data(), to_size(pages_[page].size()));
    }
    length_ = other.length_;
  }

  Index kv_heads_ = 0;
  Index head_dim_ = 0;
  Format format_ = kFormatOf<Scalar>;
  Index length_ = 0;
  std::vector<detail::Buffer> pages_;  // each: for every head, its keys and then its values
};

}  // namespace gyre
