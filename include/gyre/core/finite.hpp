#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#include "gyre/core/error.hpp"
#include "gyre/core/format.hpp"

namespace gyre {

/// Whether none of `count` numbers is NaN or infinite. Reads bits, which -ffast-math cannot fold away.
inline bool all_finite(Format format, const void* numbers, Index count) {
  // The exponent fields in a 64-bit word. One that is all ones carries into its sign bit when incremented.
  const std::uint64_t exponents = format == Format::f64    ? 0x7FF0'0000'0000'0000
                                  : format == Format::f32  ? 0x7F80'0000'7F80'0000
                                  : format == Format::bf16 ? 0x7F80'7F80'7F80'7F80
                                                           : 0x7C00'7C00'7C00'7C00;
  const std::uint64_t ones = exponents & ~(exponents << 1U);  // the lowest bit of each field
  const std::uint64_t signs = (exponents << 1U) & ~exponents;
  const auto* bytes = static_cast<const std::byte*>(numbers);
  const auto incremented = [&](std::size_t offset, std::size_t length) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes + offset, length);
    return (word & exponents) + ones;
  };
  const std::size_t size = to_size(count * element_bytes(format));
  std::uint64_t carries = 0;
  std::size_t done = 0;
  for (; done + 8 <= size; done += 8) carries |= incremented(done, 8);
  if (done < size) carries |= incremented(done, size - done);
  return (carries & signs) == 0;
}

namespace detail {

inline constexpr std::uint64_t kInfinityBits = 0x7FF0'0000'0000'0000;

inline std::uint64_t magnitude_bits(double value) {
  const volatile double opaque = value;  // hides from -ffinite-math-only where the bits came from
  return std::bit_cast<std::uint64_t>(double{opaque}) << 1U >> 1U;
}

}  // namespace detail

inline bool is_finite(double value) { return detail::magnitude_bits(value) < detail::kInfinityBits; }
inline bool is_nan(double value) { return detail::magnitude_bits(value) > detail::kInfinityBits; }

inline void require_positive(double value, const char* what) {
  require(is_finite(value) && value > 0, "{} must be positive and finite, not {}", what, value);
}

}  // namespace gyre
