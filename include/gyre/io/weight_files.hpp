#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "gyre/io/safetensors.hpp"
#include "gyre/io/torch_archive.hpp"

namespace gyre::detail {

/// What a checkpoint's weight files hold, short of the numbers.
struct WeightFiles {
  TensorTable tensors = {};
  JsonDocument config = {};  // a training checkpoint's own
  Index bytes = 0;
};

/// Tells the format by the first bytes. As a safetensors length, each signature would be over the limit.
inline WeightFiles read_weight_file(const std::shared_ptr<ByteSource>& file, const std::string& state_dict) {
  require(file->size() > 0, "it is empty{}", kFetchAgain);
  require(!file->starts_with("GGUF"), "it is a GGUF model, which gyre does not read{}", kUseOriginalModel);
  require(!file->starts_with("\x80\x02\x8a\x0a"),
          "it is in the format of PyTorch before 1.6; load it and write it again with torch.save");
  require(!file->starts_with("<!DO") && !file->starts_with("<!do") && !file->starts_with("<htm"),
          "it is a web page, not the model; download the file itself");
  if (!file->starts_with(ZipArchive::kSignature))
    return {.tensors = read_safetensors(file), .bytes = file->size()};
  TorchArchive archive(file);
  return {archive.tensors(state_dict), archive.config(), file->size()};
}

inline WeightFiles read_weight_file(const std::filesystem::path& path, const std::string& state_dict) {
  return within(path_text(path),
                [&] { return read_weight_file(std::make_shared<ByteSource>(path), state_dict); });
}

/// Each shard's name, with one of the entries that name it.
inline JsonMembers list_shards(const Settings& weight_map) {
  require(!weight_map.empty(), "it has no \"weight_map\"; give the model's folder or its weights file");
  require(std::ssize(weight_map.members()) <= kMaxTensors, "it has more tensors than the limit, {}",
          kMaxTensors);
  JsonMembers shards;
  for (const auto& [tensor, entry] : weight_map.members()) {
    require(entry->is(JsonKind::string), "the shard of {} must be a file name", in_quotes(tensor));
    const std::string_view shard = entry->text();
    require(shard.find_first_of(std::string_view("/\\:\0", 4)) == std::string_view::npos && shard != ".." &&
                !shard.empty(),
            "the shard {} must be a file in the index's own folder", in_quotes(shard));
    shards[entry->text()] = entry;
    require(std::ssize(shards) <= kMaxShards, "it names more shards than the limit, {}", kMaxShards);
  }
  return shards;
}

inline WeightFiles read_shards(const std::filesystem::path& index_path) {
  const std::string index_name = path_text(index_path);
  const std::filesystem::path folder = index_path.parent_path();
  JsonDocument index;
  Settings weight_map;
  const JsonMembers shards = within(index_name, [&] {
    index = parse_json_object(read_small_file(index_path));
    weight_map = Settings(index.root()).object("weight_map");
    return list_shards(weight_map);
  });
  WeightFiles all;
  for (const auto& listed : shards) {
    const std::filesystem::path path = path_in(folder, listed.first);
    std::error_code error;
    require(std::filesystem::exists(path, error),
            "{}: the shard {} is missing; download it into the same folder", index_name,
            in_quotes(listed.first));
    WeightFiles shard = read_weight_file(path, "");
    for (const auto& [tensor, entry] : weight_map.members()) {
      if (entry->text() != listed.first || shard.tensors.contains(std::string(tensor))) continue;
      fail("{}: it lacks {}, which the index puts there{}", path_text(path), in_quotes(tensor), kFetchAgain);
    }
    within(index_name, [&] {
      for (auto& entry : shard.tensors) add_tensor(all.tensors, entry.first, std::move(entry.second));
    });
    all.bytes = checked_size(all.bytes + shard.bytes);
  }
  return all;
}

}  // namespace gyre::detail
