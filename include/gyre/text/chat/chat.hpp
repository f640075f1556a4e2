#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "gyre/text/chat/guessed_format.hpp"
#include "gyre/text/generate_text.hpp"

namespace gyre {

struct Message {
  Role role;
  std::string text;
  bool operator==(const Message&) const = default;
};

/// A conversation on a session, which must outlive it. Each turn lays out the whole conversation afresh and
/// feeds only what the session lacks, so the tokens are right however the last reply ended.
template <class Scalar>
class Chat {
 public:
  Chat(Session<Scalar>& session, Tokenizer tokenizer, ChatFormat format = {})
      : session_(&session), tokenizer_(std::move(tokenizer)), format_(std::move(format)) {
    require(format_.turn != nullptr, "the chat format has no turn formatter");
    reset();
  }

  /// Adds a user's message, whose words all stay text, and reads it in. If that is cancelled (false) or
  /// throws, as it does when the context has no room, the message is not added.
  bool say(std::string text, const TokenProgress& progress = {}) {
    detail::require_utf8(text, "the message");
    std::vector<Message> next = messages();
    close_reply();
    next.push_back({Role::user, std::move(text)});
    if (!read(next, progress)) return false;
    messages_ = std::move(next);
    return true;
  }

  /// The answer to the last message, streamed; valid until the next call on this chat. As much of it as was
  /// taken joins the conversation. Asking again replaces it.
  TextGeneration<Scalar>& reply(GenerateOptions options = {}, std::vector<std::string> stop_strings = {}) {
    require(!messages_.empty() && messages_.back().role != Role::system, "there is no message to reply to");
    reply_.reset();
    if (messages_.back().role == Role::assistant) messages_.pop_back();
    read(messages_, {});
    if (!options.stop_tokens) options.stop_tokens = stop_tokens();
    return reply_.emplace(session_->generate(std::move(options)),
                          StreamDecoder(tokenizer_, {.special_tokens = false}), std::move(stop_strings));
  }

  /// Back to the system prompt alone, whose cache is kept.
  void reset() {
    reply_.reset();
    messages_.clear();
    if (format_.system_prompt) messages_.push_back({Role::system, *format_.system_prompt});
  }

  [[nodiscard]] std::vector<Message> messages() const {
    std::vector<Message> all = messages_;
    if (reply_) all.push_back({Role::assistant, reply_->text()});
    return all;
  }

 private:
  void close_reply() {
    if (reply_) messages_.push_back({Role::assistant, reply_->text()});
    reply_.reset();
  }

  /// The conversation, up to where the assistant's next words go.
  [[nodiscard]] std::vector<Token> prompt_of(const std::vector<Message>& conversation) const {
    std::vector<TextPart> parts{{format_.start, true}};
    for (const Message& message : conversation) {
      const TurnMarkup markup = format_.turn(message.role);
      parts.insert(parts.end(), {{markup.before, true}, {message.text, false}, {markup.after, true}});
    }
    parts.push_back({format_.turn(Role::assistant).before, true});
    return tokenizer_.encode_parts(parts);
  }

  /// Makes the session hold exactly the conversation's prompt.
  bool read(const std::vector<Message>& conversation, const TokenProgress& progress) {
    const std::vector<Token> prompt = prompt_of(conversation);
    require(std::ssize(prompt) < session_->context_length(),
            "the conversation has {} tokens, which leaves no room for a reply: the context length is {}",
            prompt.size(), session_->context_length());
    const std::span<const Token> held = session_->tokens();
    const Index shared =
        std::mismatch(prompt.begin(), prompt.end(), held.begin(), held.end()).first - prompt.begin();
    session_->rewind(shared);
    return session_->feed(std::span(prompt).subspan(to_size(shared)), progress);
  }

  /// The model's own, and the special token that closes a turn.
  [[nodiscard]] std::vector<Token> stop_tokens() const {
    std::vector<Token> stops = session_->model().config().stop_tokens;
    const std::vector<Token> closing =
        tokenizer_.encode(format_.turn(Role::assistant).after, {.special_tokens = true, .add_bos = false});
    const auto special =
        std::find_if(closing.begin(), closing.end(), [&](Token t) { return tokenizer_.is_special(t); });
    if (special != closing.end()) stops.push_back(*special);
    return stops;
  }

  Session<Scalar>* session_;
  Tokenizer tokenizer_;
  ChatFormat format_;
  std::vector<Message> messages_;  // all but `reply_`
  std::optional<TextGeneration<Scalar>> reply_;
};

}  // namespace gyre
