// Linux's grant lasts as long as the process, so these steps are one test, in a program of their own.
#include <array>
#include <csignal>
#include <cstdint>
#include <thread>

#include "gyre/kernels/linear.hpp"
#include "support/catch.hpp"
#include "support/matrices.hpp"

namespace gyre::test {
namespace {

#if defined(GYRE_X86) && defined(__linux__)
bool tiles_are_granted() {
  std::uint64_t features = 0;
  REQUIRE(syscall(SYS_arch_prctl, /*ARCH_GET_XCOMP_PERM*/ 0x1022, &features) == 0);
  return (features >> 18 & 1U) != 0;
}

using TileConfig = std::array<std::uint8_t, 64>;

[[gnu::target("amx-tile")]] TileConfig exchange_tile_config(const TileConfig& next) {
  TileConfig last{};
  _tile_storeconfig(last.data());
  _tile_loadconfig(next.data());
  return last;
}

TEST_CASE("The matrix unit is asked for late, may be refused, and is left as it was found") {
  if (!is_available(InstructionSet::amx)) {
    CHECK_ERROR(set_instruction_set(InstructionSet::amx), "amx is not available");
    return;
  }
  const auto x = Random(1).matrix<float>(40, 70);
  const auto weight = Random(2).matrix<Eigen::bfloat16>(200, 70);
  const Matrix<float> expected = reference::linear(x, weight);
  const auto through = [&](const Linear<float>& layer, ThreadPool* pool = nullptr) {
    Matrix<float> out(x.rows(), weight.rows());
    Workspace workspace(pool);
    layer.apply(x, out, workspace);
    return out;
  };
  set_instruction_set(InstructionSet::amx);
  ThreadPool pool(3);  // its threads are older than the grant
  const auto halves = Linear<float>::from_out_in(weight);
  CHECK(distance(through(Linear<float>::from_out_in(weight.cast<float>())), expected) < kTolerance<float>);
  CHECK(!tiles_are_granted());

  static std::array<std::byte, 8192> too_small;
  stack_t stack{.ss_sp = too_small.data(), .ss_flags = 0, .ss_size = too_small.size()};
  stack_t original{};
  REQUIRE(sigaltstack(&stack, &original) == 0);
  CHECK(distance(through(halves), expected) < kTolerance<float>);
  CHECK(!tiles_are_granted());
  CHECK(instruction_set() == InstructionSet::avx512_bf16);
  REQUIRE(sigaltstack(&original, nullptr) == 0);

  set_instruction_set(InstructionSet::amx);
  Matrix<float> first;
  std::jthread([&] { first = through(halves); }).join();
  CHECK(distance(first, expected) < kTolerance<float>);
  CHECK(tiles_are_granted());
  CHECK(same_bits(through(halves, &pool), first));

  TileConfig hosts{1};  // palette 1, and one register of 3 rows of 8 bytes
  hosts[16] = 8;
  hosts[48] = 3;
  CHECK(exchange_tile_config(hosts) == TileConfig{});
  CHECK(same_bits(through(halves), first));
  CHECK(exchange_tile_config({}) == hosts);
}
#else
TEST_CASE("There is no matrix unit") { CHECK(!is_available(InstructionSet::amx)); }
#endif

}  // namespace
}  // namespace gyre::test
