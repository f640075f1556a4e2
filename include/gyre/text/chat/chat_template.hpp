#pragma once

#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gyre/text/chat/template_files.hpp"
#include "gyre/text/chat/template_inputs.hpp"
#include "gyre/text/chat/turn_markers.hpp"
#include "gyre/text/tokenizer/tokenizer.hpp"

namespace gyre {

/// A conversation as a model reads it. It starts with a beginning-of-text token only if the template writes
/// one.
struct Prompt {
  std::string text;
  std::vector<Token> tokens;
};

/// A model's Jinja chat template, which lays out a conversation as transformers does. Immutable, cheap to
/// copy, shared between threads.
class ChatTemplate {
 public:
  /// `special_tokens`: null, or the named tokens that the template uses, as {"bos_token": "<s>"}.
  ChatTemplate(std::string source, const Tokenizer& tokenizer,
               const nlohmann::ordered_json& special_tokens = {})
      : ChatTemplate(tokenizer, {{{"default", {std::move(source), "the chat template"}}}, special_tokens}) {}

  // With these declared a move copies, so a template that was moved from keeps working.
  ChatTemplate(const ChatTemplate&) = default;
  ChatTemplate& operator=(const ChatTemplate&) = default;

  /// That of a model as `gyre::load` takes it: from chat_template.jinja, or else tokenizer_config.json.
  static ChatTemplate load(const std::filesystem::path& model, const Tokenizer& tokenizer) {
    return {tokenizer, detail::TemplateFiles::read(model_folder(model))};
  }

  /// The same with the model's own tokenizer.
  static ChatTemplate load(const std::filesystem::path& model) { return load(model, Tokenizer::load(model)); }

  /// `messages`: a list of {"role", "content"}, with whatever else the template reads, such as "tool_calls".
  /// Nothing in them or in `options` becomes a marker.
  [[nodiscard]] Prompt render(const nlohmann::ordered_json& messages,
                              const RenderOptions& options = {}) const {
    const detail::jinja::Text text = run(messages, options);
    std::vector<TextPart> parts;
    for (std::size_t begin = 0; begin < text.size(); begin += parts.back().text.size()) {
      const std::size_t size = text.end_of_run(begin) - begin;
      parts.push_back({std::string(text.view().substr(begin, size)), !text.is_input(begin)});
    }
    return {std::string(text.view()), tokenizer_.encode_parts(parts, state_->markers.all)};
  }

  /// The text alone. Encoding it afterwards could not tell a message's words from markers.
  [[nodiscard]] std::string render_text(const nlohmann::ordered_json& messages,
                                        const RenderOptions& options = {}) const {
    return std::string(run(messages, options).view());
  }

  /// The tokens at which an assistant's turn ends, "eos_token" among them. They need not be special.
  [[nodiscard]] const std::vector<Token>& end_of_turn_tokens() const { return state_->markers.end_of_turn; }

  /// Whether a token is special, or opens or closes a turn.
  [[nodiscard]] bool is_marker(Token token) const {
    return tokenizer_.is_special(token) || state_->markers.all.contains(token);
  }

  /// Some models have a second template for conversations with tools.
  [[nodiscard]] const std::string& source(bool with_tools = false) const {
    return variant(with_tools).source();
  }

  [[nodiscard]] const Tokenizer& tokenizer() const { return tokenizer_; }

 private:
  struct State {
    std::optional<detail::jinja::Template> plain;
    std::optional<detail::jinja::Template> with_tools;
    detail::Json special_tokens;
    detail::TurnMarkers markers;
  };

  ChatTemplate(const Tokenizer& tokenizer, const detail::TemplateFiles& files) : tokenizer_(tokenizer) {
    const auto state = std::make_shared<State>();
    state->special_tokens = files.special_tokens;
    for (const auto& [name, source] : files.templates) {
      detail::jinja::Template compiled(source.text, source.origin);
      detail::MarkerFinder(compiled, files.special_tokens, tokenizer).add_to(state->markers);
      (name == "default" ? state->plain : state->with_tools) = std::move(compiled);
    }
    for (const auto& [name, spelling] : detail::JsonNode(files.special_tokens, "special_tokens").members()) {
      const std::optional<Token> token = tokenizer.find(spelling.text());
      if (!token || !tokenizer.is_added(*token)) continue;
      state->markers.all.insert(*token);
      if (name == "eos_token") state->markers.add_end_of_turn(*token);
    }
    state_ = state;
  }

  const detail::jinja::Template& variant(bool with_tools) const {
    if (with_tools && state_->with_tools) return *state_->with_tools;
    if (!state_->plain) fail("the model's only chat template is for conversations with tools");
    return *state_->plain;
  }

  detail::jinja::Text run(const nlohmann::ordered_json& messages, const RenderOptions& options) const {
    return detail::jinja::render_conversation(variant(!options.tools.is_null()), state_->special_tokens,
                                              messages, options);
  }

  Tokenizer tokenizer_;
  std::shared_ptr<const State> state_;
};

}  // namespace gyre
