#pragma once

#include <map>
#include <optional>
#include <string>

#include "gyre/core/format.hpp"
#include "gyre/io/json/node.hpp"
#include "gyre/io/json/parse.hpp"
#include "gyre/io/quantized/checksum.hpp"

// What the header of a quantized model's file says besides where its tensors lie. docs/quantization.md
// defines the format. Users keep such files: a change to it takes a new version, and each earlier one must
// still open.

namespace gyre::detail {

inline constexpr std::string_view kQuantizedWeights =
    "quantized.safetensors";  // which transformers does not look for
inline constexpr std::string_view kQuantizedVersion = "1";

struct Manifest {
  struct Entry {
    Weights weights;
    std::string
        conditioned_by;  // the matrix under whose name the conditioning of its inputs is stored, if any
  };

  Weights weights = Weights::q4;  // the coarsest
  Json config = nullptr;
  Json generation_config = nullptr;
  std::map<std::string, Entry> matrices = {};
  std::map<std::string, std::string> checksums = {};  // of every tensor
};

inline std::string xxh64_of(std::string_view text) {
  return Checksum().add(std::as_bytes(std::span(text))).text();
}

/// For the header's "__metadata__".
inline std::map<std::string, std::string> notes_of(const Manifest& manifest) {
  nlohmann::json matrices = nlohmann::json::object();
  for (const auto& [name, entry] : manifest.matrices)
    matrices[name] = {{"format", name_of(entry.weights)}, {"conditioned_by", entry.conditioned_by}};
  const nlohmann::json all{{"weights", name_of(manifest.weights)},
                           {"config", manifest.config},
                           {"generation_config", manifest.generation_config},
                           {"matrices", matrices},
                           {"checksums", manifest.checksums}};
  const std::string text = all.dump();
  return {{"gyre_quantized", std::string(kQuantizedVersion)},
          {"manifest", text},
          {"manifest_checksum", xxh64_of(text)}};
}

inline Weights read_quantized_weights(const JsonNode& name) {
  for (const Weights weights : {Weights::q8, Weights::q6}) {
    if (name.text() == name_of(weights)) return weights;
  }
  name.expect(name.text() == name_of(Weights::q4), "q8, q6 or q4");
  return Weights::q4;
}

/// Empty if the notes are not those of a quantized model.
inline std::optional<Manifest> read_manifest(const Json& metadata) {
  if (!metadata.contains("gyre_quantized") && !metadata.contains("manifest_checksum")) return std::nullopt;
  const JsonNode notes(metadata, "__metadata__");
  const std::string_view version = notes["gyre_quantized"].text();
  require(version == kQuantizedVersion,
          "it is a quantized model of version {}, and this gyre reads up to version {}; use a newer gyre",
          printable(version), kQuantizedVersion);
  const std::string_view text = notes["manifest"].text_or("");
  require(xxh64_of(text) == notes["manifest_checksum"].text_or(""),
          "it is damaged: its manifest does not match its checksum{}", kFetchAgain);
  const Json json = parse_json_object(text);
  const JsonNode all(json, "manifest");
  const auto settings = [](const JsonNode& keys) {
    keys.expect(keys.is_null() || keys.json().is_object(), "an object");
    return keys.json();
  };
  Manifest manifest{read_quantized_weights(all["weights"]), settings(all["config"]),
                    settings(all["generation_config"])};
  for (const auto& [name, entry] : all["matrices"].members()) {
    manifest.matrices[std::string(name)] = {read_quantized_weights(entry["format"]),
                                            std::string(entry["conditioned_by"].text())};
  }
  for (const auto& [name, checksum] : all["checksums"].members())
    manifest.checksums[std::string(name)] = checksum.text();
  return manifest;
}

}  // namespace gyre::detail
