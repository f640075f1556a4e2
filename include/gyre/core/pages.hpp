#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "gyre/core/finite.hpp"
#include "gyre/core/panels.hpp"

// How a cache lies in memory. It holds positions in pages of 256, which are also the blocks of attention's
// softmax. The only page of a short sequence has room for fewer: a power of two, from 2.
// In a page each head has its keys, as the panels of a matrix [head_dim, positions], and then its values.
//
//   full     Scalar keys [panels][head_dim][panel];  Scalar values [room][padded]
//   rounded  float key scales [room], value scales [room], key shares [room], key direction [padded];
//            uint32 keys [panels][padded / 2][panel]: two features in each word;
//            uint32 values [room / 2][padded]: two positions in each word
//
// A tile reads 16 positions of keys at the least. In a narrower panel it runs on into what follows, and the
// scores that come of that are ignored.
//
// Rounded numbers are 16-bit mantissas that share one scale for each head of each token. That cannot
// overflow, and CPUs multiply such integers twice as fast as floats. A key's share of one direction, that
// of the page's first key, is kept apart as a float: a large bias then leaves the mantissas to what differs.

namespace gyre::detail {

inline constexpr Index kPage = 256;
inline constexpr Index kSmallestPage = 2;

/// One head's part of one page.
template <class Scalar>
struct HeadPage {
  std::byte* data;
  Index head_dim;
  Index room;  // positions
  bool rounded;

  [[nodiscard]] Index padded() const { return round_up(head_dim, kWidthStep); }
  [[nodiscard]] Index panel() const { return (std::min)(room, kPanelWidth); }
  [[nodiscard]] Index key_depth() const { return rounded ? padded() / 2 : head_dim; }
  [[nodiscard]] Index bytes_per_position() const {
    return rounded ? 3 * Index{sizeof(float)} + 4 * padded() : (head_dim + padded()) * Index{sizeof(Scalar)};
  }
  [[nodiscard]] Index bytes() const {
    return room * bytes_per_position() + (rounded ? padded() * Index{sizeof(float)} : 0);
  }

  [[nodiscard]] float* key_scales() const { return reinterpret_cast<float*>(data); }
  [[nodiscard]] float* value_scales() const { return key_scales() + room; }
  [[nodiscard]] float* key_shares() const { return value_scales() + room; }
  [[nodiscard]] float* key_direction() const { return key_shares() + room; }  // of length 1, or 0

  /// The first of a position's keys; the next lie `panel()` apart. Stored is Scalar, or uint32 if rounded.
  template <class Stored>
  [[nodiscard]] Stored* keys(Index position) const {
    const Index column = position % kPanelWidth;
    return reinterpret_cast<Stored*>(data + (rounded ? (3 * room + padded()) * Index{sizeof(float)} : 0)) +
           (position - column) * key_depth() + column;
  }

  template <class Stored>
  [[nodiscard]] Stored* values(Index position) const {
    return keys<Stored>(0) + room * key_depth() + (rounded ? position / 2 : position) * padded();
  }

  [[nodiscard]] Scalar key(Index position, Index feature) const {
    if (!rounded) return keys<Scalar>(position)[feature * panel()];
    return scaled(key_scales()[position], keys<std::uint32_t>(position)[feature / 2 * panel()], feature) +
           static_cast<Scalar>(key_shares()[position] * key_direction()[feature]);
  }

  [[nodiscard]] Scalar value(Index position, Index feature) const {
    if (!rounded) return values<Scalar>(position)[feature];
    return scaled(value_scales()[position], values<std::uint32_t>(position)[feature], position);
  }

  /// Zeroes the panel of keys that holds a position. Attention multiplies a little past the last key, and
  /// stray denormals there would be slow.
  void clear_panel(Index position) const {
    if (!rounded) std::fill_n(keys<Scalar>(position - position % kPanelWidth), head_dim * panel(), Scalar{0});
  }

  /// Of a rounded page, before its first key is stored.
  void point_at(const Scalar* first_key) const {
    double squares = 0;
    for (Index i = 0; i < head_dim; ++i) squares += std::pow(static_cast<double>(first_key[i]), 2);
    const bool usable = is_finite(squares) && squares > 0;
    const double inverse_length = usable ? 1 / std::sqrt(squares) : 0;
    for (Index i = 0; i < head_dim; ++i)
      key_direction()[i] =
          usable ? static_cast<float>(static_cast<double>(first_key[i]) * inverse_length) : 0;
  }

  /// Takes the first `count` positions of a page that differs at most in its room.
  void copy_from(const HeadPage& other, Index count) const {
    if (count % kPanelWidth != 0) clear_panel(count - 1);
    if (!rounded) return copy_numbers<Scalar>(other, count, count);
    std::copy_n(other.key_scales(), count, key_scales());
    std::copy_n(other.value_scales(), count, value_scales());
    std::copy_n(other.key_shares(), count, key_shares());
    if (count > 0) std::copy_n(other.key_direction(), head_dim, key_direction());
    copy_numbers<std::uint32_t>(other, count, divide_up(count, 2));
  }

 private:
  static Scalar scaled(float scale, std::uint32_t word, Index half) {
    return static_cast<Scalar>(scale * static_cast<std::int16_t>(word >> (half % 2 * 16)));
  }

  template <class Stored>
  void copy_numbers(const HeadPage& other, Index count, Index value_rows) const {
    for (Index first = 0; first < count; first += kPanelWidth) {
      for (Index k = 0; k < key_depth(); ++k) {
        std::copy_n(other.keys<Stored>(first) + k * other.panel(), (std::min)(count - first, kPanelWidth),
                    keys<Stored>(first) + k * panel());
      }
    }
    std::copy_n(other.values<Stored>(0), value_rows * padded(), values<Stored>(0));
  }
};

}  // namespace gyre::detail
