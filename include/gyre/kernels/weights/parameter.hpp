#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "gyre/core/error.hpp"
#include "gyre/core/types.hpp"

namespace gyre {

/// The part of a model that a parameter belongs to. `other` is for layers of your own.
enum class Part { embedding, attention, convolution, recurrence, router, experts, norms, head, other };

/// A named tensor: a matrix [out, in], a vector [out], or a convolution's [channels, 1, taps].
struct Parameter {
  std::string name;
  std::vector<Index> shape;
  Part part = Part::other;
  bool in_kernel = true;   // false if no kernel with a backward pass takes it, so that it cannot be trained
  bool is_buffer = false;  // as in PyTorch: stored with the parameters, but not counted among them

  [[nodiscard]] Index rows() const { return shape.front(); }
  [[nodiscard]] Index cols() const { return shape.size() > 1 ? shape.back() : 1; }
  [[nodiscard]] std::int64_t size() const { return std::int64_t{rows()} * cols(); }
  [[nodiscard]] std::int64_t count() const { return is_buffer ? 0 : size(); }
};

/// All parameters, and the fewest and the most that one token can use. A tied head counts once.
struct ParameterCounts {
  std::int64_t total = 0;
  std::int64_t active_min = 0;
  std::int64_t active_max = 0;
  bool operator==(const ParameterCounts&) const = default;
};

/// Counts the parameters that layers ask a WeightReader for, and shows each to a visitor if it has one.
class Inventory {
 public:
  explicit Inventory(std::function<void(const Parameter&)> visit = {}) : visit_(std::move(visit)) {}

  [[nodiscard]] const ParameterCounts& counts() const { return counts_; }

  void add(const Parameter& parameter) {
    require(counts_.total < kMaxParameters, "there are more parameters than the limit, 2^62");
    counts_.total += parameter.count();
    counts_.active_min += parameter.count();
    counts_.active_max += parameter.count();
    if (visit_) visit_(parameter);
  }

  /// Notes that a token uses only `used` of some groups of parameters, which have been added and have these
  /// sizes.
  void use_only(Index used, std::vector<std::int64_t> sizes) {
    require_in_range(used, 0, std::ssize(sizes), "the number of groups in use");
    std::ranges::sort(sizes);
    // The skipped are at most the largest, and at least the smallest.
    for (std::size_t skipped = 0; skipped + to_size(used) < sizes.size(); ++skipped) {
      counts_.active_min -= sizes[sizes.size() - 1 - skipped];
      counts_.active_max -= sizes[skipped];
    }
  }

 private:
  static constexpr std::int64_t kMaxParameters = std::int64_t{1} << 62;

  std::function<void(const Parameter&)> visit_;
  ParameterCounts counts_;
};

}  // namespace gyre
