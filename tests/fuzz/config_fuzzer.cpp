// Any bytes either are refused as a config.json, or give a valid Config.
// Seed it with the config files and the shard index in tests/fixtures.
#include <cstdint>
#include <cstdlib>

#include "gyre/io/config/generation_config.hpp"
#include "gyre/io/config/model_config.hpp"
#include "gyre/io/tensors/rename.hpp"
#include "gyre/io/weight_files.hpp"
#include "gyre/model/parameters.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace gyre::detail;
  gyre::Config config;
  try {
    const Json keys = parse_settings({reinterpret_cast<const char*>(data), size});
    const JsonNode settings(keys);
    if (!settings["weight_map"].is_absent()) list_shards(settings);
    read_generation_defaults(settings);
    const auto file = std::make_shared<ByteSource>(std::span<const std::byte>());
    TensorTable tensors{{"module.blocks.0.ffn.router.weight", {.file = file, .shape = {3, 8}}}};

    config = read_model_config(settings, renamed(std::move(tensors), NameMap(settings), {})).config;
  } catch (const gyre::Error&) {
    return 0;
  }
  if (config.layers() > 2) config.blocks.resize(2);  // counting is slow under sanitizers
  const gyre::ParameterCounts counts = gyre::parameter_counts(config);
  if (counts.active_min <= 0 || counts.active_min > counts.active_max || counts.active_max > counts.total)
    std::abort();
  return 0;
}
