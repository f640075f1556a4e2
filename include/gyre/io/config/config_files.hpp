#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "gyre/io/config/generation_config.hpp"
#include "gyre/io/config/model_config.hpp"
#include "gyre/io/folder.hpp"
#include "gyre/io/json/parse.hpp"

namespace gyre::detail {

inline constexpr JsonLimits kConfigLimits{.bytes = kMaxConfigBytes};

/// The keys of a model's config, gathered from the places that have some. A later place overrides.
class ConfigKeys {
 public:
  void add(std::string_view place, Json keys) {
    if (keys.empty()) return;
    require(std::ssize(keys) <= kMaxConfigKeys, "{}: it has more than {} keys", place, kMaxConfigKeys);
    places_ = std::format("{}{}{}", places_, places_.empty() ? "" : " with ", place);
    keys_.get_ref<Json::object_t&>().reserve(keys_.size() + keys.size());  // growing would copy every value
    for (auto& [key, value] : keys.get_ref<Json::object_t&>()) keys_[key] = std::move(value);
  }

  void add_file(const std::filesystem::path& path) {
    const std::string name = path_text(path);
    Json keys = read_settings(path, kConfigLimits);
    require(!keys.empty(), "{}: it has no keys", name);
    add(name, std::move(keys));
  }

  void add_folder(const std::filesystem::path& folder) {
    if (folder_lists(folder, "config.json")) add_file(path_in(folder, "config.json"));
    if (folder_lists(folder, "generation_config.json"))
      generation_config_ = path_in(folder, "generation_config.json");
  }

  /// For a caller whose own Config replaces the folder's config.json, which then need not even be valid.
  void add_folder_if_it_names_weights(const std::filesystem::path& folder) {
    if (!folder_lists(folder, "config.json")) return;
    const std::filesystem::path path = path_in(folder, "config.json");
    if (within(path_text(path), [&] { return read_whole_file(path); }).contains("transformers_weights"))
      add_file(path);
  }

  /// The keys of a generation_config.json that is not a file, or null.
  void set_generation_keys(Json keys) { generation_keys_ = std::move(keys); }

  void add_callers(std::string_view text) {
    constexpr std::string_view kPlace = "LoadOptions::config_json";
    if (!text.empty()) add(kPlace, within(kPlace, [&] { return parse_settings(text, kConfigLimits); }));
  }

  [[nodiscard]] const std::string& places() const { return places_; }
  [[nodiscard]] JsonNode settings() const { return JsonNode(keys_); }

  /// `model` is what an error calls the checkpoint.
  [[nodiscard]] FamilyConfig read(const std::string& model, const TensorTable& tensors) const {
    require(!keys_.empty(),
            "{}: it has no config; put a config.json beside the weights, or give LoadOptions::config", model);
    FamilyConfig result = within(places_, [&] { return read_model_config(settings(), tensors); });
    const auto read_generation = [&](const JsonNode& generation) {
      add_stop_tokens(generation, result.config);
      result.config.generation = read_generation_defaults(generation);
    };
    if (!generation_config_.empty()) {
      const Json keys = read_settings(generation_config_, kConfigLimits);
      within(path_text(generation_config_), [&] { read_generation(JsonNode(keys)); });
    } else if (!generation_keys_.is_null()) {
      within(places_, [&] { read_generation(JsonNode(generation_keys_, "generation_config")); });
    } else if (result.family != kNativeFamily) {  // as in transformers, the config stands in for that file
      within(places_, [&] { read_generation(settings()); });
    }
    return result;
  }

 private:
  Json keys_ = Json::object();
  std::string places_;
  std::filesystem::path generation_config_;
  Json generation_keys_ = nullptr;
};

}  // namespace gyre::detail
