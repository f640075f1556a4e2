#pragma once

#include <generator>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gyre/text/chat/message.hpp"
#include "gyre/text/chat/reply_parser.hpp"
#include "gyre/text/generate_text.hpp"

namespace gyre {

template <class Scalar>
class Chat;

/// The assistant's answer, computed as it is asked for. A loop over it gives its text alone; `pieces()` gives
/// the reasoning and the tool calls too. After an error it may be read on, and nothing is lost.
/// Once its conversation has gone on without it, it keeps what was read, and to read further is an error.
template <class Scalar>
class Reply {
 public:
  using Piece = ReplyPiece;

  /// `start`: what the prompt already holds of it.
  Reply(TextGeneration<Scalar> generation, const detail::ReplyParser& parser, std::string start)
      : generation_(std::move(generation)), fresh_parser_(parser), parser_(parser), raw_(std::move(start)) {}
  Reply(const Reply&) = delete;  // it stays with its chat
  Reply& operator=(const Reply&) = delete;

  /// The next piece, never empty, or nothing once generation has stopped.
  std::optional<ReplyPiece> next_piece() {
    while (ready_.empty() && !has_ended_) step();
    return take();
  }

  std::generator<ReplyPiece> pieces() {
    while (std::optional<ReplyPiece> piece = next_piece()) co_yield std::move(*piece);
  }

  /// The next piece of text, never empty, or nothing once generation has stopped.
  std::optional<std::string> next() {
    while (std::optional<ReplyPiece> piece = next_piece()) {
      if (!piece->text.empty()) return std::move(piece->text);
    }
    return std::nullopt;
  }

  /// Runs to the end, and returns the whole text.
  std::string finish() {
    while (next_piece()) continue;
    return text();
  }

  /// The pieces so far, joined.
  [[nodiscard]] Message message() const {
    ReplyPiece all;
    detail::ReplyParser(fresh_parser_).read(raw_, has_ended_, all);
    return {Role::assistant, std::move(all.text), std::move(all.reasoning), std::move(all.tool_calls)};
  }
  [[nodiscard]] std::string text() const { return message().text; }

  /// As those of a TextGeneration.
  [[nodiscard]] const std::vector<Token>& ids() const { return generation_.ids(); }
  [[nodiscard]] const Generation<Scalar>& tokens() const { return generation_.tokens(); }
  [[nodiscard]] StopReason stop_reason() const {
    return has_ended_ ? generation_.stop_reason() : StopReason::none;
  }

  using Iterator = detail::NextIterator<Reply, std::string>;
  Iterator begin() { return Iterator(*this); }
  [[nodiscard]] std::default_sentinel_t end() const { return {}; }

 private:
  friend class Batch<Scalar>;
  friend class Chat<Scalar>;

  void require_readable() const {
    require(has_ended_ || !is_closed_,
            "the conversation has gone on without the rest of this reply: read a reply to its end first");
  }

  Generation<Scalar>* running_generation() {
    require_readable();
    return generation_.running_generation();
  }

  /// Adds what one more token settles to `ready_`. If that throws, its text waits in `raw_`.
  void step() {
    if (has_ended_) return;
    require_readable();
    generation_.step();
    raw_ += generation_.ready_;
    generation_.ready_.clear();
    detail::ReplyParser parser = parser_;
    ReplyPiece ready = ready_;
    parser.read(raw_, generation_.has_ended_, ready);
    parser_ = std::move(parser);
    ready_ = std::move(ready);
    has_ended_ = generation_.has_ended_;
  }

  std::optional<ReplyPiece> take() {
    if (has_ended_ && ready_.empty()) return std::nullopt;
    return std::exchange(ready_, {});
  }

  TextGeneration<Scalar> generation_;
  detail::ReplyParser fresh_parser_;
  detail::ReplyParser parser_;
  std::string raw_;   // as the model wrote it, with its markup
  ReplyPiece ready_;  // yet to be taken
  bool has_ended_ = false;
  bool is_closed_ = false;  // it has become one of its chat's messages
};

}  // namespace gyre
