#pragma once

#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "gyre/io/verify.hpp"
#include "io/file_builders.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"
#include "support/matrices.hpp"

namespace gyre::test {

using Path = std::filesystem::path;

inline const Path kNative = GYRE_FIXTURES "/files/native";
inline const Path kFamilyFolders = GYRE_FIXTURES "/families";

/// What two layers of f32 arithmetic may differ by between gyre and PyTorch.
inline constexpr double kLogitTolerance = 1e-5;

inline std::string read_file(const Path& path) {
  std::ifstream file(path, std::ios::binary);
  REQUIRE(file.is_open());
  return {std::istreambuf_iterator<char>(file), {}};
}

/// A folder that lasts as long as this object.
class ModelFolder {
 public:
  ModelFolder() { std::filesystem::create_directory(path_); }
  explicit ModelFolder(const Path& original) { std::filesystem::copy(original, path_); }
  ModelFolder(const ModelFolder&) = delete;
  ModelFolder& operator=(const ModelFolder&) = delete;
  ~ModelFolder() { std::filesystem::remove_all(path_); }

  [[nodiscard]] const Path& path() const { return path_; }

  void write(const Path& name, const std::string& content) const {
    std::filesystem::create_directories((path_ / name).parent_path());
    std::ofstream(path_ / name, std::ios::binary) << content;
  }

 private:
  Path path_ = std::filesystem::temp_directory_path() / ("gyre-io-" + std::to_string(std::random_device()()));
};

struct RawTensor {
  std::string type;
  std::vector<Index> shape;
  std::string data;
};

using RawTensors = std::map<std::string, RawTensor>;

template <class Number>
std::string raw_numbers(const std::vector<Number>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)};
}

inline RawTensors tensors_in(const Path& folder) {
  const std::string file = read_file(folder / "model.safetensors");
  const std::size_t length = detail::FieldReader(file).number(8);
  nlohmann::json header = nlohmann::json::parse(file.substr(8, length));
  header.erase("__metadata__");
  RawTensors tensors;
  for (const auto& [name, entry] : header.items()) {
    const std::vector<std::size_t> range = entry["data_offsets"];
    tensors[name] = {entry["dtype"], entry["shape"], file.substr(8 + length + range[0], range[1] - range[0])};
  }
  return tensors;
}

/// A safetensors file whose data is not aligned. `gap` bytes of a tensor "gap" belong before its data.
inline std::string safetensors_of(const RawTensors& tensors, std::uint64_t gap = 0) {
  nlohmann::json header = nlohmann::json::object();
  if (gap > 0) header["gap"] = {{"dtype", "U8"}, {"shape", {gap}}, {"data_offsets", {0, gap}}};
  std::string data;
  for (const auto& [name, tensor] : tensors) {
    const std::uint64_t first = gap + data.size();
    data += tensor.data;
    header[name] = {
        {"dtype", tensor.type}, {"shape", tensor.shape}, {"data_offsets", {first, gap + data.size()}}};
  }
  const std::string text = header.dump();
  return safetensors_of(text.size() % 2 == 0 ? text + ' ' : text, data);
}

/// Options that give a fixture's config, with some keys changed.
inline LoadOptions config_of(const Path& folder, const std::string& changes = "{}") {
  nlohmann::json config = nlohmann::json::parse(read_file(folder / "config.json"));
  config.update(nlohmann::json::parse(changes));
  return {.config_json = config.dump()};
}

inline Transformer<float> load_bytes(const std::string& file,
                                     const LoadOptions& options = config_of(kNative)) {
  return load(Checkpoint(bytes_of(file), options), options);
}

inline Sample sample_in(const std::string& folder) {
  const nlohmann::json file = fixture("files/" + folder + "/sample");
  nlohmann::json rows = nlohmann::json::array();
  for (const nlohmann::json& sequence : file["logits"])
    rows.insert(rows.end(), sequence.begin(), sequence.end());
  return {matrix_from<Token>(file["input_ids"]), matrix_from<float>(rows)};
}

/// Whether this is the model in fixtures/files/native.
inline bool is_the_native_model(const Transformer<float>& model) {
  const Sample sample = sample_in("native");
  return distance(model.forward(sample.ids).logits, sample.logits) < kLogitTolerance;
}

/// For any of the fixtures, which share a vocabulary.
inline bool have_same_logits(const Transformer<float>& left, const Transformer<float>& right) {
  const TokenMatrix ids = sample_in("native").ids;
  return same_bits(left.forward(ids).logits, right.forward(ids).logits);
}

}  // namespace gyre::test
