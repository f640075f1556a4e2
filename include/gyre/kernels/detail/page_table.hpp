#pragma once

#include <algorithm>
#include <bit>
#include <memory>
#include <utility>
#include <vector>

#include "gyre/core/buffer.hpp"
#include "gyre/core/pages.hpp"

namespace gyre::detail {

/// The memory of one KV cache. Tables share pages, and one copies a shared page before it writes to it.
/// Tables that share may be on different threads.
template <class Scalar>
class PageTable {
 public:
  PageTable(Index heads, Index head_dim, bool rounded)
      : heads_(heads), head_dim_(head_dim), rounded_(rounded) {}

  /// Shares the pages that hold the other's first `length` positions.
  PageTable(const PageTable& other, Index length) : PageTable(other.heads_, other.head_dim_, other.rounded_) {
    pages_.assign(other.pages_.begin(), other.pages_.begin() + divide_up(length, kPage));
  }

  PageTable(PageTable&&) noexcept = default;
  PageTable& operator=(PageTable&&) noexcept = default;

  [[nodiscard]] Index heads() const { return heads_; }
  [[nodiscard]] Index head_dim() const { return head_dim_; }
  [[nodiscard]] bool rounded() const { return rounded_; }
  [[nodiscard]] Index bytes_per_position() const { return heads_ * layout(0).bytes_per_position(); }

  /// One head's part of the page that holds a position.
  [[nodiscard]] HeadPage<Scalar> at(Index position, Index head) const {
    return head_of(*pages_[to_size(position / kPage)], head);
  }

  /// How far the positions from `first` on can be written without allocating.
  [[nodiscard]] Index writable_until(Index first) const {
    Index end = first;
    for (auto index = to_size(first / kPage); index < pages_.size(); ++index) {
      if (pages_[index].use_count() > 1) break;
      end = static_cast<Index>(index) * kPage + pages_[index]->room;
    }
    return end;
  }

  /// Lets positions [length, end) be written, and keeps those before.
  void make_writable(Index length, Index end) {
    if (end <= length) return;
    const Index room =
        pages_.size() > 1 ? kPage
                          : std::clamp(static_cast<Index>(std::bit_ceil(to_size(end))), kSmallestPage, kPage);
    const Index count = divide_up(end, kPage);
    for (Index index = length / kPage; index < count; ++index) {
      if (index == std::ssize(pages_)) {
        pages_.push_back(allocate(room, count - index));
      } else if (!owns(to_size(index)) || pages_[to_size(index)]->room < room) {
        const auto page = allocate(room, 1);
        copy(*pages_[to_size(index)], *page, (std::max)(length - index * kPage, Index{0}));
        pages_[to_size(index)] = page;
      }
    }
  }

  /// Copies the other's first `length` positions over this table's.
  void copy_from(const PageTable& other, Index length) {
    make_writable(0, length);
    for (Index first = 0; first < length; first += kPage) {
      const auto index = to_size(first / kPage);
      copy(*other.pages_[index], *pages_[index], (std::min)(kPage, length - first));
    }
  }

 private:
  /// [heads], each as core/pages.hpp lays it out.
  struct Page {
    Buffer bytes;
    Index room;  // positions
  };

  [[nodiscard]] HeadPage<Scalar> layout(Index room) const { return {nullptr, head_dim_, room, rounded_}; }

  [[nodiscard]] HeadPage<Scalar> head_of(const Page& page, Index head) const {
    HeadPage<Scalar> part = layout(page.room);
    part.data = page.bytes.data() + head * page.room * part.bytes_per_position();
    return part;
  }

  [[nodiscard]] bool owns(std::size_t index) const {
    if (pages_[index].use_count() > 1) return false;
    // That count is read with no ordering. Dropping a reference puts this thread after those that dropped
    // theirs.
    std::shared_ptr(pages_[index]).reset();
    return true;
  }

  /// A page, the first of `count` that are about to be needed.
  std::shared_ptr<const Page> allocate(Index room, Index count) {
    const Index bytes = round_up(room * bytes_per_position(), kCacheLine);
    if (room < kPage) return std::make_shared<const Page>(Buffer(bytes), room);
    // Buffers double, so that a long cache gets huge pages. What is not yet used is not yet touched.
    arena_.set_buffer_size((std::max)(count, allocated_++) * bytes);
    return std::make_shared<const Page>(arena_.allocate(bytes), room);
  }

  void copy(const Page& from, const Page& to, Index count) const {
    for (Index head = 0; head < heads_; ++head) head_of(to, head).copy_from(head_of(from, head), count);
  }

  Index heads_;
  Index head_dim_;
  bool rounded_;
  Index allocated_ = 0;  // whole pages, by this table
  Arena arena_;
  std::vector<std::shared_ptr<const Page>> pages_;
};

}  // namespace gyre::detail
