#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "gyre/io/safetensors.hpp"
#include "gyre/io/torch_archive.hpp"

namespace gyre::detail {

/// What a checkpoint's weight files hold, short of the numbers.
struct WeightFiles {
  TensorTable tensors = {};
  nlohmann::json config = nlohmann::json::object();  // a training checkpoint's own
  Index bytes = 0;
};

/// Tells the format by the first bytes. As a safetensors length, each signature would be over the limit.
inline WeightFiles read_weight_file(const std::shared_ptr<ByteSource>& file, const std::string& state_dict) {
  require(file->size() > 0, "it is empty", kFetchAgain);
  require(!file->starts_with("GGUF"), "it is a GGUF model, which gyre does not read", kUseOriginalModel);
  require(!file->starts_with("\x80\x02\x8a\x0a"), "it is in the format of PyTorch before 1.6; ",
          "load it and write it again with torch.save");
  require(!file->starts_with("<!DO") && !file->starts_with("<!do") && !file->starts_with("<htm"),
          "it is a web page, not the model; download the file itself");
  if (!file->starts_with(ZipArchive::kSignature))
    return {.tensors = read_safetensors(file), .bytes = file->size()};
  const TorchArchive archive(file);
  return {archive.tensors(state_dict), archive.config(), file->size()};
}

inline WeightFiles read_weight_file(const std::filesystem::path& path, const std::string& state_dict) {
  return within(path_text(path),
                [&] { return read_weight_file(std::make_shared<ByteSource>(path), state_dict); });
}

/// Each shard's name, with the tensors that the index puts in it.
inline std::map<std::string, std::vector<std::string>> list_shards(const nlohmann::json& index) {
  const nlohmann::json* weight_map = Settings(index).object("weight_map");
  require(weight_map != nullptr, "it has no \"weight_map\"; give the model's folder or its weights file");
  std::map<std::string, std::vector<std::string>> shards;
  for (auto entry = weight_map->begin(); entry != weight_map->end(); ++entry) {
    if (!entry->is_string()) fail("the shard of ", in_quotes(entry.key()), " must be a file name");
    const auto shard = entry->get<std::string>();
    if (shard.find_first_of(std::string_view("/\\:\0", 4)) != std::string::npos || shard == ".." ||
        shard.empty()) {
      fail("the shard ", in_quotes(shard), " must be a file in the index's own folder");
    }
    shards[shard].push_back(entry.key());
    require(std::ssize(shards) <= kMaxShards, "it names more shards than the limit, ", kMaxShards);
  }
  return shards;
}

inline WeightFiles read_shards(const std::filesystem::path& index_path) {
  const std::string index_name = path_text(index_path);
  const auto shards = [&] {
    const nlohmann::json index = read_json_file(index_path, parse_json_object);
    return within(index_name, [&] { return list_shards(index); });
  }();
  WeightFiles all;
  for (const auto& [name, listed] : shards) {
    const std::filesystem::path path = index_path.parent_path() / std::u8string(name.begin(), name.end());
    std::error_code error;
    require(std::filesystem::exists(path, error), index_name, ": the shard ", in_quotes(name),
            " is missing; download it into the same folder");
    WeightFiles shard = read_weight_file(path, "");
    for (const std::string& tensor : listed) {
      if (shard.tensors.contains(tensor)) continue;
      fail(path_text(path), ": it lacks ", in_quotes(tensor), ", which the index puts there", kFetchAgain);
    }
    within(index_name, [&] {
      for (auto& entry : shard.tensors) add_tensor(all.tensors, entry.first, std::move(entry.second));
    });
    all.bytes = checked_size(all.bytes + shard.bytes);
  }
  return all;
}

}  // namespace gyre::detail
