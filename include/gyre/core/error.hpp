#pragma once

#include <locale>
#include <sstream>
#include <stdexcept>

#include "gyre/core/types.hpp"

namespace gyre {

/// Bad input: a shape, id, config or file. The message names the offending value.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws an Error whose message is `parts`, streamed one after another.
template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  std::ostringstream message;
  message.imbue(std::locale::classic());
  (message << ... << parts);
  throw Error(message.str());
}

/// Checks input, in release builds too. Allocates nothing when the condition holds.
template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) [[unlikely]] {
    fail(parts...);
  }
}

inline void require_in_range(Index value, Index low, Index high, const char* what) {
  require(value >= low && value <= high, what, " is ", value, "; it must be from ", low, " to ", high);
}

}  // namespace gyre
