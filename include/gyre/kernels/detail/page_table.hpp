#pragma once

#include <algorithm>
#include <bit>
#include <memory>
#include <utility>
#include <vector>

#include "gyre/core/buffer.hpp"
#include "gyre/core/pages.hpp"
#include "gyre/core/shared.hpp"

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
        pages_.push_back(room < kPage ? make_page(room) : next_of_arena(count - index));
      } else if (!owns(to_size(index)) || pages_[to_size(index)]->room < room) {
        const auto page = make_page(room);
        copy(*pages_[to_size(index)], *page, (std::max)(length - index * kPage, Index{0}));
        pages_[to_size(index)] = page;
      }
    }
  }

  /// Takes the other's first `length` positions: into pages of its own where it has them, else by sharing.
  void assign(const PageTable& other, Index length) {
    const auto count = to_size(divide_up(length, kPage));
    pages_.reserve(count);
    for (std::size_t index = 0; index < count; ++index) {
      const auto& theirs = other.pages_[index];
      const Index used = (std::min)(kPage, length - static_cast<Index>(index) * kPage);
      if (index == pages_.size()) {
        pages_.push_back(theirs);
      } else if (owns(index) && pages_[index]->room >= used) {
        copy(*theirs, *pages_[index], used);
      } else {
        pages_[index] = theirs;
        if (theirs->room < kPage) pages_.resize(1);  // only a lone page may be small
      }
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
    part.data = page.bytes.data() + head * part.bytes();
    return part;
  }

  [[nodiscard]] bool owns(std::size_t index) const { return is_sole_owner(pages_[index]); }

  [[nodiscard]] Index page_bytes(Index room) const {
    return round_up(heads_ * layout(room).bytes(), kCacheLine);
  }

  /// In memory of its own, which is freed as soon as the page is replaced.
  [[nodiscard]] std::shared_ptr<const Page> make_page(Index room) const {
    return std::make_shared<const Page>(Buffer(page_bytes(room)), room);
  }

  /// A whole page, the first of `count` that are about to be added. The arena's buffers double, so that a
  /// long cache gets huge pages. What is not yet used is not yet touched.
  std::shared_ptr<const Page> next_of_arena(Index count) {
    arena_.set_buffer_size((std::max)(count, added_++) * page_bytes(kPage));
    return std::make_shared<const Page>(arena_.allocate(page_bytes(kPage)), kPage);
  }

  void copy(const Page& from, const Page& to, Index count) const {
    for (Index head = 0; head < heads_; ++head) head_of(to, head).copy_from(head_of(from, head), count);
  }

  Index heads_;
  Index head_dim_;
  bool rounded_;
  Index added_ = 0;  // pages from the arena
  Arena arena_;
  std::vector<std::shared_ptr<const Page>> pages_;
};

}  // namespace gyre::detail
