#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "gyre/io/folder.hpp"
#include "gyre/io/json/node.hpp"
#include "gyre/io/json/parse.hpp"
#include "gyre/text/chat/chat_format.hpp"
#include "gyre/text/utf8.hpp"

namespace gyre {
namespace detail {

/// Recognises ChatML in a Jinja chat template without running it, from the text that follows each
/// "<|im_start|>" in its string literals.
class GuessedFormat {
 public:
  explicit GuessedFormat(std::string_view source) : source_(source) {}

  ChatFormat format() {
    if (!contains(kOpen)) refuse(family());
    for (std::size_t at = source_.find(kOpen); at != kNowhere; at = source_.find(kOpen, next_)) read_turn(at);
    if (contains("bos_token")) refuse("ChatML after a bos_token");
    if (!opens_reply_ || !contains("<|im_end|>")) refuse("ChatML with other turn markup");
    if (opens_system_ && !has_plain_system_) refuse("ChatML with a computed system prompt");
    return format_;
  }

 private:
  static constexpr std::string_view kOpen = "<|im_start|>";
  static constexpr std::size_t kNowhere = std::string_view::npos;

  bool contains(std::string_view part) const { return source_.find(part) != kNowhere; }

  void read_turn(std::size_t at) {
    constexpr std::string_view kSystem = "system\n";
    const char quote = at > 0 && (source_[at - 1] == '\'' || source_[at - 1] == '"') ? source_[at - 1] : '{';
    next_ = at + kOpen.size();
    const std::string text = read_literal(quote);
    if (text == "assistant\n") {
      opens_reply_ = true;
    } else if (text.starts_with(kSystem)) {
      opens_system_ = true;
      read_system(text.substr(kSystem.size()));
    } else if (!text.empty() && text != "user" && text != "user\n" && text != "assistant") {
      refuse(std::format("ChatML with a turn that opens {}", in_quotes(text)));
    }
  }

  /// Either a whole default prompt, or nothing, with the caller's prompt added next.
  void read_system(const std::string& text) {
    const std::size_t end = text.find("<|im_end|>");
    const std::size_t operation = source_.find_first_not_of("'\" ", next_);
    if (end != kNowhere) format_.system_prompt = text.substr(0, end);
    has_plain_system_ |=
        end != kNowhere || (text.empty() && operation != kNowhere && source_[operation] == '+');
  }

  /// Up to `quote` or the next turn, with escapes undone.
  std::string read_literal(char quote) {
    std::string text;
    for (; next_ < source_.size() && source_[next_] != quote; ++next_) {
      if (source_.substr(next_).starts_with(kOpen)) break;
      char letter = source_[next_];
      if (letter == '\\' && next_ + 1 < source_.size()) {
        letter = source_[++next_];
        if (std::string_view("n'\"\\").find(letter) == kNowhere)
          refuse(std::string("ChatML with \\") + letter);
        if (letter == 'n') letter = '\n';
      }
      if (letter != '\r') text += letter;  // Jinja reads CRLF as LF
    }
    return text;
  }

  std::string family() const {
    constexpr std::array<std::pair<const char*, const char*>, 6> kMarkers{
        {{"<|start_header_id|>", "Llama 3's"},
         {"[INST]", "Mistral's or Llama 2's"},
         {"<start_of_turn>", "Gemma's"},
         {"<|start_of_role|>", "Granite's"},
         {"<|end|>", "Phi's"},
         {"<|user|>", "Zephyr's or OLMo's"}}};
    for (const auto& [marker, name] : kMarkers) {
      if (contains(marker)) return std::string(name) + " (" + marker + ')';
    }
    return std::format("of an unknown kind ({})", in_quotes(source_));
  }

  [[noreturn]] static void refuse(const std::string& kind) {
    fail("its chat template is {}; only plain ChatML is built in", kind);
  }

  std::string_view source_;
  std::size_t next_ = 0;
  ChatFormat format_;
  bool opens_reply_ = false;
  bool opens_system_ = false;
  bool has_plain_system_ = false;
};

/// `chat_template` is a string, or a list of named templates.
inline std::string_view default_template(const Json& config) {
  const JsonNode entry = JsonNode(config)["chat_template"];
  require(!entry.is_null(), "it has no chat template, so the model may not be trained to chat");
  if (!entry.json().is_array()) return entry.text();
  for (const JsonNode& item : entry.items()) {
    if (item["name"].text() == "default") return item["template"].text();
  }
  fail("none of its chat templates is named \"default\"");
}

}  // namespace detail

/// The format, with the default system prompt, of a Jinja chat template. All but ChatML are refused by name.
inline ChatFormat chat_format_of(std::string_view chat_template) {
  return detail::GuessedFormat(chat_template).format();
}

/// The same for a model as `gyre::load` takes it: from chat_template.jinja, or else tokenizer_config.json.
inline ChatFormat load_chat_format(const std::filesystem::path& model) {
  const std::filesystem::path folder = model_folder(model);
  const bool is_jinja = detail::is_listed(folder / "chat_template.jinja");
  const std::filesystem::path path = folder / (is_jinja ? "chat_template.jinja" : "tokenizer_config.json");
  require(detail::is_listed(path),
          "{}: it has no chat template, in chat_template.jinja or tokenizer_config.json",
          detail::path_text(folder));
  return detail::within(detail::path_text(path), [&] {
    const std::string text = detail::read_whole_file(path);
    detail::require_utf8(text, "it");
    return is_jinja ? chat_format_of(text)
                    : chat_format_of(detail::default_template(detail::parse_settings(text)));
  });
}

}  // namespace gyre
