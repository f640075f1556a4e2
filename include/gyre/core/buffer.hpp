#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>
#include <utility>

#include "gyre/core/types.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace gyre::detail {

inline constexpr Index kCacheLine = 64;

/// Uninitialised bytes that start on a cache line. Copies and pieces share them. A move is a copy, so that
/// whatever holds weights stays whole when it is moved from.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = default;
  Buffer& operator=(const Buffer&) = default;

  explicit Buffer(Index size) : size_(size) {
    const std::align_val_t alignment{to_size(size >= kHugePage ? kHugePage : kCacheLine)};
    bytes_ = {static_cast<std::byte*>(::operator new(to_size(size), alignment)),
              [alignment](std::byte* bytes) { ::operator delete(bytes, alignment); }};
#ifdef __linux__
    // Streaming through huge pages misses the TLB less, and touching them first is several times cheaper.
    if (size >= kHugePage) madvise(data(), to_size(size), MADV_HUGEPAGE);
#endif
  }

  [[nodiscard]] std::byte* data() const { return bytes_.get(); }
  [[nodiscard]] Index size() const { return size_; }

  [[nodiscard]] Buffer piece(Index offset, Index size) const {
    Buffer part;
    part.bytes_ = {bytes_, data() + offset};
    part.size_ = size;
    return part;
  }

 private:
  static constexpr Index kHugePage = Index{2} << 20;

  std::shared_ptr<std::byte> bytes_;
  Index size_ = 0;
};

/// Lays pieces, such as weights, end to end in large buffers, so that a step reads one long stream.
class Arena {
 public:
  explicit Arena(Index buffer_size = 0) : buffer_size_(buffer_size) {}

  Arena(Arena&& other) noexcept { *this = std::move(other); }
  Arena& operator=(Arena&& other) noexcept {  // two arenas must not hand out the same bytes
    buffer_size_ = other.buffer_size_;
    buffer_ = std::exchange(other.buffer_, {});
    used_ = other.used_;
    return *this;
  }

  void set_buffer_size(Index size) { buffer_size_ = size; }

  Buffer allocate(Index size) {
    if (used_ + size > buffer_.size()) {
      buffer_ = Buffer((std::max)(size, buffer_size_));
      used_ = 0;
    }
    return buffer_.piece(std::exchange(used_, used_ + round_up(size, kCacheLine)), size);
  }

 private:
  Index buffer_size_ = 0;
  Buffer buffer_;
  Index used_ = 0;
};

}  // namespace gyre::detail
