#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <format>
#include <span>
#include <string>

#include "gyre/core/inlining.hpp"

namespace gyre::detail {

/// XXH64 with a seed of 0, over bytes that come in any pieces. It keeps up with reading a file from memory.
class Checksum {
 public:
  Checksum& add(std::span<const std::byte> bytes) {
    if (const std::size_t waiting = length_ % kStripe; waiting > 0) {
      const std::size_t taken = (std::min)(kStripe - waiting, bytes.size());
      std::ranges::copy(bytes.first(taken), rest_.begin() + waiting);
      if (waiting + taken == kStripe) add_stripes(rest_);
      length_ += taken;
      bytes = bytes.subspan(taken);
    }
    add_stripes(bytes);
    std::ranges::copy(bytes.last(bytes.size() % kStripe), rest_.begin());
    length_ += bytes.size();
    return *this;
  }

  /// 16 hexadecimal digits.
  [[nodiscard]] std::string text() const {
    std::uint64_t hash = kPrime5;
    if (length_ >= kStripe) {
      hash = std::rotl(lanes_[0], 1) + std::rotl(lanes_[1], 7) + std::rotl(lanes_[2], 12) +
             std::rotl(lanes_[3], 18);
      for (const std::uint64_t lane : lanes_) hash = (hash ^ mixed(0, lane)) * kPrime1 + kPrime4;
    }
    hash += length_;
    const std::byte* next = rest_.data();
    const std::byte* end = next + length_ % kStripe;
    for (; end - next >= 8; next += 8)
      hash = std::rotl(hash ^ mixed(0, word<std::uint64_t>(next)), 27) * kPrime1 + kPrime4;
    for (; end - next >= 4; next += 4)
      hash = std::rotl(hash ^ word<std::uint32_t>(next) * kPrime1, 23) * kPrime2 + kPrime3;
    for (; next < end; ++next) hash = std::rotl(hash ^ word<std::uint8_t>(next) * kPrime5, 11) * kPrime1;
    hash = (hash ^ hash >> 33U) * kPrime2;
    hash = (hash ^ hash >> 29U) * kPrime3;
    return std::format("{:016x}", hash ^ hash >> 32U);
  }

 private:
  static constexpr std::size_t kStripe = 32;
  static constexpr std::uint64_t kPrime1 = 0x9E37'79B1'85EB'CA87;
  static constexpr std::uint64_t kPrime2 = 0xC2B2'AE3D'27D4'EB4F;
  static constexpr std::uint64_t kPrime3 = 0x1656'67B1'9E37'79F9;
  static constexpr std::uint64_t kPrime4 = 0x85EB'CA77'C2B2'AE63;
  static constexpr std::uint64_t kPrime5 = 0x27D4'EB2F'1656'67C5;

  template <class Word>
  GYRE_INLINE static std::uint64_t word(const std::byte* bytes) {
    Word value = 0;
    std::memcpy(&value, bytes, sizeof(value));
    return value;
  }

  GYRE_INLINE static std::uint64_t mixed(std::uint64_t lane, std::uint64_t input) {
    return std::rotl(lane + input * kPrime2, 31) * kPrime1;
  }

  /// Only the whole ones.
  void add_stripes(std::span<const std::byte> bytes) {
    auto [a, b, c, d] = lanes_;
    for (const std::byte *next = bytes.data(), *end = next + bytes.size() / kStripe * kStripe; next < end;
         next += kStripe) {
      a = mixed(a, word<std::uint64_t>(next));
      b = mixed(b, word<std::uint64_t>(next + 8));
      c = mixed(c, word<std::uint64_t>(next + 16));
      d = mixed(d, word<std::uint64_t>(next + 24));
    }
    lanes_ = {a, b, c, d};
  }

  std::array<std::uint64_t, 4> lanes_{kPrime1 + kPrime2, kPrime2, 0, 0 - kPrime1};
  std::array<std::byte, kStripe> rest_{};  // the bytes after the last whole stripe
  std::uint64_t length_ = 0;
};

}  // namespace gyre::detail
