// Pins the bytes of packed weights and of cache pages, as core/panels.hpp and core/pages.hpp describe them.
#include <bit>
#include <cstdint>
#include <cstring>

#include "gyre/kernels/kv_cache.hpp"
#include "gyre/kernels/linear.hpp"
#include "support/real_time.hpp"

namespace gyre::test {
namespace {

template <class T>
T stored_at(const std::byte* data, Index offset) {
  T value;
  std::memcpy(static_cast<void*>(&value), data + offset, sizeof(T));
  return value;
}

TEMPLATE_TEST_CASE("Float panels are [in][width], 64 outputs wide and then padded to 16", "", float,
                   Eigen::half) {
  const auto weight = Random(1).matrix<TestType>(70, 3);
  constexpr Index kSize = sizeof(TestType);
  CHECK(detail::packed_bytes(kFormatOf<TestType>, 3, 70) == 3 * 80 * kSize);
  on_each_instruction_set([&] {
    const auto layer = Linear<float>::from_out_in(weight);
    for (Index in = 0; in < 3; ++in) {
      for (Index out = 0; out < 80; ++out) {
        const Index place = out < 64 ? in * 64 + out : 3 * 64 + in * 16 + out - 64;
        REQUIRE(stored_at<TestType>(layer.storage().view().data, place * kSize) ==
                (out < 70 ? weight(out, in) : TestType{0}));
      }
    }
  });
}

TEST_CASE("A bfloat16 panel is [in / 2][width] pairs, with zeros up to 32 inputs") {
  const auto weight = Random(1).matrix<Eigen::bfloat16>(70, 3);
  CHECK(detail::packed_bytes(Format::bf16, 3, 70) == 32 * 80 * 2);
  on_each_instruction_set([&] {
    const auto layer = Linear<float>::from_out_in(weight);
    for (Index in = 0; in < 32; ++in) {
      for (Index out = 0; out < 80; ++out) {
        const Index word = out < 64 ? in / 2 * 64 + out : 16 * 64 + in / 2 * 16 + out - 64;
        REQUIRE(stored_at<Eigen::bfloat16>(layer.storage().view().data, 4 * word + 2 * (in % 2)) ==
                (out < 70 && in < 3 ? weight(out, in) : Eigen::bfloat16{0}));
      }
    }
  });
}

/// Weights [16, inputs] that are `rotated` once each block has been given its signs and multiplied by the
/// Hadamard matrix / 64.
Matrix<float> before_rotation(const Matrix<float>& rotated) {
  Matrix<float> hadamard(64, 64);
  for (unsigned row = 0; row < 64; ++row) {
    for (unsigned col = 0; col < 64; ++col)
      hadamard(row, col) = std::popcount((row & col) ^ (col / 8 & col % 8)) % 2 == 0 ? 1 : -1;
  }
  Matrix<float> weight(rotated.rows(), rotated.cols());
  for (Index first = 0; first < rotated.cols(); first += 64)
    weight.middleCols(first, 64) = rotated.middleCols(first, 64) * hadamard;
  return weight;
}

TEST_CASE("A q8 group is 64 scales and then blocks of [16][width] words") {
  Matrix<float> rotated = Random(1).matrix<float>(16, 320, 126).array().round();
  rotated.col(0).setConstant(126.75F);  // the largest, so that the scale rounds up to 1
  rotated.col(256).setConstant(126.75F);
  CHECK(detail::packed_bytes(Format::q8, 320, 16) == 2 * 128 + 320 * 16);
  on_each_instruction_set([&] {
    const auto layer = Linear<float>::from_out_in(before_rotation(rotated), {Weights::q8});
    for (Index in = 0; in < 320; ++in) {
      const std::byte* group = layer.storage().view().data + in / 256 * (128 + 256 * 16);
      for (Index out = 0; out < 16; ++out) {
        REQUIRE(stored_at<std::uint16_t>(group, 2 * out) == 0x3F80);
        REQUIRE(stored_at<std::uint8_t>(group, 128 + (in % 256 / 4 * 16 + out) * 4 + in % 4) ==
                128 + std::lround(rotated(out, in)));
      }
    }
  });
}

TEST_CASE("A q6 block is [12][width] words, of which three hold 16 inputs") {
  const auto code = [](Index out, Index in) { return 1 + (5 * in + 3 * out) % 63; };
  Matrix<float> rotated = Matrix<float>::Zero(16, 128);
  rotated.col(64).setConstant(126.75F);  // sets the scale to 1
  for (Index out = 0; out < 16; ++out) {
    for (Index in = 0; in < 64; ++in) rotated(out, in) = static_cast<float>(4 * code(out, in) - 128);
  }
  CHECK(detail::packed_bytes(Format::q6, 128, 16) == 128 + 96 * 16);
  on_each_instruction_set([&] {
    const auto layer = Linear<float>::from_out_in(before_rotation(rotated), {Weights::q6});
    for (Index out = 0; out < 16; ++out) {
      for (Index in = 0; in < 64; ++in) {
        const auto byte = [&](Index word) {
          return stored_at<std::uint8_t>(layer.storage().view().data,
                                         128 + ((in / 16 * 3 + word) * 16 + out) * 4 + in % 4);
        };
        const int stored =
            in % 16 < 12 ? byte(in % 16 / 4) / 4 : byte(0) % 4 * 16 + byte(1) % 4 * 4 + byte(2) % 4;
        REQUIRE(stored == code(out, in));
      }
    }
  });
}

TEST_CASE("A q4 block is 64 pairs of grids and then [8][width] words of nibbles") {
  // The second block sets the scale to 1. The halves of the first lie on the grids of steps 4 and 8 that have
  // zero at codes 8 and 7.
  constexpr std::uint16_t kGrids = 0x68'A4;
  const auto code = [](Index out, Index in) { return (5 * in + 3 * out) % 16; };
  Matrix<float> rotated = Matrix<float>::Zero(16, 128);
  rotated.col(64).setConstant(126.75F);
  for (Index out = 0; out < 16; ++out) {
    for (Index in = 0; in < 64; ++in)
      rotated(out, in) = static_cast<float>(in < 32 ? 4 * (code(out, in) - 8) : 8 * (code(out, in) - 7));
  }
  CHECK(detail::packed_bytes(Format::q4, 128, 16) == 128 + 2 * (128 + 32 * 16));
  on_each_instruction_set([&] {
    const auto layer = Linear<float>::from_out_in(before_rotation(rotated), {Weights::q4});
    const std::byte* group = layer.storage().view().data;
    for (Index out = 0; out < 16; ++out) {
      REQUIRE(stored_at<std::uint16_t>(group, 2 * out) == 0x3F80);
      REQUIRE(stored_at<std::uint16_t>(group, 128 + 2 * out) == kGrids);
      for (Index in = 0; in < 64; ++in) {
        const auto byte = stored_at<std::uint8_t>(group, 256 + (in / 8 * 16 + out) * 4 + in % 4);
        REQUIRE((in % 8 < 4 ? byte & 15 : byte >> 4) == code(out, in));
      }
    }
  });
}

TEST_CASE("A page holds a head's keys in panels, and then its values in padded rows") {
  const Index room = GENERATE(4, 256);
  const Index panel = room == 4 ? 4 : 64;
  const auto keys = Random(1).matrix<float>(room, 6);
  const auto values = Random(2).matrix<float>(room, 6);
  on_each_instruction_set([&] {
    KvCache<float> cache(2, 3);
    Workspace workspace;
    cache.append(keys, values, workspace);
    for (Index position = 0; position < room; ++position) {
      for (Index feature = 0; feature < 6; ++feature) {
        const std::byte* head = cache.page(0, 0).data + feature / 3 * room * (3 + 16) * 4;
        REQUIRE(stored_at<float>(head, 4 * ((position / panel * 3 + feature % 3) * panel +
                                            position % panel)) == keys(position, feature));
        REQUIRE(stored_at<float>(head, 4 * (room * 3 + position * 16 + feature % 3)) ==
                values(position, feature));
      }
    }
  });
}

TEST_CASE("A rounded page holds scales, shares and a direction, then pairs of features and of positions") {
  Matrix<float> values(2, 3);
  values << -6, 8, 0, 0, -12, -16;  // of lengths 10 and 20, which become 32000
  constexpr std::int16_t kValues[2][3] = {{-19200, 25600, 0}, {0, -19200, -25600}};
  Matrix<float> keys(2, 3);
  keys << 2, 0, 0, 7, 6, 8;  // the first is all direction
  constexpr std::int16_t kKeys[2][3] = {{0, 0, 0}, {0, 19200, 25600}};
  constexpr Index kFloatBytes = 3 * 1024 + 64;
  on_each_instruction_set([&] {
    KvCache<float> cache(1, 3, {.format = CacheFormat::f16, .capacity = 256});
    Workspace workspace;
    cache.append(keys, values, workspace);
    const std::byte* page = cache.page(0, 0).data;
    CHECK(stored_at<float>(page, 4) == 10.0F / 32000);
    CHECK(stored_at<float>(page, 3072) == 1);
    for (Index position = 0; position < 2; ++position) {
      CHECK(stored_at<float>(page, 1024 + 4 * position) == values.row(position).norm() / 32000);
      CHECK(stored_at<float>(page, 2048 + 4 * position) == keys(position, 0));
      for (Index feature = 0; feature < 3; ++feature) {
        CHECK(stored_at<std::int16_t>(page, kFloatBytes + 4 * (feature / 2 * 64 + position) +
                                                2 * (feature % 2)) == kKeys[position][feature]);
        CHECK(stored_at<std::int16_t>(page, kFloatBytes + 4 * 8 * 256 + 4 * feature + 2 * position) ==
              kValues[position][feature]);
      }
    }
  });
}

}  // namespace
}  // namespace gyre::test
