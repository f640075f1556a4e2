// The input is the pickle of a sound archive. Seed it with the data.pkl of each .pt file in tests/fixtures.
#include <cstdint>
#include <cstdlib>
#include <string>

#include "fuzz/weight_file.hpp"
#include "gyre/io/torch/archive.hpp"
#include "io/file_builders.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::map<std::string, std::string> members{{"a/data.pkl", {reinterpret_cast<const char*>(data), size}}};
  for (int key = 0; key < 20; ++key) members["a/data/" + std::to_string(key)].resize(1024);
  const std::string zip = gyre::test::zip_of(members);
  return gyre::test::fuzz_weight_file(gyre::test::bytes_of(zip), [](const auto& file) {
    gyre::detail::TorchArchive archive(file);
    const gyre::detail::Json config = archive.config();
    if (!config.is_null() && !config.is_object()) std::abort();
    return archive.tensors();
  });
}
