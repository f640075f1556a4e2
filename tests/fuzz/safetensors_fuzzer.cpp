// Seed it with the .safetensors files in tests/fixtures.
#include "gyre/io/safetensors/header.hpp"

#include <cstdint>

#include "fuzz/weight_file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return gyre::test::fuzz_weight_file(std::as_bytes(std::span(data, size)), gyre::detail::read_safetensors);
}
