#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "gyre/io/folder.hpp"
#include "gyre/io/json.hpp"
#include "gyre/io/model_config.hpp"

namespace gyre::detail {

/// The keys of a model's config, gathered from the places that have some. A later place overrides.
class ConfigKeys {
 public:
  void add(const std::string& place, nlohmann::json keys) {
    if (keys.empty()) return;
    places_ += (places_.empty() ? "" : " with ") + place;
    for (auto entry = keys.begin(); entry != keys.end(); ++entry) keys_[entry.key()] = std::move(*entry);
  }

  void add_file(const std::filesystem::path& path) {
    nlohmann::json keys = read_json_file(path, parse_config);
    require(!keys.empty(), path_text(path), ": it has no keys");
    add(path_text(path), std::move(keys));
  }

  void add_folder(const std::filesystem::path& folder) {
    if (is_listed(folder / "config.json")) add_file(folder / "config.json");
    if (const auto path = folder / "generation_config.json"; is_listed(path)) generation_config_ = path;
  }

  void add_callers(const std::string& text) {
    const std::string place = "LoadOptions::config_json";
    if (!text.empty()) add(place, within(place, [&] { return parse_config(text); }));
  }

  [[nodiscard]] const std::string& places() const { return places_; }
  [[nodiscard]] Settings settings() const { return Settings(keys_); }

  /// `model` is what an error calls the checkpoint.
  [[nodiscard]] FamilyConfig read(const std::string& model, const TensorTable& tensors) const {
    require(!keys_.empty(), model, ": it has no config; put a config.json beside the weights, or give ",
            "LoadOptions::config");
    FamilyConfig result = within(places_, [&] { return read_model_config(settings(), tensors); });
    if (generation_config_) {
      const nlohmann::json keys = read_json_file(*generation_config_, parse_config);
      within(path_text(*generation_config_), [&] { add_stop_tokens(Settings(keys), result.config); });
    }
    return result;
  }

 private:
  nlohmann::json keys_ = nlohmann::json::object();
  std::string places_;
  std::optional<std::filesystem::path> generation_config_;
};

}  // namespace gyre::detail
