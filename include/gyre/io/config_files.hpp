#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <string_view>

#include "gyre/io/folder.hpp"
#include "gyre/io/json.hpp"
#include "gyre/io/model_config.hpp"

namespace gyre::detail {

/// The keys of a model's config, gathered from the places that have some. A later place overrides.
class ConfigKeys {
 public:
  void add(std::string_view place, JsonDocument keys) {
    if (keys.root().empty()) return;
    places_ = std::format("{}{}{}", places_, places_.empty() ? "" : " with ", place);
    settings_.add(keys.root());
    documents_.at(count_++) = std::move(keys);
  }

  void add_file(const std::filesystem::path& path) {
    const std::string name = path_text(path);
    JsonDocument keys = read_config_file(path);
    require(!keys.root().empty(), "{}: it has no keys", name);
    add(name, std::move(keys));
  }

  void add_folder(const std::filesystem::path& folder) {
    if (folder_lists(folder, "config.json")) add_file(path_in(folder, "config.json"));
    if (folder_lists(folder, "generation_config.json"))
      generation_config_ = path_in(folder, "generation_config.json");
  }

  void add_callers(std::string_view text) {
    constexpr std::string_view kPlace = "LoadOptions::config_json";
    if (!text.empty()) add(kPlace, within(kPlace, [&] { return parse_config(text); }));
  }

  [[nodiscard]] const std::string& places() const { return places_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }

  /// `model` is what an error calls the checkpoint.
  [[nodiscard]] FamilyConfig read(const std::string& model, const TensorTable& tensors) const {
    require(!settings_.empty(),
            "{}: it has no config; put a config.json beside the weights, or give LoadOptions::config", model);
    FamilyConfig result = within(places_, [&] { return read_model_config(settings_, tensors); });
    if (!generation_config_.empty()) {
      const JsonDocument keys = read_config_file(generation_config_);
      within(path_text(generation_config_), [&] { add_stop_tokens(Settings(keys.root()), result.config); });
    }
    return result;
  }

 private:
  std::array<JsonDocument, 3> documents_;  // a file's, an archive's and the caller's
  std::size_t count_ = 0;
  Settings settings_;
  std::string places_;
  std::filesystem::path generation_config_;
};

}  // namespace gyre::detail
