#pragma once

#include <algorithm>
#include <utility>

#include "gyre/kernels/detail/operands.hpp"
#include "gyre/kernels/detail/page_table.hpp"
#include "gyre/kernels/run.hpp"

namespace gyre {

/// The keys and values of one sequence in one layer. Its room doubles up to a page of 256 positions, and then
/// grows by pages. A copy shares the pages until one side writes to them. One cache is not for two threads at
/// once, but its copies are independent.
template <Real Scalar>
class KvCache {
 public:
  KvCache(Index kv_heads, Index head_dim, const CacheOptions& options = {})
      : pages_(kv_heads, head_dim, options.format == CacheFormat::f16), reserved_(options.capacity) {
    require_in_range(kv_heads, 1, kMaxWidth, "kv_heads");
    require_in_range(head_dim, 1, kMaxWidth / kv_heads, "head_dim");
    require(options.format != CacheFormat::f16 || std::is_same_v<Scalar, float>,
            "an f16 cache runs in float, not in double or any other scalar");
    reserve(reserved_);
  }

  KvCache(const KvCache& other)
      : pages_(other.pages_, other.length_), length_(other.length_), reserved_(other.reserved_) {
    reserve(reserved_);
  }

  /// A cache of the other's shape and format keeps its memory, and allocates nothing if that is enough.
  KvCache& operator=(const KvCache& other) {
    if (this == &other) return *this;
    if (kv_heads() != other.kv_heads() || head_dim() != other.head_dim() || format() != other.format())
      return *this = KvCache(other);
    pages_.assign(other.pages_, other.length_);
    length_ = other.length_;
    reserve(reserved_);
    return *this;
  }

  /// Leaves the other empty.
  KvCache(KvCache&& other) noexcept
      : pages_(std::move(other.pages_)),
        length_(std::exchange(other.length_, 0)),
        reserved_(other.reserved_) {}
  KvCache& operator=(KvCache&& other) noexcept {
    if (this == &other) return *this;
    pages_ = std::move(other.pages_);
    length_ = std::exchange(other.length_, 0);
    reserved_ = other.reserved_;
    return *this;
  }
  ~KvCache() = default;

  [[nodiscard]] Index kv_heads() const { return pages_.heads(); }
  [[nodiscard]] Index head_dim() const { return pages_.head_dim(); }
  [[nodiscard]] CacheFormat format() const { return pages_.rounded() ? CacheFormat::f16 : CacheFormat::full; }
  [[nodiscard]] Index length() const { return length_; }
  [[nodiscard]] Index bytes_per_position() const { return pages_.bytes_per_position(); }

  /// The length that it can reach without allocating. A page that is shared offers no room.
  [[nodiscard]] Index capacity() const { return pages_.writable_until(length_); }

  void reserve(Index positions) {
    require_in_range(positions, 0, kMaxPositions, "the cache's length");
    pages_.make_writable(length_, positions);
  }

  /// Keeps the first `positions`, and all the memory.
  void truncate(Index positions) {
    require_in_range(positions, 0, length_, "the length to truncate to");
    length_ = positions;
  }
  void clear() { length_ = 0; }

  void require_heads(Index count, Index width) const {
    require(kv_heads() == count && head_dim() == width, "the cache has {} heads of {}, not {} of {}",
            kv_heads(), head_dim(), count, width);
  }

