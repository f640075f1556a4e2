#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>

#include "gyre/core/types.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace gyre::detail {

inline constexpr Index kCacheLine = 64;

/// Uninitialised bytes that start on a cache line.
class Buffer {
 public:
  explicit Buffer(Index size) : bytes_(nullptr, Release{alignment_for(size)}), size_(size) {
    bytes_.reset(static_cast<std::byte*>(::operator new(to_size(size), alignment_for(size))));
#ifdef __linux__
    // Streaming through huge pages misses the TLB less, and touching them first is several times cheaper.
    if (size >= kHugePage) madvise(data(), to_size(size), MADV_HUGEPAGE);
#endif
  }

  [[nodiscard]] std::byte* data() const { return bytes_.get(); }
  [[nodiscard]] Index size() const { return size_; }

 private:
  static constexpr Index kHugePage = Index{2} << 20;

  static std::align_val_t alignment_for(Index size) {
    return std::align_val_t{to_size(size >= kHugePage ? kHugePage : kCacheLine)};
  }

  struct Release {
    std::align_val_t alignment;
    void operator()(std::byte* bytes) const { ::operator delete(bytes, alignment); }
  };

  std::unique_ptr<std::byte, Release> bytes_;
  Index size_;
};

/// Lays pieces, such as weights, end to end in large buffers, so that a step reads one long stream.
/// Each piece keeps its buffer alive.
class Arena {
 public:
  explicit Arena(Index buffer_size = 0) : buffer_size_(buffer_size) {}

  void set_buffer_size(Index size) { buffer_size_ = size; }

  std::shared_ptr<std::byte> allocate(Index size) {
    if (!buffer_ || used_ + size > buffer_->size()) {
      buffer_ = std::make_shared<Buffer>((std::max)(size, buffer_size_));
      used_ = 0;
    }
    std::byte* piece = buffer_->data() + used_;
    used_ += round_up(size, kCacheLine);
    return {buffer_, piece};
  }

 private:
  Index buffer_size_;
  std::shared_ptr<Buffer> buffer_;
  Index used_ = 0;
};

}  // namespace gyre::detail
