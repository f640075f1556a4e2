#pragma once

#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gyre/generate/session.hpp"
#include "gyre/text/stop_strings.hpp"
#include "gyre/text/tokenizer/tokenizer.hpp"

namespace gyre {

template <class Scalar>
class Reply;

/// The text that continues a session, computed as it is asked for, in pieces of valid UTF-8.
template <class Scalar>
class TextGeneration {
 public:
  using Piece = std::string;

  TextGeneration(Generation<Scalar> tokens, StreamDecoder decoder, std::vector<std::string> stop_strings)
      : tokens_(std::move(tokens)), decoder_(std::move(decoder)), stops_(std::move(stop_strings)) {}

  /// The next piece, never empty, or nothing once generation has stopped. After an error it may be called
  /// again, and no text is lost.
  std::optional<std::string> next() {
    while (ready_.empty() && !has_ended_) step();
    return take();
  }

  /// Runs to the end, and returns the whole text.
  std::string finish() {
    while (next()) continue;
    return text_;
  }

  /// The pieces so far, joined.
  [[nodiscard]] const std::string& text() const { return text_; }
  /// The tokens behind the text, with those that spell a stop string.
  [[nodiscard]] const std::vector<Token>& ids() const { return ids_; }
  /// Their generation: their count and log-probabilities, and how drafting fared.
  [[nodiscard]] const Generation<Scalar>& tokens() const { return tokens_; }
  [[nodiscard]] StopReason stop_reason() const {
    if (!has_ended_) return StopReason::none;
    return found_stop_ ? StopReason::stop_string : tokens_.stop_reason();
  }

  using Iterator = detail::NextIterator<TextGeneration, std::string>;
  Iterator begin() { return Iterator(*this); }
  [[nodiscard]] std::default_sentinel_t end() const { return {}; }

 private:
  friend class Batch<Scalar>;
  friend class Reply<Scalar>;

  Generation<Scalar>* running_generation() { return has_ended_ ? nullptr : &tokens_; }

  /// Adds the text of one more token to `ready_`. If that throws, the token waits in `ids_`.
  void step() {
    if (has_ended_) return;
    if (decoded_ >= ids_.size()) {
      if (ids_.size() == ids_.capacity()) ids_.reserve(2 * ids_.size() + 1);
      if (const std::optional<Token> token = tokens_.next()) ids_.push_back(*token);
    }
    const bool is_last = decoded_ >= ids_.size();
    StreamDecoder decoder = decoder_;
    std::string held = held_ + (is_last ? decoder.finish() : decoder.push(ids_[decoded_]));
    const auto [clear, found] = stops_.scan(held, is_last);
    std::string ready = ready_ + held.substr(0, clear);
    text_.append(held, 0, clear);

    // Nothing throws from here on.
    held_ = std::move(held.erase(0, clear));
    ready_ = std::move(ready);
    decoder_ = std::move(decoder);
    decoded_ = ids_.size();
    found_stop_ = found;
    has_ended_ = found || is_last;
  }

  std::optional<std::string> take() {
    if (has_ended_ && ready_.empty()) return std::nullopt;
    return std::exchange(ready_, {});
  }

  Generation<Scalar> tokens_;
  StreamDecoder decoder_;
  detail::StopStrings stops_;
  std::vector<Token> ids_;
  std::size_t decoded_ = 0;  // of `ids_`
  std::string text_;
  std::string ready_;  // the end of `text_` that is yet to be taken
  std::string held_;   // what follows `text_`, and may turn out to begin a stop string
  bool found_stop_ = false;
  bool has_ended_ = false;
};

/// Continues `session` as text, leaving out special tokens. The text ends before the first of `stop_strings`,
/// which may span tokens; the session keeps the tokens that spelled it.
template <class Scalar>
[[nodiscard]] TextGeneration<Scalar> generate_text(Session<Scalar>& session, const Tokenizer& tokenizer,
                                                   GenerateOptions options = {},
                                                   std::vector<std::string> stop_strings = {}) {
  return {session.generate(std::move(options)),
          StreamDecoder(tokenizer, {.special_tokens = false, .continues = true}), std::move(stop_strings)};
}

}  // namespace gyre
