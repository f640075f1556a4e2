#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/io/quantized/manifest.hpp"
#include "gyre/io/safetensors/header.hpp"
#include "gyre/io/torch/archive.hpp"

namespace gyre::detail {

/// What a checkpoint's weight files hold, short of the numbers.
struct WeightFiles {
  TensorTable tensors = {};
  Json config = nullptr;  // a training checkpoint's own
  Index bytes = 0;
  std::vector<FileStamp> stamps = {};     // of the files, an index included
  std::optional<Manifest> manifest = {};  // a quantized model's
};

/// Tells the format by the first bytes. As a safetensors length, each signature would be over the limit.
inline WeightFiles read_weight_file(const std::shared_ptr<ByteSource>& file, const std::string& state_dict) {
  require(file->size() > 0, "it is empty{}", kFetchAgain);
  require(!file->starts_with("GGUF"), "it is a GGUF model, which gyre does not read{}", kUseOriginalModel);
  require(!file->starts_with("\x80\x02\x8a\x0a"),
          "it is in the format of PyTorch before 1.6; load it and write it again with torch.save");
  require(!file->starts_with("<!DO") && !file->starts_with("<!do") && !file->starts_with("<htm"),
          "it is a web page, not the model; download the file itself");
  if (!file->starts_with(ZipArchive::kSignature)) {
    Json notes;
    return {
        .tensors = read_safetensors(file, &notes), .bytes = file->size(), .manifest = read_manifest(notes)};
  }
  TorchArchive archive(file);
  return {archive.tensors(state_dict), archive.config(), file->size()};
}

inline WeightFiles read_weight_file(const std::filesystem::path& path, const std::string& state_dict) {
  const FileStamp stamp(path);
  WeightFiles read = within(path_text(path),
                            [&] { return read_weight_file(std::make_shared<ByteSource>(path), state_dict); });
  read.stamps = {stamp};
  return read;
}

/// The tensors that an index puts in each shard, by the shard's name.
using ShardContents = std::map<std::string, std::vector<std::string>>;

inline ShardContents list_shards(const JsonNode& index) {
  const JsonNode weight_map = index["weight_map"];
  require(!weight_map.object().empty(),
          "it has no \"weight_map\"; give the model's folder or its weights file");
  require(weight_map.size() <= kMaxTensors, "it has more tensors than the limit, {}", kMaxTensors);
  ShardContents shards;
  for (const auto& [tensor, entry] : weight_map.members()) {
    const std::string_view shard = entry.text();
    require(shard.find_first_of(std::string_view("/\\:\0", 4)) == std::string_view::npos && shard != ".." &&
                !shard.empty(),
            "the shard {} must be a file in the index's own folder", in_quotes(shard));
    shards[std::string(shard)].emplace_back(tensor);
    require(std::ssize(shards) <= kMaxShards, "it names more shards than the limit, {}", kMaxShards);
  }
  return shards;
}

/// `folder` holds the shards.
inline WeightFiles read_shards(const std::filesystem::path& index_path, const std::filesystem::path& folder) {
  const std::string index_name = path_text(index_path);
  WeightFiles all{.stamps = {FileStamp(index_path)}};
  const Json index = read_settings(index_path);
  for (const auto& [name, listed] : within(index_name, [&] { return list_shards(JsonNode(index)); })) {
    const std::filesystem::path path = path_in(folder, name);
    std::error_code error;
    require(std::filesystem::exists(path, error),
            "{}: the shard {} is missing; download it into the same folder", index_name, in_quotes(name));
    WeightFiles shard = read_weight_file(path, "");
    for (const std::string& tensor : listed) {
      if (shard.tensors.contains(tensor)) continue;
      fail("{}: it lacks {}, which the index puts there{}", path_text(path), in_quotes(tensor), kFetchAgain);
    }
    within(index_name, [&] {
      for (auto& entry : shard.tensors) add_tensor(all.tensors, entry.first, std::move(entry.second));
    });
    all.stamps.append_range(shard.stamps);
    all.bytes = checked_size(all.bytes + shard.bytes);
  }
  return all;
}

}  // namespace gyre::detail
