#pragma once

#include <atomic>
#include <cstdint>
#include <new>

#if defined(__unix__) || defined(__APPLE__)
#include <pthread.h>
#endif

namespace gyre::detail {

/// Tells whether this process is a child of fork() that inherited the object. Costs no system call.
class ForkWatch {
 public:
  ForkWatch() {
#if defined(__unix__) || defined(__APPLE__)
    [[maybe_unused]] static const bool counting = [] {
      if (pthread_atfork(nullptr, nullptr, [] { ++generation; }) != 0) throw std::bad_alloc();
      return true;
    }();
#endif
  }

  [[nodiscard]] bool forked() const { return current_->load(std::memory_order_relaxed) != made_in_; }

 private:
  static inline std::atomic<std::uint64_t> generation = 0;  // forks that led to this process

  const std::atomic<std::uint64_t>* current_ = &generation;  // each shared library may have its own
  std::uint64_t made_in_ = generation;
};

}  // namespace gyre::detail
