#pragma once

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "gyre/kernels/operands.hpp"
#include "gyre/simd/lossy_loops.hpp"

namespace gyre {

struct CacheOptions {
  FormatOption<CacheFormat> format = {};
  Index capacity = 0;  // positions to reserve
};

/// The keys and values of one sequence in one layer. It grows a page of 256 positions at a time, and never
/// moves what it holds. Not for two threads at once.
template <class Scalar>
class KvCache {
 public:
  KvCache(Index kv_heads, Index head_dim, const CacheOptions& options = {})
      : kv_heads_(kv_heads), head_dim_(head_dim), format_(options.format) {
    require_in_range(kv_heads, 1, kMaxWidth, "kv_heads");
    require_in_range(head_dim, 1, kMaxWidth / kv_heads, "head_dim");
    require(format_ != CacheFormat::f16 || std::is_same_v<Scalar, float>,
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
    arena_ = std::move(other.arena_);
    pages_ = std::exchange(other.pages_, {});
    return *this;
  }
  ~KvCache() = default;

  [[nodiscard]] Index kv_heads() const { return kv_heads_; }
  [[nodiscard]] Index head_dim() const { return head_dim_; }
  [[nodiscard]] CacheFormat format() const { return format_; }
  [[nodiscard]] Index length() const { return length_; }
  [[nodiscard]] Index capacity() const { return std::ssize(pages_) * detail::kPage; }
  [[nodiscard]] Index bytes_per_position() const { return kv_heads_ * head_at(nullptr).bytes_per_position(); }

  void reserve(Index positions) {
    require_in_range(positions, 0, kMaxPositions, "the cache's length");
    const Index page_bytes = detail::kPage * bytes_per_position();
    while (capacity() < positions) {
      // Buffers double, so that a long cache gets huge pages. What is not yet used is not yet touched.
      const Index pages = (std::max)(std::ssize(pages_), divide_up(positions - capacity(), detail::kPage));
      arena_.set_buffer_size(pages * page_bytes);
      pages_.push_back(arena_.allocate(page_bytes));
    }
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
    const Index end = length_ + keys.rows();
    make_room(end);
    // Threads take whole stretches of positions, since neighbours share cache lines and even words.
    constexpr Index kStretch = 16;
    const Index skipped = length_ / kStretch;
    const Index stretches = keys.rows() > 0 ? divide_up(end, kStretch) - skipped : 0;
    workspace.for_each(stretches, (std::min)(keys.rows(), kStretch) * keys.cols(), [&](Index stretch) {
      const Index first = (std::max)((skipped + stretch) * kStretch, length_);
      const Index count = (std::min)((skipped + stretch + 1) * kStretch, end) - first;
      for (Index head = 0; head < kv_heads_; ++head) {
        detail::dispatch(detail::RememberJob<Scalar>{page(first, head), first % detail::kPage, count,
                                                     key_rows.row_data(first - length_) + head * head_dim_,
                                                     key_rows.outerStride(),
                                                     value_rows.row_data(first - length_) + head * head_dim_,
                                                     value_rows.outerStride()},
                         rounded_loops());
      }
    });
    length_ = end;
  }

  /// Copies [length, kv_heads * head_dim] into `out`.
  template <class Out>
  void read_keys(Out&& out) const {
    read(out, &detail::HeadPage<Scalar>::key);
  }
  template <class Out>
  void read_values(Out&& out) const {
    read(out, &detail::HeadPage<Scalar>::value);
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

  /// One head's part of the page that holds a position.
  [[nodiscard]] detail::HeadPage<Scalar> page(Index position, Index head) const {
    const Index head_bytes = detail::kPage * head_at(nullptr).bytes_per_position();
    return head_at(pages_[to_size(position / detail::kPage)].data() + head * head_bytes);
  }

  /// For gyre's own kernels. Null unless the format is f16.
  [[nodiscard]] const detail::LossyLoops<CacheFormat>* rounded_loops() const { return format_.lossy_loops(); }

 private:
  [[nodiscard]] detail::HeadPage<Scalar> head_at(std::byte* data) const {
    return {data, head_dim_, format_ == CacheFormat::f16};
  }

  /// Attention multiplies a little past the last key, and stray denormals there would be slow. So a panel of
  /// float keys that is begun but not filled starts as zeros.
  void make_room(Index end) {
    if (end > capacity()) reserve(end);
    const Index last_panel = end - end % detail::kPanelWidth;
    if (format_ != CacheFormat::full || last_panel < length_ || last_panel == end) return;
    for (Index head = 0; head < kv_heads_; ++head) {
      std::fill_n(page(last_panel, head).template keys<Scalar>(last_panel % detail::kPage),
                  head_dim_ * detail::kPanelWidth, Scalar{0});
    }
  }

  template <class Out, class Member>
  void read(Out& out, Member number) const {
    detail::require_shape(out, length_, kv_heads_ * head_dim_, "out");
    for (Index position = 0; position < length_; ++position) {
      for (Index head = 0; head < kv_heads_; ++head) {
        const detail::HeadPage<Scalar> held = page(position, head);
        for (Index feature = 0; feature < head_dim_; ++feature) {
          out(position, head * head_dim_ + feature) =
              static_cast<typename Out::Scalar>((held.*number)(position % detail::kPage, feature));
        }
      }
    }
  }

  void copy_positions(const KvCache& other) {
    reserve(other.length_);
    for (std::size_t i = 0; i < to_size(divide_up(other.length_, detail::kPage)); ++i) {
      std::memcpy(pages_[i].data(), other.pages_[i].data(), to_size(detail::kPage * bytes_per_position()));
    }
    length_ = other.length_;
  }

  Index kv_heads_ = 0;
  Index head_dim_ = 0;
  FormatOption<CacheFormat> format_;
  Index length_ = 0;
  detail::Arena arena_;
  std::vector<detail::Buffer> pages_;  // each [kv_heads] as core/pages.hpp lays them out
};

}  // namespace gyre
