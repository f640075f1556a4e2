#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <format>
#include <optional>
#include <string_view>

#include "gyre/text/embed/sentence_files.hpp"
#include "gyre/text/tokenizer/tokenizer.hpp"

namespace gyre::detail {

/// Whether transformers hands a model this tokenizer's type ids.
inline bool passes_type_ids(const JsonNode& tokenizer_config) {
  constexpr std::array kClassesWithout{
      "PreTrainedTokenizer", "TokenizersBackend", "DistilBert", "Roberta", "XLMRoberta", "MPNet"};
  const JsonNode names = tokenizer_config["model_input_names"];
  if (!names.is_null()) return std::ranges::contains(names.items(), "token_type_ids", &JsonNode::text);
  const std::string_view name = tokenizer_config["tokenizer_class"].text_or("");
  return std::ranges::none_of(kClassesWithout, [&](const char* start) { return name.starts_with(start); });
}

/// How texts become one model's input: its tokenizer, and what sentence_bert_config.json adds to that.
class TextInput {
 public:
  /// `task` is the "transformer_task" that the caller does.
  TextInput(const std::filesystem::path& model, const Config& config, std::string_view task)
      : tokenizer_(Tokenizer::load(model)), longest_(longest_sequence(config)) {
    const std::filesystem::path folder = model_folder(model);
    has_types_ = config.encoder && config.encoder->token_types > 1 &&
                 read_keys_of(path_in(folder, "tokenizer_config.json"), passes_type_ids);
    const Index trained = (std::min)(config.context_length.value_or(kMaxPositions),
                                     tokenizer_.max_length().value_or(kMaxPositions));
    read_keys_of(settings_in(folder), [&](const JsonNode& settings) {
      refuse_unimplemented(settings, task);
      max_tokens_ = (std::min)(settings["max_seq_length"].integer_or(trained), longest_);
      lowercase_ = settings["do_lower_case"].flag_or(false);
    });
  }

  [[nodiscard]] const Tokenizer& tokenizer() const { return tokenizer_; }
  [[nodiscard]] Index max_tokens() const { return max_tokens_; }

  /// With the caller's options.
  [[nodiscard]] FrameOptions frame(std::optional<Index> max_tokens, bool special_tokens) const {
    require_in_range(max_tokens.value_or(max_tokens_), 1, longest_, "max_tokens");
    return {max_tokens.value_or(max_tokens_), special_tokens, lowercase_};
  }

  /// These have no type ids if the model is to get none.
  [[nodiscard]] Encoding encode(std::string_view text, const FrameOptions& options) const {
    return for_model(tokenizer_.encode_framed(text, options));
  }
  [[nodiscard]] Encoding encode(std::string_view first, std::string_view second,
                                const FrameOptions& options) const {
    return for_model(tokenizer_.encode_pair(first, second, options));
  }

 private:
  static std::filesystem::path settings_in(const std::filesystem::path& folder) {
    std::filesystem::path file = path_in(folder, "sentence_bert_config.json");
    for (const char* family : {"roberta", "distilbert", "xlm-roberta"}) {  // as early versions named it
      if (!is_listed(file)) file = path_in(folder, std::format("sentence_{}_config.json", family));
    }
    return file;
  }

  static void refuse_unimplemented(const JsonNode& settings, std::string_view task) {
    for (const char* key :
         {"query_length", "document_length", "query_expansion", "processing_kwargs", "model_args",
          "model_kwargs", "tokenizer_args", "processor_kwargs", "config_args", "config_kwargs"}) {
      if (!settings[key].json().empty()) settings[key].refuse();
    }
    if (settings["transformer_task"].text_or(task) != task) settings["transformer_task"].refuse();
    require(settings["modality_config"]["message"].is_null(),
            "modality_config has message; gyre gives the model plain text, with no chat template");
  }

  [[nodiscard]] Encoding for_model(Encoding encoding) const {
    if (!has_types_) encoding.type_ids.clear();
    return encoding;
  }

  Tokenizer tokenizer_;
  Index longest_;
  Index max_tokens_ = 0;
  bool has_types_ = false;
  bool lowercase_ = false;
};

}  // namespace gyre::detail
