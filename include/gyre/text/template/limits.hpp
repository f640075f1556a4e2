#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "gyre/core/error.hpp"

// A template comes with a downloaded model, so its time, memory and stack are all bounded.
namespace gyre::detail::jinja {

inline constexpr std::size_t kMaxSourceBytes = std::size_t{1} << 20;
inline constexpr std::size_t kMaxNameBytes = 256;
inline constexpr std::size_t kMaxTextBytes = std::size_t{16} << 20;  // of the output, and of any string
inline constexpr std::size_t kMaxHeldBytes = std::size_t{512} << 20;
inline constexpr std::size_t kMaxSteps = 100'000'000;
inline constexpr std::size_t kBytesPerStep = 64;  // copied or compared

// Together these keep the stack under 512 KiB, without optimization too.
inline constexpr int kMaxSourceNesting = 32;  // of blocks, and of brackets
inline constexpr int kMaxNesting = 64;        // of values, and of the operations in an expression
inline constexpr int kMaxDepth = 200;         // blocks and expressions under way, through all macro calls

/// What the rendering on this thread has used. Every operation on a value adds to it.
struct Usage {
  std::size_t steps = 0;
  std::size_t step_limit = kMaxSteps;
  std::size_t held_bytes = 0;
};
inline thread_local Usage usage;

inline void start_counting_steps(std::size_t limit = kMaxSteps) {
  usage.steps = 0;
  usage.step_limit = limit;
}

/// Counts one step, and more for the bytes that it goes through.
inline void count_step(std::size_t bytes = 0) {
  usage.steps += 1 + bytes / kBytesPerStep;
  require(usage.steps <= usage.step_limit, "the template takes more than {} steps", usage.step_limit);
}

/// The allocator of everything whose size a template decides.
template <class T>
struct Counted {
  using value_type = T;

  Counted() = default;
  template <class Other>
  Counted(const Counted<Other>& /*stateless*/) {}

  T* allocate(std::size_t count) {
    require(count <= (kMaxHeldBytes - usage.held_bytes) / sizeof(T),
            "the template needs more than {} MiB of memory", kMaxHeldBytes >> 20);
    count_step(count * sizeof(T));
    T* memory = std::allocator<T>().allocate(count);
    usage.held_bytes += count * sizeof(T);
    return memory;
  }

  void deallocate(T* memory, std::size_t count) {
    usage.held_bytes -= count * sizeof(T);
    std::allocator<T>().deallocate(memory, count);
  }

  bool operator==(const Counted&) const = default;
};

using CountedString = std::basic_string<char, std::char_traits<char>, Counted<char>>;
template <class T>
using CountedVector = std::vector<T, Counted<T>>;
template <class Key, class T>
using CountedMap = std::map<Key, T, std::less<>, Counted<std::pair<const Key, T>>>;

template <class T>
std::shared_ptr<T> share(T object) {
  return std::allocate_shared<T>(Counted<T>(), std::move(object));
}

/// One more level of recursion while it lives.
class Level {
 public:
  Level(int& depth, int limit) : depth_(depth) {
    require(depth < limit, "the template nests more than {} levels deep", limit);
    ++depth_;
  }
  Level(const Level&) = delete;
  ~Level() { --depth_; }

 private:
  int& depth_;
};

/// For what Jinja has and this engine lacks.
template <class... Values>
[[noreturn]] void refuse(std::format_string<const Values&...> what, const Values&... values) {
  fail("{} is not supported", std::format(what, values...));
}

}  // namespace gyre::detail::jinja
