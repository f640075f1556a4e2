#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "gyre/text/chat/chat_format.hpp"
#include "gyre/text/chat/message.hpp"
#include "gyre/text/chat/reply.hpp"
#include "gyre/text/chat/reply_constraint.hpp"

namespace gyre {

/// A conversation on a session. Each turn lays out the whole conversation afresh and feeds only what the
/// session lacks, so the tokens are right however the last reply ended and whatever was edited.
/// Tokens that others have fed the session are kept if the prompt begins with them, and otherwise refused.
template <class Scalar>
class Chat {
 public:
  Chat(Session<Scalar>& session, const ChatFormat& format)
      : Chat(session, format.chat_template.tokenizer(), format) {}

  /// `tokenizer` decodes the replies.
  Chat(Session<Scalar>& session, const Tokenizer& tokenizer, ChatFormat format)
      : session_(session), tokenizer_(tokenizer), format_(std::move(format)) {
    require(format_.tools.is_null() || format_.tools.is_array(), "a chat's tools must be a list, not {}",
            detail::JsonNode(format_.tools).shown());
    reset();
  }

  /// Adds a user's message, whose words all stay text, and reads it in. If that is cancelled (false) or
  /// throws, as it does when the context has no room, the message is not added.
  bool say(std::string text, const TokenProgress& progress = {}) {
    close_reply();
    std::vector<Message> next = messages_;
    next.push_back({Role::user, std::move(text)});
    detail::check_message(next.back());
    if (!feed(prompt_of(next, "").tokens, progress)) return false;
    messages_ = std::move(next);
    return true;
  }

  /// Adds any message, such as a tool's result. It is read in with the next reply.
  void add(Message message) {
    detail::check_message(message);
    close_reply();
    messages_.push_back(std::move(message));
  }

  /// The answer to the last message, streamed; valid until the next reply. As much of it as
  /// was read joins the conversation. Asking again replaces it with another draw.
  Reply<Scalar>& reply(GenerateOptions options = {}, std::vector<std::string> stop_strings = {}) {
    return reply_starting_with("", std::move(options), std::move(stop_strings));
  }

  /// The same, with `start` as the beginning of its text.
  Reply<Scalar>& reply_starting_with(std::string start, GenerateOptions options = {},
                                     std::vector<std::string> stop_strings = {}) {
    detail::require_utf8(start, "the start of the reply");
    close_reply();
    std::vector<Message> asked = messages_;
    if (!asked.empty() && asked.back().role == Role::assistant) asked.pop_back();
    reply_tokens_ = (std::max)(options.max_tokens, Index{1});
    const Prompt prompt = prompt_of(asked, start);
    // Some templates trim a message.
    if (detail::trim_end(prompt.text) == prompt.text) start.resize(detail::trim_end(start).size());

    const auto reasoning = start.empty() ? detail::reasoning_after(prompt, format_) : detail::Reasoning::none;

    const detail::ReplyParser parser(
        reasoning, format_.tools.empty() ? nullptr : std::make_shared<detail::Json>(format_.tools));
    if (options.constraint)
      options.constraint = detail::reply_constraint(*options.constraint, tokenizer_, reasoning, start);
    if (!options.stop_tokens) options.stop_tokens = stop_tokens();
    std::uint64_t& draws = draws_[std::hash<std::string>()(prompt.text)];
    options.sampling.seed += draws * kSeedStep;

    feed(prompt.tokens, {});
    // Special tokens are spelled out, since any of them may be markup of reasoning or of a call.
    TextGeneration<Scalar> text({session_, std::move(options)},
                                StreamDecoder(tokenizer_, {.continues = !start.empty()}),
                                std::move(stop_strings));
    reply_ = std::make_unique<Reply<Scalar>>(std::move(text), parser, std::move(start));
    messages_ = std::move(asked);
    ++draws;
    return *reply_;
  }

  /// A copy of the conversation, to read, edit or save.
  [[nodiscard]] std::vector<Message> messages() const {
    std::vector<Message> all = messages_;
    if (has_open_reply()) all.push_back(reply_->message());
    return all;
  }

  /// Replaces the conversation, with its system prompt. The cache is kept as far as the two agree.
  void set_messages(std::vector<Message> messages) {
    for (const Message& message : messages) detail::check_message(message);
    close_reply();
    messages_ = std::move(messages);
  }

  /// Back to the format's system prompt alone.
  void reset() {
    std::vector<Message> messages;
    if (format_.system_prompt) messages.push_back({Role::system, *format_.system_prompt});
    set_messages(std::move(messages));
  }

 private:
  // Far from the seeds that people count through.
  static constexpr std::uint64_t kSeedStep = 0x9E37'79B9'7F4A'7C15;

  [[nodiscard]] bool has_open_reply() const { return reply_ && !reply_->is_closed_; }

  /// Adds the reply to the messages. It stays alive, since the program may still refer to it.
  void close_reply() {
    if (!has_open_reply()) return;
    own_tokens_.reserve(own_tokens_.size() + reply_->ids().size());
    messages_.push_back(reply_->message());
    own_tokens_.insert(own_tokens_.end(), reply_->ids().begin(), reply_->ids().end());
    reply_->is_closed_ = true;
  }

  [[nodiscard]] Prompt prompt_of(const std::vector<Message>& conversation, const std::string& start) const {
    const Index context = session_->context_length();
    const auto is_system = [](const Message& message) { return message.role == Role::system; };
    require(!std::ranges::all_of(conversation, is_system), "there is no message to reply to");
    const Index room = (std::min)(reply_tokens_, (std::max)(context / 2, Index{1}));
    Prompt prompt = detail::fit_prompt(format_, conversation, start, context - room);
    require(std::ssize(prompt.tokens) < context,
            "the conversation has {} tokens, which leaves no room for a reply: the context length is {}",
            prompt.tokens.size(), context);
    return prompt;
  }

  /// Makes the session hold exactly `prompt`.
  bool feed(const std::vector<Token>& prompt, const TokenProgress& progress) {
    const std::span<const Token> held = session_->tokens();
    const auto shared_with = [&](const std::vector<Token>& tokens) -> Index {
      return std::ranges::mismatch(held, tokens).in1 - held.begin();
    };
    const Index reused = shared_with(prompt);
    const Index known = (std::max)(reused, shared_with(own_tokens_));
    require(known == std::ssize(held),
            "the session holds {} tokens that are not this conversation's; to drop them, rewind it to {}",
            std::ssize(held) - known, known);
    std::vector<Token> own = prompt;
    session_->rewind(reused);
    own_tokens_ = std::move(own);
    return session_->feed(std::span(prompt).subspan(to_size(reused)), progress);
  }

  /// The model's own, and those that close a turn.
  [[nodiscard]] std::vector<Token> stop_tokens() const {
    std::vector<Token> stops = session_->model().config().stop_tokens;
    const std::vector<Token>& closing = format_.chat_template.end_of_turn_tokens();
    stops.insert(stops.end(), closing.begin(), closing.end());
    return stops;
  }

  detail::SessionLink<Scalar> session_;
  Tokenizer tokenizer_;
  ChatFormat format_;
  std::vector<Message> messages_;  // all but an open reply
  std::unique_ptr<Reply<Scalar>> reply_;
  std::vector<Token> own_tokens_;  // what this chat has fed, before an open reply
  // The last reply's limit: the room that dropping turns makes.
  Index reply_tokens_ = GenerateOptions().max_tokens;
  std::map<std::size_t, std::uint64_t> draws_;  // for each prompt's hash, the replies that it has had
};

}  // namespace gyre
