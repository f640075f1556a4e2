#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "gyre/core/error.hpp"
#include "gyre/core/thread_count.hpp"
#include "gyre/core/types.hpp"

namespace gyre {

/// Threads that share the items of one loop at a time. The caller is one of them, and never waits for a
/// worker that has not started on an item, so a sleeping or descheduled worker holds nothing up.
class ThreadPool {
 public:
  static constexpr int kMaxThreads = 1024;

  explicit ThreadPool(int threads = default_thread_count()) : size_(threads) {
    require(threads >= 1 && threads <= kMaxThreads, "a pool has 1 to ", kMaxThreads, " threads, not ",
            threads);
    try {
      for (int i = 1; i < threads; ++i) workers_.emplace_back([this] { serve(); });
    } catch (...) {
      stop();
      throw;
    }
  }
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() { stop(); }

  [[nodiscard]] int size() const { return size_; }

  /// Calls `body(begin, end)` on ranges that together cover [0, count), of `grain` items or more but for the
  /// last. Rethrows the first exception of any. A caller that finds the pool busy runs its loop alone.
  template <class Body>
  void run(Index count, Index grain, const Body& body) {
    if (count <= 0) return;
    if (size_ == 1 || count <= grain || busy_.test_and_set(std::memory_order_acquire))
      return body(Index{0}, count);
    share({.call = [](const void* erased, Index begin,
                      Index end) { (*static_cast<const Body*>(erased))(begin, end); },
           .body = &body,
           .count = count},
          grain);
  }

 private:
  struct Loop {
    void (*call)(const void* body, Index begin, Index end) = nullptr;
    const void* body = nullptr;
    Index count = 0;
  };

  void share(const Loop& loop, Index grain) {
    loop_ = loop;
    grain_.store((std::max)(grain, Index{1}), std::memory_order_relaxed);
    unfinished_.store(loop.count, std::memory_order_relaxed);
    unclaimed_.store(loop.count);
    if (sleepers_.load() > 0) wake_all();
    work();
    while (!spin_until([this] { return unfinished_.load(std::memory_order_acquire) == 0; })) {
    }
    const std::exception_ptr error = std::exchange(error_, nullptr);
    busy_.clear(std::memory_order_release);
    if (error) std::rethrow_exception(error);
  }

  /// Claims ranges until none is left. They shrink as the loop runs out, so the threads finish together.
  void work() {
    Index done = 0;
    for (Index left = unclaimed_.load(); left > 0;) {
      const Index fair_share = (std::max)(left / (Index{2} * size_), grain_.load(std::memory_order_relaxed));
      const Index items = (std::min)(left, fair_share);
      if (!unclaimed_.compare_exchange_weak(left, left - items)) continue;
      try {  // loop_ cannot change while claimed items are unfinished
        loop_.call(loop_.body, loop_.count - left, loop_.count - left + items);
      } catch (...) {
        const std::lock_guard lock(mutex_);
        if (!error_) error_ = std::current_exception();
      }
      done += items;
      left -= items;
    }
    if (done > 0) unfinished_.fetch_sub(done, std::memory_order_release);
  }

  void serve() {
    const auto called = [this] { return unclaimed_.load() > 0 || stopping_.load(); };
    while (!stopping_.load()) {
      if (!spin_until(called)) {
        std::unique_lock lock(mutex_);
        const Index seen = wake_count_;
        ++sleepers_;
        wake_.wait(lock, [&] { return wake_count_ != seen || called(); });
        --sleepers_;
      }
      work();
    }
  }

  /// Gives up after some hundred microseconds. Yields meanwhile, in case the awaited thread needs this core.
  template <class Condition>
  static bool spin_until(const Condition& condition) {
    for (int poll = 1; poll <= 1 << 14; ++poll) {
      if (condition()) return true;
      if (poll % 256 == 0) std::this_thread::yield();
#if defined(__GNUC__) && defined(__x86_64__)
      __builtin_ia32_pause();
#endif
    }
    return false;
  }

  void wake_all() {
    const std::lock_guard lock(mutex_);
    ++wake_count_;
    wake_.notify_all();
  }

  void stop() {
    stopping_.store(true);
    wake_all();
    for (std::thread& worker : workers_) worker.join();
  }

  // What workers poll, and then read, fills one cache line; what the caller polls is on another.
  alignas(64) std::atomic<Index> unclaimed_ = 0;
  std::atomic<Index> grain_ = 1;
  Loop loop_;
  int size_;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;
  alignas(64) std::atomic<Index> unfinished_ = 0;
  std::atomic_flag busy_;

  std::mutex mutex_;  // guards wake_count_, and error_ while a loop runs
  std::condition_variable wake_;
  Index wake_count_ = 0;
  std::exception_ptr error_;
  std::vector<std::thread> workers_;
};

}  // namespace gyre
