// Seed it with the .pt files in tests/fixtures.
#include <cstdint>

#include "fuzz/weight_file.hpp"
#include "gyre/io/torch/archive.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return gyre::test::fuzz_weight_file(std::as_bytes(std::span(data, size)), [](const auto& file) {
    return gyre::detail::TorchArchive(file).tensors();
  });
}
