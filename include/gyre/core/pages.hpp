#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "gyre/core/panels.hpp"

// How a cache lies in memory. It holds positions in pages, which are also the tiles of attention's softmax.
// In a page each head has its keys, as the panels of a matrix [head_dim, positions], and then its values.
//
//   full     Scalar keys [4][head_dim][64];  Scalar values [256][padded]
//   rounded  float key scales [256], value scales [256];
//            uint32 keys [4][padded / 2][64]: two features in each word;
//            uint32 values [128][padded]: two positions in each word
//
// Rounded numbers are 16-bit mantissas that share one scale for each head of each token. That cannot
// overflow, and CPUs multiply such integers twice as fast as floats.

namespace gyre::detail {

inline constexpr Index kPage = 256;

/// One head's part of one page.
template <class Scalar>
struct HeadPage {
  std::byte* data;
  Index head_dim;
  bool rounded;

  [[nodiscard]] Index padded() const { return round_up(head_dim, kWidthStep); }
  [[nodiscard]] Index key_depth() const { return rounded ? padded() / 2 : head_dim; }
  [[nodiscard]] Index bytes_per_position() const {
    return rounded ? 2 * Index{sizeof(float)} + 4 * padded() : (head_dim + padded()) * Index{sizeof(Scalar)};
  }

  [[nodiscard]] float* key_scales() const { return reinterpret_cast<float*>(data); }
  [[nodiscard]] float* value_scales() const { return key_scales() + kPage; }

  /// The first of a position's keys; the next lie 64 apart. Stored is Scalar, or uint32 if rounded.
  template <class Stored>
  [[nodiscard]] Stored* keys(Index position) const {
    const Index column = position % kPanelWidth;
    return reinterpret_cast<Stored*>(rounded ? data + 2 * kPage * sizeof(float) : data) +
           (position - column) * key_depth() + column;
  }

  template <class Stored>
  [[nodiscard]] Stored* values(Index position) const {
    return keys<Stored>(kPage) + (rounded ? position / 2 : position) * padded();
  }

  [[nodiscard]] Scalar key(Index position, Index feature) const {
    if (!rounded) return keys<Scalar>(position)[feature * kPanelWidth];
    return key_scales()[position] *
           half_of(keys<std::uint32_t>(position)[feature / 2 * kPanelWidth], feature);
  }

  [[nodiscard]] Scalar value(Index position, Index feature) const {
    if (!rounded) return values<Scalar>(position)[feature];
    return value_scales()[position] * half_of(values<std::uint32_t>(position)[feature], position);
  }

 private:
  static float half_of(std::uint32_t word, Index which) {
    return static_cast<std::int16_t>(word >> (which % 2 * 16));
  }
};

}  // namespace gyre::detail
