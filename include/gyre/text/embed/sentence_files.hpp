#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/io/config/config_files.hpp"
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

/// The model first and the pooling second; none if the folder has no modules.json.
inline std::vector<SentenceModule> read_modules(const std::filesystem::path& folder) {
  const std::filesystem::path file = path_in(folder, "modules.json");
  if (!is_listed(file)) return {};
  return within(path_text(file), [&] {
    const Json list = parse_json(read_whole_file(file, kMaxConfigBytes));
    const JsonNode node(list);
    std::vector<SentenceModule> modules;
    for (const JsonNode& item : node.items()) {
      const std::string& type = modules.emplace_back(read_module(item, folder)).type;
      const bool fits = modules.size() == 1   ? type == "Transformer"
                        : modules.size() == 2 ? type == "Pooling"
                                              : type == "Dense" || type == "Normalize" || type == "Dropout";
      require(fits, "stage {} is {}; gyre runs Transformer, Pooling, and then any Dense and Normalize",
              modules.size() - 1, in_quotes(type));
    }
    require(modules.size() >= 2, "it has no Pooling stage");
    return modules;
  });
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

/// How texts go into the model.
struct SentenceInput {
  std::optional<Index> max_tokens;
  bool lowercase = false;
};

inline SentenceInput read_sentence_input(const std::filesystem::path& folder) {
  std::filesystem::path file = path_in(folder, "sentence_bert_config.json");
  for (const char* family : {"roberta", "distilbert", "xlm-roberta"}) {  // as early versions named it
    if (!is_listed(file)) file = path_in(folder, std::format("sentence_{}_config.json", family));
  }
  return read_keys_of(file, [](const JsonNode& settings) {
    for (const char* key :
         {"query_length", "document_length", "query_expansion", "processing_kwargs", "model_args",
          "model_kwargs", "tokenizer_args", "processor_kwargs", "config_args", "config_kwargs"}) {
      if (!settings[key].json().empty()) settings[key].refuse();
    }
    if (settings["transformer_task"].text_or("feature-extraction") != "feature-extraction")
      settings["transformer_task"].refuse();
    require(settings["modality_config"]["message"].is_null(),
            "modality_config has message; gyre embeds plain text, with no chat template");
    return SentenceInput{settings["max_seq_length"].optional_integer(),
                         settings["do_lower_case"].flag_or(false)};
  });
}

/// config_sentence_transformers.json
struct SentenceSettings {
  std::map<std::string, std::string> prompts;
  std::string default_prompt_name;
  Index most_dimensions = 0;  // a longer vector is cut to these
};

inline SentenceSettings read_sentence_settings(const std::filesystem::path& folder) {
  return read_keys_of(path_in(folder, "config_sentence_transformers.json"), [](const JsonNode& settings) {
    if (settings["model_type"].text_or("SentenceTransformer") != "SentenceTransformer")
      settings["model_type"].refuse();
    SentenceSettings read{{},
                          std::string(settings["default_prompt_name"].text_or("")),
                          settings["truncate_dim"].integer_or(kMaxVocabulary, 1, kMaxVocabulary)};
    for (const auto& [name, prompt] : settings["prompts"].members())
      read.prompts.emplace(name, prompt.text_or(""));
    return read;
  });
}

}  // namespace gyre::detail
