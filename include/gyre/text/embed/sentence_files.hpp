#pragma once

#include <filesystem>
#include <map>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/io/config/config_files.hpp"
#include "gyre/io/config/sentence_modules.hpp"
#include "gyre/text/embed/stages.hpp"

// What sentence-transformers saves around a model.

namespace gyre::detail {

/// Calls `read` with the keys of a file, which need not exist.
template <class Read>
auto read_keys_of(const std::filesystem::path& file, const Read& read) {
  const Json keys = is_listed(file) ? read_settings(file, kConfigLimits) : Json::object();
  return within(path_text(file), [&] { return read(JsonNode(keys)); });
}

/// An item of modules.json.
struct SentenceModule {
  std::string type;  // the name of its class
  std::filesystem::path folder;
};

inline SentenceModule read_module(const JsonNode& module, const std::filesystem::path& top) {
  const std::string_view type = module["type"].text();
  const std::string_view name = module["path"].text();
  require(type.starts_with("sentence_transformers."), "gyre has no stage {}", in_quotes(type));
  module["path"].expect(
      name.find_first_of(std::string_view("/\\:\0", 4)) == std::string_view::npos && name != "..",
      "a folder in the model's own");
  return {std::string(type.substr(type.rfind('.') + 1)), name.empty() ? top : path_in(top, name)};
}

/// None if the folder has no modules.json. `check` is given them, to refuse what its caller cannot run.
inline std::vector<SentenceModule> read_modules(const std::filesystem::path& folder,
                                                void (*check)(const std::vector<SentenceModule>&)) {
  std::vector<SentenceModule> modules;
  with_sentence_modules(folder, [&](const JsonNode& list) {
    for (const JsonNode& item : list.items()) modules.push_back(read_module(item, folder));
    check(modules);
  });
  return modules;
}

inline void require_embedding_stages(const std::vector<SentenceModule>& modules) {
  for (const auto& [index, module] : std::views::enumerate(modules)) {
    const std::string& type = module.type;
    const bool fits = index == 0   ? type == "Transformer"
                      : index == 1 ? type == "Pooling"
                                   : type == "Dense" || type == "Normalize" || type == "Dropout";
    require(fits, "stage {} is {}; gyre runs Transformer, Pooling, and then any Dense and Normalize", index,
            in_quotes(type));
  }
  require(modules.size() >= 2, "it has no Pooling stage");
}

inline void require_model_alone(const std::vector<SentenceModule>& modules) {
  for (const SentenceModule& module : modules)
    require(module.type == "Transformer", "it has the stage {}; gyre classifies with the model's own head",
            in_quotes(module.type));
}

inline PoolingStage read_pooling_in(const std::filesystem::path& folder) {
  const std::filesystem::path file = path_in(folder, "config.json");
  require(is_listed(file), "{}: there is no such file, though modules.json names its folder",
          path_text(file));
  return read_keys_of(file, read_pooling);
}

/// The stages after the pooling, which gives vectors of this `width`.
inline std::vector<VectorStage> read_vector_stages(const std::vector<SentenceModule>& modules, Index width) {
  std::vector<VectorStage> stages;
  for (const SentenceModule& module : modules) {
    if (module.type != "Dense" && module.type != "Normalize") continue;
    stages.push_back(read_keys_of(path_in(module.folder, "config.json"), [&](const JsonNode& settings) {
      for (const char* key : {"module_input_name", "module_output_name"}) {
        if (settings[key].text_or("sentence_embedding") != "sentence_embedding") settings[key].refuse();
      }
      return module.type == "Dense" ? read_dense(settings, module.folder, width) : normalize_stage(width);
    }));
    width = stages.back().width;
  }
  return stages;
}

/// config_sentence_transformers.json
struct SentenceSettings {
  std::map<std::string, std::string> prompts = {{"query", ""}, {"document", ""}};
  std::string default_prompt = {};
  Index most_dimensions = 0;  // a longer vector is cut to these
};

/// `model_type` is the class of sentence-transformers that the caller stands for.
inline SentenceSettings read_sentence_settings(const std::filesystem::path& folder,
                                               std::string_view model_type) {
  return read_keys_of(path_in(folder, "config_sentence_transformers.json"), [&](const JsonNode& settings) {
    if (settings["model_type"].text_or(model_type) != model_type) settings["model_type"].refuse();
    SentenceSettings read{.most_dimensions =
                              settings["truncate_dim"].integer_or(kMaxVocabulary, 1, kMaxVocabulary)};
    for (const auto& [name, prompt] : settings["prompts"].members())
      read.prompts[std::string(name)] = prompt.text_or("");
    if (const JsonNode name = settings["default_prompt_name"]; !name.is_null()) {
      const auto found = read.prompts.find(std::string(name.text()));
      name.expect(found != read.prompts.end(), "the name of one of the prompts");
      read.default_prompt = found->second;
    }
    return read;
  });
}

}  // namespace gyre::detail
