#pragma once

#include <cstddef>
#include <cstdint>

#include "gyre/core/toolchain.hpp"

namespace gyre {

/// Sizes and positions. The same type as Eigen::Index.
using Index = std::ptrdiff_t;

/// An index into a model's vocabulary.
using Token = std::int32_t;

/// The widest layer, far above real models.
inline constexpr Index kMaxWidth = Index{1} << 20;

/// The most rows of an embedding, and so the longest side of any parameter.
inline constexpr Index kMaxVocabulary = Index{1} << 24;

/// The longest sequence. A float counts exactly this far.
inline constexpr Index kMaxPositions = Index{1} << 24;

constexpr Index divide_up(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index multiple) { return divide_up(value, multiple) * multiple; }

/// An Index as the standard containers want it.
constexpr std::size_t to_size(Index value) { return static_cast<std::size_t>(value); }

}  // namespace gyre
