// Seed it with the .safetensors files in tests/fixtures.
#include "gyre/io/safetensors/header.hpp"

#include <cstdint>

#include "fuzz/weight_file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto parse = [](const auto& file) { return gyre::detail::read_safetensors(file); };
  return gyre::test::fuzz_weight_file(std::as_bytes(std::span(data, size)), parse);
}
