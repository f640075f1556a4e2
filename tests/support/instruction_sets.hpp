#pragma once

#include <functional>

#include "gyre/simd/instruction_set.hpp"
#include "gyre/simd/stream_count.hpp"
#include "support/catch.hpp"

namespace gyre::test {

/// Runs `body` on each instruction set that this build has for this CPU.
inline void on_each_instruction_set(const std::function<void()>& body) {
  struct Restore {
    InstructionSet set = instruction_set();
    Index streams = detail::stream_count();
    ~Restore() {
      set_instruction_set(set);
      detail::stream_count() = streams;
    }
  } const restore;
  detail::stream_count() = detail::kMostStreams;  // so that every CPU tests them
  for (const InstructionSet set : kInstructionSets) {
    if (!is_available(set)) continue;
    INFO("instruction set: " << name_of(set));
    set_instruction_set(set);
    body();
  }
}

}  // namespace gyre::test
