#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <new>

#include "gyre/core/matrix.hpp"

namespace gyre::test {

/// A copy of a matrix that ends where an inaccessible page begins: touching one byte more crashes.
/// Sanitizers do not see masked vector loads and stores; this does.
template <class Scalar>
class GuardedMatrix {
 public:
  explicit GuardedMatrix(const Matrix<Scalar>& source) : rows_(source.rows()), cols_(source.cols()) {
    const Index page = sysconf(_SC_PAGESIZE);
    const Index bytes = source.size() * Index{sizeof(Scalar)};
    length_ = to_size(round_up(bytes, page) + page);
    mapping_ = mmap(nullptr, length_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping_ == MAP_FAILED) throw std::bad_alloc();
    std::byte* guard = static_cast<std::byte*>(mapping_) + round_up(bytes, page);
    if (mprotect(guard, to_size(page), PROT_NONE) != 0) throw std::bad_alloc();
    if (bytes > 0) std::memcpy(guard - bytes, source.data(), to_size(bytes));
    data_ = reinterpret_cast<Scalar*>(guard - bytes);
  }
  GuardedMatrix(const GuardedMatrix&) = delete;
  GuardedMatrix& operator=(const GuardedMatrix&) = delete;
  ~GuardedMatrix() { munmap(mapping_, length_); }

  [[nodiscard]] View<Scalar> view() const { return view_of(data_, rows_, cols_); }

 private:
  Index rows_;
  Index cols_;
  std::size_t length_;
  void* mapping_;
  Scalar* data_;
};

}  // namespace gyre::test
