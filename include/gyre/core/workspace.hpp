#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "gyre/core/buffer.hpp"
#include "gyre/core/matrix.hpp"
#include "gyre/core/thread_pool.hpp"

namespace gyre {

namespace detail {
template <class Scalar>
class Recorder;
template <class Scalar>
struct Product;

/// Is shown products that are about to run together, on the thread that asked for them.
using ProductWatcher = CallableRef<void(std::span<const Product<float>>)>;
}  // namespace detail

/// What one caller brings to a kernel: scratch memory and, if it likes, threads. The memory is kept between
/// calls, so only a call larger than any before allocates. Not for two threads at once.
class Workspace {
 public:
  explicit Workspace(ThreadPool* pool = nullptr) : pool_(pool) {}
  template <class Scalar>
  Workspace(ThreadPool* pool, detail::Recorder<Scalar>* recorder) : pool_(pool) {
    std::get<detail::Recorder<Scalar>*>(recorders_) = recorder;
  }
  Workspace(Workspace&&) noexcept = default;  // a copy would share the memory
  Workspace& operator=(Workspace&&) noexcept = default;

  [[nodiscard]] int threads() const { return pool_ != nullptr ? pool_->size() : 1; }

  /// For gyre's own kernels: what takes their calls in training, or null.
  template <class Scalar>
  [[nodiscard]] detail::Recorder<Scalar>* recorder() const {
    return std::get<detail::Recorder<Scalar>*>(recorders_);
  }
  [[nodiscard]] bool records() const { return recorder<float>() != nullptr || recorder<double>() != nullptr; }

  /// For gyre's own use: how calibration sees the inputs of each matrix. Null for none.
  void watch(const detail::ProductWatcher* watcher) { watcher_ = watcher; }
  [[nodiscard]] const detail::ProductWatcher* watcher() const { return watcher_; }

  /// Calls `body(begin, end)` over [0, count), on several threads if that repays handing work over.
  /// Ranges hold about `least_items` or more.
  void parallel(Index count, Index cycles_per_item, detail::CallableRef<void(Index, Index)> body,
                Index least_items = 1) const {
    if (pool_ != nullptr && count > 1) {
      const Index grain = divide_up(kCyclesWorthSharing, (std::max)(cycles_per_item, Index{1}));
      pool_->run(count, (std::max)(grain, least_items), body);
    } else if (count > 0) {
      body(0, count);
    }
  }

  /// The same, calling `body(index)` for each item.
  template <class Body>
  void for_each(Index count, Index cycles_per_item, const Body& body) const {
    if (count == 1) return body(Index{0});
    parallel(count, cycles_per_item, [&](Index begin, Index end) {
      for (Index index = begin; index < end; ++index) body(index);
    });
  }

  /// For large items: a thread takes one at a time, and works on it alone in a workspace of its own.
  void for_each_alone(Index count, detail::CallableRef<void(Index index, Workspace& own)> body) {
    while (std::ssize(of_threads_) < threads()) of_threads_.emplace_back();
    std::atomic<Index> next = 0;
    for_each(threads(), kCyclesWorthSharing, [&](Index thread) {
      for (Index index = next++; index < count; index = next++) body(index, of_threads_[to_size(thread)]);
    });
  }

 private:
  friend class Scratch;

  static constexpr Index kCyclesWorthSharing = 3000;

  /// The top of the stack that the buffers form. Buffer 0 is `first_`.
  struct Mark {
    std::size_t buffer = 0;
    Index used = 0;
  };

  [[nodiscard]] Index size_of(std::size_t buffer) const {
    return buffer == 0 ? std::ssize(first_) : grown_[buffer - 1].size();
  }

  std::byte* push(Index bytes) {
    bytes = round_up(bytes, detail::kCacheLine);
    while (top_.used + bytes > size_of(top_.buffer)) {
      if (top_.buffer == grown_.size()) grown_.emplace_back((std::max)(bytes, 2 * size_of(top_.buffer)));
      top_ = {top_.buffer + 1, 0};
    }
    std::byte* start = top_.buffer == 0 ? first_.data() : grown_[top_.buffer - 1].data();
    return start + std::exchange(top_.used, top_.used + bytes);
  }

  alignas(detail::kCacheLine) std::array<std::byte, 2048> first_;  // spares a small call the heap
  ThreadPool* pool_;
  std::tuple<detail::Recorder<float>*, detail::Recorder<double>*> recorders_;
  const detail::ProductWatcher* watcher_ = nullptr;
  std::vector<detail::Buffer> grown_;
  Mark top_;
  std::vector<Workspace> of_threads_;
};

/// Uninitialised memory from a workspace, given back at the end of the scope. Take from the innermost one
/// only.
class Scratch {
 public:
  explicit Scratch(Workspace& workspace) : workspace_(workspace), start_(workspace.top_) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { workspace_.top_ = start_; }

  [[nodiscard]] Workspace& workspace() const { return workspace_; }

  template <class T>
  std::span<T> array(Index count) {
    static_assert(std::is_trivially_destructible_v<T>);
    require(count >= 0, "scratch for {} items was asked for", count);
    return {reinterpret_cast<T*>(workspace_.push(count * Index{sizeof(T)})), to_size(count)};
  }

  /// Rows lie an odd number of cache lines apart, so that a column does not crowd into one cache set.
  template <class Scalar>
  View<Scalar> matrix(Index rows, Index cols) {
    require(rows >= 0 && cols >= 0, "scratch for {} x {} numbers was asked for", rows, cols);
    constexpr Index kPerLine = divide_up(detail::kCacheLine, sizeof(Scalar));
    const Index stride = cols < kPerLine ? cols : (divide_up(cols, kPerLine) | 1) * kPerLine;
    return {array<Scalar>(rows * stride).data(), rows, cols, stride};
  }

 private:
  Workspace& workspace_;
  Workspace::Mark start_;
};

}  // namespace gyre
