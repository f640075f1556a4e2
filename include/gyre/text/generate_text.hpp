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

/// The text that continues a session, computed as it is asked for, in pieces of valid UTF-8.
/// The session must outlive this and stay where it is.
template <class Scalar>
class TextGeneration {
 public:
  TextGeneration(Generation<Scalar> tokens, StreamDecoder decoder, std::vector<std::string> stop_strings)
      : tokens_(std::move(tokens)), decoder_(std::move(decoder)), stops_(std::move(stop_strings)) {}

  /// The next piece, never empty, or nothing once generation has stopped.
  std::optional<std::string> next() {
    while (stop_reason() == StopReason::none) {
      const std::optional<Token> token = tokens_.next();
      std::string piece = stops_.push(token ? decoder_.push(*token) : decoder_.finish(), !token);
      text_ += piece;
      if (!piece.empty()) return piece;
    }
    return std::nullopt;
  }

  /// Runs to the end, and returns the whole text.
  std::string finish() {
    while (next()) {
    }
    return text_;
  }

  /// The pieces so far, joined.
  [[nodiscard]] const std::string& text() const { return text_; }
  /// The tokens behind the text: their count, and how drafting fared.
  [[nodiscard]] const Generation<Scalar>& tokens() const { return tokens_; }
  [[nodiscard]] StopReason stop_reason() const {
    return stops_.found() ? StopReason::stop_string : tokens_.stop_reason();
  }

  using Iterator = detail::NextIterator<TextGeneration, std::string>;
  Iterator begin() { return Iterator(*this); }
  [[nodiscard]] std::default_sentinel_t end() const { return {}; }

 private:
  Generation<Scalar> tokens_;
  StreamDecoder decoder_;
  detail::StopStrings stops_;
  std::string text_;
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
