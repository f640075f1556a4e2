#pragma once

#include <initializer_list>
#include <locale>
#include <sstream>
#include <stdexcept>
#include <string>

#include "gyre/core/inlining.hpp"
#include "gyre/core/types.hpp"

namespace gyre {

/// Bad input: a shape, id, config or file. The message names the offending value.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

/// Something to print, with its type erased, so that a message costs its thrower no code of its own.
class Printable {
 public:
  Printable(const char* text) : value_(text), print_(print_text) {}
  template <class T>
  Printable(const T& value) : value_(&value), print_(print_as<T>) {}

  void print(std::ostream& stream) const { print_(stream, value_); }

 private:
  static void print_text(std::ostream& stream, const void* text) { stream << static_cast<const char*>(text); }
  template <class T>
  static void print_as(std::ostream& stream, const void* value) {
    stream << *static_cast<const T*>(value);
  }

  const void* value_;
  void (*print_)(std::ostream& stream, const void* value);
};

/// The parts, streamed one after another in the classic locale.
GYRE_NOINLINE inline std::string joined(std::initializer_list<Printable> parts) {
  std::ostringstream text;
  text.exceptions(std::ios::badbit);  // or a failed allocation would cut the text short
  text.imbue(std::locale::classic());
  for (const Printable& part : parts) part.print(text);
  return text.str();
}

[[noreturn]] inline void throw_error(std::initializer_list<Printable> parts) { throw Error(joined(parts)); }

}  // namespace detail

/// Throws an Error whose message is `parts`, streamed one after another.
template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  detail::throw_error({parts...});
}

/// Checks input, in release builds too. Allocates nothing when the condition holds.
template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) [[unlikely]] {
    detail::throw_error({parts...});
  }
}

inline void require_in_range(Index value, Index low, Index high, const char* what) {
  require(value >= low && value <= high, what, " is ", value, "; it must be from ", low, " to ", high);
}

}  // namespace gyre
