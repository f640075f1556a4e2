#include "support/allocations.hpp"

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <new>
#include <stdexcept>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define GYRE_SANITIZED
#endif

namespace {

// Relaxed, so that these counters hide no data race from ThreadSanitizer.
std::atomic<std::ptrdiff_t> allocations = 0;
std::atomic<std::ptrdiff_t> until_failure = 0;

void count() { allocations.fetch_add(1, std::memory_order_relaxed); }
bool must_fail() { return until_failure.fetch_sub(1, std::memory_order_relaxed) == 1; }

}  // namespace

namespace gyre::test {

std::ptrdiff_t allocations_so_far() { return allocations; }

FailAllocation::FailAllocation(std::ptrdiff_t n) {
  if (n < 1) throw std::invalid_argument("FailAllocation counts from 1");
  until_failure = n;
}

FailAllocation::~FailAllocation() { until_failure = 0; }

}  // namespace gyre::test

// NOLINTBEGIN(readability-identifier-naming): the C library chose these names.
#if defined(__GLIBC__) && !defined(GYRE_SANITIZED)

// glibc lets a program replace malloc, and operator new ends up here too. Which of the aligned forms it
// calls depends on how the C++ library was built.
namespace {

bool admit() {
  count();
  if (!must_fail()) return true;
  errno = ENOMEM;
  return false;
}

}  // namespace

extern "C" {
void* __libc_malloc(std::size_t);
void* __libc_calloc(std::size_t, std::size_t);
void* __libc_realloc(void*, std::size_t);
void* __libc_memalign(std::size_t, std::size_t);

void* malloc(std::size_t size) noexcept { return admit() ? __libc_malloc(size) : nullptr; }
void* calloc(std::size_t nmemb, std::size_t size) noexcept {
  return admit() ? __libc_calloc(nmemb, size) : nullptr;
}
void* realloc(void* ptr, std::size_t size) noexcept { return admit() ? __libc_realloc(ptr, size) : nullptr; }
void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return admit() ? __libc_memalign(alignment, size) : nullptr;
}
void* memalign(std::size_t alignment, std::size_t size) noexcept { return aligned_alloc(alignment, size); }
int posix_memalign(void** memptr, std::size_t alignment, std::size_t size) noexcept {
  void* memory = aligned_alloc(alignment, size);
  if (memory == nullptr) return ENOMEM;
  *memptr = memory;
  return 0;
}
}

#else

#ifdef GYRE_SANITIZED
// A sanitizer owns malloc, and reports each call to this hook.
extern "C" void __sanitizer_malloc_hook(const volatile void*, std::size_t) { count(); }
#endif

void* operator new(std::size_t size, const std::nothrow_t&) noexcept {
#ifndef GYRE_SANITIZED
  count();
#endif
  return must_fail() ? nullptr : std::malloc(size == 0 ? 1 : size);
}

void* operator new(std::size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}

void* operator new[](std::size_t size) { return operator new(size); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory, std::size_t) noexcept { std::free(memory); }

void* operator new(std::size_t size, std::align_val_t alignment) {
#ifndef __SANITIZE_ADDRESS__  // ThreadSanitizer does not report posix_memalign
  count();
#endif
  void* memory = nullptr;
  if (must_fail() || posix_memalign(&memory, static_cast<std::size_t>(alignment), size) != 0)
    throw std::bad_alloc();
  return memory;
}

void* operator new[](std::size_t size, std::align_val_t alignment) { return operator new(size, alignment); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }
void operator delete[](void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete[](void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }

#endif
// NOLINTEND(readability-identifier-naming)
