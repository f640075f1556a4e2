#pragma once

#include <Eigen/Core>
#include <array>
#include <limits>
#include <string_view>
#include <type_traits>

#include "gyre/core/inlining.hpp"
#include "gyre/core/types.hpp"

namespace gyre {

/// How numbers are held in memory. q8, q6 and q4 exist only as packed weights.
enum class Format { f64, f32, bf16, f16, q8, q6, q4 };

/// The format asked for when weights are packed: as they came, or rounded to 8, 6 or 4 bits.
enum class Weights { stored, q8, q6, q4 };

constexpr std::string_view name_of(Format format) {
  return std::array{"f64", "f32", "bf16", "f16", "q8", "q6", "q4"}.at(static_cast<std::size_t>(format));
}

constexpr std::string_view name_of(Weights weights) {
  return std::array{"stored", "q8", "q6", "q4"}.at(static_cast<std::size_t>(weights));
}

/// How products with unquantized weights are formed: to the accuracy of the model's scalar, or from weights
/// and inputs that are both rounded to bfloat16. Sums stay in float.
enum class Arithmetic { exact, bf16 };

/// The format of cached keys and values: the model's own scalar, or 16-bit block floating point.
enum class CacheFormat { full, f16 };

/// The 16-bit floating-point types.
template <class T>
concept Half = std::is_same_v<T, Eigen::half> || std::is_same_v<T, Eigen::bfloat16>;

/// The scalar types that kernels take: any floating-point type that Eigen knows.
template <class T>
concept Real = std::numeric_limits<T>::is_specialized && !std::numeric_limits<T>::is_integer;

/// The scalars that have tuned loops. With any other, a kernel runs its definition in plain Eigen.
template <class T>
concept Tuned = std::is_same_v<T, float> || std::is_same_v<T, double>;

/// The type in which sums over T are formed.
template <Real T>
using Wide = std::conditional_t<Half<T>, float, T>;

/// The format of T or, for a scalar that no file holds, the nearest.
template <Real T>
inline constexpr Format kFormatOf = std::is_same_v<T, float>             ? Format::f32
                                    : std::is_same_v<T, Eigen::half>     ? Format::f16
                                    : std::is_same_v<T, Eigen::bfloat16> ? Format::bf16
                                                                         : Format::f64;

constexpr bool is_quantized(Format format) { return format >= Format::q8; }

/// The format of weights that are to be rounded.
constexpr Format quantized_format(Weights weights) {
  return weights == Weights::q8 ? Format::q8 : weights == Weights::q6 ? Format::q6 : Format::q4;
}

/// The reverse.
constexpr Weights quantized_weights(Format format) {
  return format == Format::q8 ? Weights::q8 : format == Format::q6 ? Weights::q6 : Weights::q4;
}

/// Bytes per number of a format that is not quantized.
constexpr Index element_bytes(Format format) {
  return format == Format::f64 ? 8 : format == Format::f32 ? 4 : 2;
}

/// Calls `visitor(T{})` with the scalar type T of a format that is not quantized.
template <class Visitor>
decltype(auto) visit_format(Format format, const Visitor& visitor) {
  switch (format) {
    case Format::f64:
      return visitor(double{});
    case Format::bf16:
      return visitor(Eigen::bfloat16{});
    case Format::f16:
      return visitor(Eigen::half{});
    default:
      return visitor(float{});
  }
}

namespace detail {

/// The same among the types that are summed in Scalar: doubles alone, or all the others.
template <class Scalar, class Visitor>
GYRE_INLINE void visit_stored(Format format, const Visitor& visitor) {
  if constexpr (std::is_same_v<Scalar, float>) {
    if (format == Format::bf16) return visitor(Eigen::bfloat16{});
    if (format == Format::f16) return visitor(Eigen::half{});
  }
  visitor(Scalar{});
}

}  // namespace detail
}  // namespace gyre
