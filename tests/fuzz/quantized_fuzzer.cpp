// Seed it with tests/fixtures/quantized/version-1/quantized.safetensors.
#include <cstdint>
#include <vector>

#include "gyre/io/load.hpp"

namespace {

/// Makes the checksums fit, or no change would get past them.
gyre::detail::Manifest mended_manifest(gyre::detail::Json notes, const gyre::detail::TensorTable& tensors) {
  const gyre::detail::JsonNode node(notes);
  const std::string checksum = gyre::detail::xxh64_of(node["manifest"].text());
  notes["manifest_checksum"] = checksum;
  auto manifest = gyre::detail::read_manifest(notes).value_or(gyre::detail::Manifest());
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.format && tensor.type != "U8") continue;
    const gyre::Index bytes = gyre::detail::QuantizedFile::bytes_of(tensor);
    manifest.checksums[name] = gyre::detail::xxh64_of(tensor.file->header(tensor.offset, bytes, "a tensor"));
  }
  return manifest;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace detail = gyre::detail;
  try {
    detail::Json notes;
    const auto tensors = detail::read_safetensors(
        std::make_shared<detail::ByteSource>(std::as_bytes(std::span(data, size))), &notes);
    const detail::Manifest manifest = mended_manifest(notes, tensors);
    const gyre::Config config = detail::read_model_config(detail::JsonNode(manifest.config), tensors).config;
    const auto reader = std::make_shared<detail::QuantizedReader>(
        std::make_shared<const detail::QuantizedFile>(config, manifest, tensors),
        [](gyre::Index /*bytes*/) {});
    const gyre::Transformer<float> model(config, std::bind_front(&detail::QuantizedReader::open, reader));
    for (const gyre::Index rows : {1, 5}) model.forward(gyre::TokenMatrix::Zero(1, rows));
  } catch (const gyre::Error&) {
    return 0;
  }
  return 0;
}