  /// Adds keys and values [rows, kv_heads * head_dim], or nothing if it throws.
  template <Dense Keys, Dense Values>
  void append(const Keys& keys, const Values& values, Workspace& workspace) {
    require_shape(keys, keys.rows(), kv_heads() * head_dim(), "k");
    require_shape(values, keys.rows(), keys.cols(), "v");
    if (keys.rows() == 0) return;
    Scratch scratch(workspace);
    const View<const Scalar> key_rows = detail::rows_of<Scalar>(keys, scratch);
    const View<const Scalar> value_rows = detail::rows_of<Scalar>(values, scratch);
    const Index end = length_ + keys.rows();
    reserve(end);
    if (const Index last_panel = end - end % detail::kPanelWidth; last_panel >= length_ && last_panel < end) {
      for (Index head = 0; head < kv_heads(); ++head)
        page(last_panel, head).clear_panel(last_panel % detail::kPage);
    }
    if (pages_.rounded()) point_new_pages(key_rows);
    // Threads take whole stretches of positions, since neighbours share cache lines and even words.
    constexpr Index kStretch = 16;
    const Index skipped = length_ / kStretch;
    workspace.for_each(divide_up(end, kStretch) - skipped, (std::min)(keys.rows(), kStretch) * keys.cols(),
                       [&](Index stretch) {
                         const Index first = (std::max)((skipped + stretch) * kStretch, length_);
                         const Index count = (std::min)((skipped + stretch + 1) * kStretch, end) - first;
                         store(first, key_rows.slice(first - length_, count),
                               value_rows.slice(first - length_, count));
                       });
    length_ = end;
  }

  /// Copies [length, kv_heads * head_dim] into `out`.
  template <Writable Out>
  void read_keys(Out&& out) const {
    read(out, &detail::HeadPage<Scalar>::key);
  }
  template <Writable Out>
  void read_values(Out&& out) const {
    read(out, &detail::HeadPage<Scalar>::value);
  }

  [[nodiscard]] Matrix<Scalar> keys() const {
    Matrix<Scalar> out(length_, kv_heads() * head_dim());
    read_keys(out);
    return out;
  }
  [[nodiscard]] Matrix<Scalar> values() const {
    Matrix<Scalar> out(length_, kv_heads() * head_dim());
    read_values(out);
    return out;
  }

  /// For gyre's own kernels: one head's part of the page that holds a position.
  [[nodiscard]] detail::HeadPage<Scalar> page(Index position, Index head) const {
    return pages_.at(position, head);
  }

 private:
  /// Gives each page that these keys begin its direction.
  void point_new_pages(const View<const Scalar>& keys) const {
    for (Index at = round_up(length_, detail::kPage); at < length_ + keys.rows(); at += detail::kPage) {
      for (Index head = 0; head < kv_heads(); ++head)
        page(at, head).point_at(keys.row_data(at - length_) + head * head_dim());
    }
  }

  /// Writes positions from `first` on, which stay within one panel.
  void store(Index first, const View<const Scalar>& keys, const View<const Scalar>& values) const {
    const Index at = first % detail::kPage;
    for (Index head = 0; head < kv_heads(); ++head) {
      const detail::HeadPage<Scalar> to = page(first, head);
      const View<const Scalar> k = keys.columns(head * head_dim(), head_dim());
      const View<const Scalar> v = values.columns(head * head_dim(), head_dim());
      if constexpr (Tuned<Scalar>) {
        detail::dispatch(
            detail::AppendJob<Scalar>{to, at, k.rows(), k.data(), k.outerStride(), v.data(), v.outerStride()},
            to.rounded);
      } else {
        View<Scalar>(to.template keys<Scalar>(at), k.cols(), k.rows(), to.panel()) = k.transpose();
        View<Scalar>(to.template values<Scalar>(at), v.rows(), v.cols(), to.padded()) = v;
      }
    }
  }

  template <class Out, class Member>
  void read(Out& out, Member number) const {
    require_shape(out, length_, kv_heads() * head_dim(), "out");
    for (Index position = 0; position < length_; ++position) {
      for (Index head = 0; head < kv_heads(); ++head) {
        const detail::HeadPage<Scalar> held = page(position, head);
        for (Index feature = 0; feature < head_dim(); ++feature) {
          out(position, head * head_dim() + feature) =
              static_cast<typename Out::Scalar>((held.*number)(position % detail::kPage, feature));
        }
      }
    }
  }

  detail::PageTable<Scalar> pages_;
  Index length_ = 0;
  Index reserved_;  // positions, by the options
};

}  // namespace gyre
