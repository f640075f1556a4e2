#pragma once

#include <algorithm>
#include <filesystem>
#include <format>
#include <functional>
#include <memory>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/text/chat/chat_format.hpp"
#include "gyre/train/data/text_file.hpp"

namespace gyre {

/// What `chat_examples` makes of a conversation.
struct ChatExamples {
  std::vector<Example> examples = {};
  bool cut = false;  // some reply is missing, in whole or in part
};

namespace detail {

/// Tokens, and which of them are to be predicted.
struct MarkedTokens {
  std::vector<Token> tokens = {};
  std::vector<bool> is_target = {};
};

/// Refuses a reply of which the template has written only a part, since the rest would go untaught.
inline void require_shown(const Message& message, std::string_view text) {
  std::string_view reasoning = message.reasoning;
  if (const std::size_t end = message.text.find(kThinkClose); end != std::string::npos) {
    reasoning = std::string_view(message.text).substr(0, end);
    if (reasoning.contains(kThinkOpen))
      reasoning.remove_prefix(reasoning.find(kThinkOpen) + kThinkOpen.size());
  }
  require(text.contains(jinja::trimmed(reasoning)), "the chat template leaves out the reasoning of a reply");
  for (const ToolCall& call : message.tool_calls)
    require(text.contains(call.name), "the chat template leaves out a call of {}", in_quotes(call.name));
}

/// The prompt that follows the `earlier` messages, and then the reply up to its end marker.
inline MarkedTokens turn_of(const Message& message, Json::array_t earlier, const ChatTemplate& chat_template,
                            RenderOptions options) {
  options.add_generation_prompt = true;
  const Prompt prompt = chat_template.render(earlier, options);
  options.add_generation_prompt = false;
  earlier.push_back(json_of(message));
  const Prompt whole = chat_template.render(earlier, options);
  const auto reply_after = [&](const Prompt& other) {
    return std::ranges::mismatch(whole.tokens, other.tokens).in1;
  };

  auto reply = reply_after(prompt);
  std::vector<Token> tokens(whole.tokens.begin(), reply);
  if (!whole.text.starts_with(trim_end(prompt.text))) {
    // The reply has changed what comes before it. It starts where another reply would differ.
    earlier.back() = json_of(Message{Role::assistant, "\xE2\x81\xA3"});
    reply = reply_after(chat_template.render(earlier, options));
    tokens = prompt.tokens;
  }
  require_shown(
      message, std::string_view(whole.text)
                   .substr(to_size(std::ranges::mismatch(whole.text, prompt.text).in1 - whole.text.begin())));
  std::vector<bool> is_target(tokens.size(), false);
  const std::vector<Token>& ends = chat_template.end_of_turn_tokens();
  const auto end = std::ranges::find_first_of(reply, whole.tokens.end(), ends.begin(), ends.end());
  tokens.insert(tokens.end(), reply, end);
  // Some templates end a turn only as they open the next.
  if (!ends.empty()) tokens.push_back(end != whole.tokens.end() ? *end : ends.front());
  is_target.resize(tokens.size(), true);
  return {std::move(tokens), std::move(is_target)};
}

inline Example example_from(const MarkedTokens& marked) {
  Example example = example_of(marked.tokens);
  example.tokens.pop_back();
  example.targets.pop_back();
  for (std::size_t i = 0; i < example.targets.size(); ++i) {
    if (!marked.is_target[i + 1]) example.targets[i] = kNoTarget;
  }
  return example;
}

}  // namespace detail

/// The examples of up to `context` tokens that teach a conversation's replies and their end markers, each
/// after the prompt that it would be generated from. That is one example, unless the template rewrites
/// earlier turns.
inline ChatExamples chat_examples(const ChatTemplate& chat_template, const nlohmann::ordered_json& messages,
                                  Index context, const RenderOptions& options = {}) {
  require_in_range(context, 1, kMaxPositions, "the context");
  ChatExamples result;
  detail::MarkedTokens open;
  const auto close = [&] {
    if (open.tokens.size() > 1) result.examples.push_back(detail::example_from(open));
    open = {};
  };
  detail::Json::array_t so_far;
  for (const Message& message : messages_from_json(messages)) {
    const detail::JsonNode weight = detail::JsonNode(message.extra)["weight"];
    if (weight.number_or(1) != 1) weight.refuse();
    so_far.push_back(detail::json_of(message));
    if (message.role != Role::assistant || so_far.size() == 1) continue;  // a greeting answers nothing
    detail::MarkedTokens turn =
        detail::turn_of(message, {so_far.begin(), so_far.end() - 1}, chat_template, options);
    result.cut = std::ssize(turn.tokens) > context + 1;
    turn.tokens.resize((std::min)(turn.tokens.size(), to_size(context + 1)));
    turn.is_target.resize(turn.tokens.size());
    if (std::ranges::contains(turn.is_target | std::views::drop(1), true)) {
      if (!std::ranges::starts_with(turn.tokens, open.tokens)) close();
      for (std::size_t i = 0; i < open.tokens.size(); ++i)
        turn.is_target[i] = turn.is_target[i] || open.is_target[i];
      open = std::move(turn);
    }
    if (result.cut) break;
  }
  close();
  return result;
}

namespace detail {

/// Calls `visit` with each line of a text file that is not blank, and its number.
inline void for_each_line(const std::filesystem::path& path,
                          const std::function<void(std::string_view, Index)>& visit) {
  std::string rest;
  Index number = 0;
  const auto take = [&](std::string_view line) {
    ++number;
    if (!trim_end(line).empty()) visit(line, number);
  };
  for_each_piece_of_text(path, [&](std::string_view piece) {
    for (std::size_t end = piece.find('\n'); end != std::string_view::npos; end = piece.find('\n')) {
      take(std::exchange(rest, {}).append(piece.substr(0, end)));
      piece.remove_prefix(end + 1);
    }
    rest += piece;
    require(std::ssize(rest) <= kMaxHeaderBytes, "line {} has more than {} bytes", number + 1,
            kMaxHeaderBytes);
  });
  take(rest);
}

/// One line: {"messages": [...]}, perhaps with "tools" and "chat_template_kwargs"; or the list alone.
inline ChatExamples examples_in_line(std::string_view line, const ChatTemplate& chat_template,
                                     Index context) {
  constexpr std::string_view kForm = R"(each line must hold one conversation, as {"messages": [...]})";
  const Json json = within(kForm, [&] { return parse_json(line); });
  if (json.is_array() && (json.empty() || json[0].contains("role")))
    return chat_examples(chat_template, json, context);
  require(json.contains("messages"), "{}", kForm);
  const JsonNode chat(json);
  return chat_examples(chat_template, chat["messages"].json(), context,
                       {.tools = chat["tools"].json(), .variables = chat["chat_template_kwargs"].json()});
}

}  // namespace detail

/// Conversations as JSON lines. It holds eight bytes of memory for each example.
inline Dataset read_chats(const std::filesystem::path& path, const ChatTemplate& chat_template,
                          Index vocab_size, Index context) {
  const auto spool = std::make_shared<detail::Spool>(Index{sizeof(Token)});
  const auto starts =
      std::make_shared<std::vector<Index>>(1, 0);  // of each example's tokens, which its targets follow
  Dataset data;
  const auto add = [&](const ChatExamples& chat) {
    data.cut += chat.cut ? 1 : 0;
    data.skipped += chat.examples.empty() ? 1 : 0;
    for (const Example& example : chat.examples) {
      require_in_vocabulary(example.tokens, vocab_size);
      require_in_range((std::ranges::max)(example.targets), 0, vocab_size - 1, "a token id");
      spool->add(example.tokens);
      spool->add(example.targets);
      starts->push_back(spool->size());
      data.targets += example.target_count();
    }
  };
  detail::within(detail::path_text(path), [&] {
    detail::for_each_line(path, [&](std::string_view line, Index number) {
      detail::within(std::format("line {}", number),
                     [&] { add(detail::examples_in_line(line, chat_template, context)); });
    });
    require(data.targets > 0, "it has no token to predict: {}",
            data.cut > 0 ? std::format("every reply starts beyond the context of {}", context)
                         : "no message is an assistant's reply");
  });
  data.size = std::ssize(*starts) - 1;
  data.checksum = spool->checksum();
  data.at = [spool, starts](Index index) {
    const Index first = starts->at(to_size(index));
    const Index count = (starts->at(to_size(index + 1)) - first) / 2;
    return Example{spool->read(first, count), spool->read(first + count, count)};
  };
  return data;
}

}  // namespace gyre
