#pragma once

#include <cstddef>

#include "gyre/core/error.hpp"
#include "gyre/core/types.hpp"

namespace gyre {

/// Limits of a schema, a regular expression or a list of choices. They bound what compiling one can cost.
inline constexpr Index kMaxConstraintBytes = Index{1} << 20;
inline constexpr Index kMaxConstraintDepth = 64;         // of JSON, of groups, of a chain of `$ref`s
inline constexpr Index kMaxConstraintParts = 2'000'000;  // states and transitions, of all automata made
inline constexpr Index kMaxConstraintSteps = 30'000'000;
inline constexpr Index kMaxAlternatives = 1'000;  // of one value; an enum's scalars together are one

namespace detail {

/// What one compilation has used: parts stand for memory, steps for time.
class Budget {
 public:
  void add_parts(std::size_t count) {
    require(count <= parts_left_, "it is too complex: the limit is {} states and transitions",
            kMaxConstraintParts);
    parts_left_ -= count;
  }

  void add_steps(std::size_t count) {
    require(count <= steps_left_, "it is too complex: the limit is {} steps to compile", kMaxConstraintSteps);
    steps_left_ -= count;
  }

 private:
  std::size_t parts_left_ = kMaxConstraintParts;
  std::size_t steps_left_ = kMaxConstraintSteps;
};

}  // namespace detail
}  // namespace gyre
