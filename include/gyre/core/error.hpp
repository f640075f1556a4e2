#pragma once

#include "gyre/core/toolchain.hpp"  // first: an older compiler lacks some of the standard headers

#include <format>
#include <stdexcept>
#include <string_view>

#include "gyre/core/types.hpp"

namespace gyre {

/// Bad input: a shape, id, config or file. The message names the offending value.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

[[noreturn]] inline void throw_error(std::string_view message, std::format_args values) {
  throw Error(std::vformat(message, values));
}

}  // namespace detail

/// Throws an Error, with a message as std::format makes it.
template <class... Values>
[[noreturn]] void fail(std::format_string<const Values&...> message, const Values&... values) {
  detail::throw_error(message.get(), std::make_format_args(values...));
}

/// Checks input, in release builds too. Allocates nothing when the condition holds.
template <class... Values>
void require(bool condition, std::format_string<const Values&...> message, const Values&... values) {
  if (!condition) [[unlikely]]
    fail(message, values...);
}

inline void require_in_range(Index value, Index low, Index high, const char* what) {
  require(value >= low && value <= high, "{} is {}; it must be from {} to {}", what, value, low, high);
}

}  // namespace gyre
