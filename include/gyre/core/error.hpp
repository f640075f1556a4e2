#pragma once

#include <initializer_list>
#include <locale>
#include <sstream>
#include <stdexcept>
#include <type_traits>

#include "gyre/core/types.hpp"

namespace gyre {

/// Bad input: a shape, id, config or file. The message names the offending value.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

/// Something to print, with its type erased, so that a message costs its thrower no code of its own.
struct MessagePart {
  const void* value;
  void (*print)(std::ostream& stream, const void* value);
};

template <class T>
void print_as(std::ostream& stream, const void* value) {
  stream << *static_cast<const T*>(value);
}

inline void print_text(std::ostream& stream, const void* text) { stream << static_cast<const char*>(text); }

template <class T>
constexpr MessagePart part_of(const T& value) {
  if constexpr (std::is_array_v<T>)
    return {value, print_text};
  else
    return {&value, print_as<T>};
}

[[noreturn]] inline void throw_error(std::initializer_list<MessagePart> parts) {
  std::ostringstream message;
  message.imbue(std::locale::classic());
  for (const MessagePart& part : parts) part.print(message, part.value);
  throw Error(message.str());
}

}  // namespace detail

/// Throws an Error whose message is `parts`, streamed one after another.
template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  detail::throw_error({detail::part_of(parts)...});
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
