#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "gyre/core/callable_ref.hpp"
#include "gyre/core/error.hpp"
#include "gyre/core/fork_watch.hpp"
#include "gyre/core/thread_count.hpp"
#include "gyre/core/types.hpp"

namespace gyre {

/// Threads that share the items of one loop at a time. The caller is one of them, and never waits for a
/// worker that has not started on an item, so a sleeping or descheduled worker holds nothing up.
/// A child of fork() inherits no workers: there the caller runs each loop alone.
class ThreadPool {
 public:
  static constexpr int kMaxThreads = 1024;

  explicit ThreadPool(int threads = default_thread_count())
      : size_(checked(threads)), shares_(to_size(size_)) {
    try {
      for (int i = 1; i < threads; ++i) shares_[to_size(i)].worker = std::thread([this, i] { serve(i); });
    } catch (...) {
      stop();
      throw;
    }
    // A thread may allocate as it starts, which must not fall into the caller's first real-time call.
    while (started_.load() < threads - 1) std::this_thread::yield();
  }
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() { origin_.forked() ? abandon() : stop(); }

  [[nodiscard]] int size() const { return size_; }

  /// Calls `body(begin, end)` on ranges that together cover [0, count), of about `grain` items or more.
  /// Rethrows the first exception of any. A caller that finds the pool busy runs its loop alone.
  void run(Index count, Index grain, detail::CallableRef<void(Index begin, Index end)> body) {
    if (count <= 0) return;
    const Index units = (std::min)(count / (std::max)(grain, Index{1}), kMaxUnits);
    if (size_ == 1 || units < 2 || origin_.forked() || busy_.test_and_set(std::memory_order_acquire))
      return body(Index{0}, count);
    share({body, count, units < size_ ? units : units - units % size_});
  }

 private:
  static constexpr Index kMaxUnits = 1 << 12;

  /// A loop's items, cut into units of about equal length.
  struct Loop {
    detail::CallableRef<void(Index begin, Index end)> body;
    Index count = 0;
    Index units = 0;
  };

  /// A range of units, small enough to change atomically.
  struct alignas(4) Units {
    std::int16_t begin;
    std::int16_t end;
  };

  /// Each thread starts on the same share of every loop, so the data of that share stays in its cache.
  struct alignas(128) Share {
    std::atomic<Units> unclaimed{Units{0, 0}};
    Loop loop;           // cannot change while units claimed from it are unfinished
    std::thread worker;  // none for the caller's share
  };

  static int checked(int threads) {
    require(threads >= 1 && threads <= kMaxThreads, "a pool has 1 to {} threads, not {}", kMaxThreads,
            threads);
    return threads;
  }

  /// Deals the units out to the threads, joins in, and returns when all are done.
  void share(const Loop& loop) {
    unfinished_.store(loop.units, std::memory_order_relaxed);
    const auto boundary = [&](Index thread) {
      return static_cast<std::int16_t>(divide_up(loop.units * thread, size_));
    };
    for (Index thread = size_ - 1; thread >= 0; --thread) {
      shares_[to_size(thread)].loop = loop;
      shares_[to_size(thread)].unclaimed.store({boundary(thread), boundary(thread + 1)},
                                               std::memory_order_release);
    }
    // A write, so that a worker who is only now falling asleep is either counted or sees its share.
    if (sleepers_.fetch_add(0) > 0) wake_all();
    work(0);
    while (!spin_until([this] { return unfinished_.load(std::memory_order_acquire) == 0; })) {
    }
    const std::exception_ptr error = error_ ? std::exchange(error_, nullptr) : nullptr;
    busy_.clear(std::memory_order_release);
    if (error) std::rethrow_exception(error);
  }

  /// Works through a thread's own share from the front, then through the others' from the back.
  void work(int thread) {
    for (int offset = 0; offset < size_; ++offset) {
      Share& share = shares_[to_size((thread + offset) % size_)];
      Index done = 0;
      for (Units left = share.unclaimed.load(); left.begin < left.end;) {
        // Long claims keep streams of reads long, and the rest is left for whoever finishes first.
        const int claim =
            offset == 0 ? (2 * (left.end - left.begin) + 2) / 3 : (left.end - left.begin + 1) / 2;
        const auto cut = static_cast<std::int16_t>(offset == 0 ? left.begin + claim : left.end - claim);
        const Units front{left.begin, cut};
        const Units back{cut, left.end};
        if (!share.unclaimed.compare_exchange_weak(left, offset == 0 ? back : front)) continue;
        call(share.loop, offset == 0 ? front : back);
        done += claim;
        left = share.unclaimed.load();
      }
      if (done > 0) unfinished_.fetch_sub(done, std::memory_order_release);
    }
  }

  void call(const Loop& loop, Units units) {
    try {
      loop.body(loop.count * units.begin / loop.units, loop.count * units.end / loop.units);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!error_) error_ = std::current_exception();
    }
  }

  /// A worker's life: spin, then sleep, until there is a loop to work on.
  void serve(int thread) {
    ++started_;
    const auto called = [&] {
      const Units own = shares_[to_size(thread)].unclaimed.load();
      return own.begin < own.end || stopping_.load();
    };
    while (!stopping_.load()) {
      if (!spin_until(called)) {
        std::unique_lock lock(mutex_);
        const Index seen = wake_count_;
        ++sleepers_;
        wake_.wait(lock, [&] { return wake_count_ != seen || called(); });
        --sleepers_;
      }
      work(thread);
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
    for (Share& share : shares_) {
      if (share.worker.joinable()) share.worker.join();
    }
  }

  /// Joining threads that fork() left behind, or destroying what they were waiting on, would hang. So new
  /// objects take the place of the old, whose destructors never run.
  void abandon() {
    for (Share& share : shares_) std::construct_at(&share.worker);
    std::construct_at(&mutex_);
    std::construct_at(&wake_);
    std::construct_at(&error_);
  }

  int size_;
  detail::ForkWatch origin_;
  std::vector<Share> shares_;
  std::atomic<int> started_ = 0;
  std::atomic<bool> stopping_ = false;
  alignas(128) std::atomic<Index> unfinished_ = 0;  // units; kept off the line that idle workers poll
  std::atomic<int> sleepers_ = 0;
  std::atomic_flag busy_;

  std::mutex mutex_;  // guards wake_count_, and error_ while a loop runs
  std::condition_variable wake_;
  Index wake_count_ = 0;
  std::exception_ptr error_;
};

}  // namespace gyre
