#pragma once

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/text/chat/chat_template.hpp"
#include "gyre/text/chat/message.hpp"
#include "gyre/text/chat/reply_parser.hpp"

namespace gyre {

/// What a chat does when its conversation outgrows the context.
enum class WhenFull {
  error,
  /// Leaves the oldest turns out of the prompt, but no system message. The chat's messages stay whole.
  drop_oldest,
};

/// How a conversation is laid out for a model.
struct ChatFormat {
  ChatTemplate chat_template;
  std::optional<std::string> system_prompt =
      {};                                 // the first message; if not given, the template may add its own
  nlohmann::ordered_json tools = {};      // null, or a list of definitions, as transformers takes them
  nlohmann::ordered_json variables = {};  // null, or an object for the template: {"enable_thinking": false}
  WhenFull when_full = WhenFull::error;
};

/// With the chat template and the tokenizer of a model, as `gyre::load` takes it.
inline ChatFormat load_chat_format(const std::filesystem::path& model) { return {ChatTemplate::load(model)}; }

/// Plain ChatML, for a model that has no template of its own.
inline constexpr const char* kChatMl =
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor "
    "%}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

namespace detail {

/// The conversation up to where the assistant's next words go, which is after `start`.
inline Prompt render_prompt(const ChatFormat& format, std::vector<Message> messages,
                            const std::string& start) {
  if (!start.empty()) messages.push_back({Role::assistant, start});
  return format.chat_template.render(messages_to_json(messages), {.tools = format.tools,
                                                                  .add_generation_prompt = start.empty(),
                                                                  .continue_final_message = !start.empty(),
                                                                  .variables = format.variables});
}

/// The same, without the fewest turns that must go for it to have at most `most` tokens, if the format lets
/// any go. A turn is a user's message and all up to the next. The last one always stays.
inline Prompt fit_prompt(const ChatFormat& format, const std::vector<Message>& messages,
                         const std::string& start, Index most) {
  const auto from = [&](std::size_t first) {
    std::vector<Message> kept;
    for (std::size_t i = 0; i < messages.size(); ++i) {
      if (i >= first || messages[i].role == Role::system) kept.push_back(messages[i]);
    }
    return render_prompt(format, std::move(kept), start);
  };
  std::vector<std::size_t> turns{0};
  for (std::size_t i = 1; i < messages.size(); ++i) {
    if (messages[i].role == Role::user) turns.push_back(i);
  }
  Prompt whole = from(0);
  if (format.when_full == WhenFull::error || std::ssize(whole.tokens) <= most) return whole;
  const auto is_too_long = [&](std::size_t first) { return std::ssize(from(first).tokens) > most; };
  return from(*std::partition_point(turns.begin(), turns.end() - 1, is_too_long));
}

inline std::string_view trim_end(std::string_view text) {
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

/// A model may reason if its template or its tokenizer knows the tags, and the prompt has not closed them.
inline Reasoning reasoning_after(const Prompt& prompt, const ChatFormat& format) {
  const std::string_view text = trim_end(prompt.text);
  if (text.ends_with(kThinkOpen)) return Reasoning::open;
  const ChatTemplate& chat_template = format.chat_template;
  const bool knows_tags = chat_template.source(!format.tools.is_null()).contains(kThinkClose) ||
                          chat_template.tokenizer().find(kThinkClose).has_value();
  return knows_tags && !text.ends_with(kThinkClose) ? Reasoning::optional : Reasoning::none;
}

}  // namespace detail
}  // namespace gyre
