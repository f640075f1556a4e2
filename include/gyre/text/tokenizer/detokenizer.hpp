#pragma once

#include <array>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "gyre/text/tokenizer/byte_alphabet.hpp"
#include "gyre/text/utf8.hpp"

namespace gyre::detail {

/// What a file's decoder does to a token's spelling, in this order.
struct DecodeRules {
  enum class Bytes { none, alphabet, fallback };  // how a token stands for bytes: "Ġ" or "<0x20>"

  std::string replace;  // empty: nothing is replaced
  std::string replacement;
  bool drop_in_first_token = false;              // there, `replace` becomes nothing
  std::optional<std::string> continuing_prefix;  // WordPiece's "##": a token without it follows a space
  bool cleans_up = false;                        // WordPiece's: there is no space before "." or "'s"
  Bytes bytes = Bytes::none;
  std::string strip;    // a character that is taken off the start of the text,
  int strip_count = 0;  // at most this often

  /// `is_first`: the token opens the text.
  std::string replaced(std::string_view spelling, bool is_first) const {
    if (continuing_prefix) return word_piece(spelling, is_first);
    if (replace.empty()) return std::string(spelling);
    std::string text;
    append_replacing(spelling, replace, is_first && drop_in_first_token ? "" : replacement, text);
    return text;
  }

  /// The byte that a token such as "<0x20>" stands for.
  std::optional<char> fallback_byte(std::string_view spelling) const {
    if (bytes != Bytes::fallback) return std::nullopt;
    if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>')) return std::nullopt;
    unsigned char byte = 0;
    if (std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr != &spelling[5]) return std::nullopt;
    return static_cast<char>(byte);
  }

  /// What a token adds in the middle of a text, which may be part of a character.
  std::string bytes_of(std::string_view spelling) const {
    const std::string text = replaced(spelling, /*is_first=*/false);
    if (const std::optional<char> byte = fallback_byte(text)) return {*byte};
    return bytes == Bytes::alphabet ? kByteAlphabet.read(text) : text;
  }

 private:
  std::string word_piece(std::string_view spelling, bool is_first) const {
    static constexpr std::array<std::pair<std::string_view, std::string_view>, 11> kCleanUps{
        {{" .", "."},
         {" ?", "?"},
         {" !", "!"},
         {" ,", ","},
         {" ' ", "'"},
         {" n't", "n't"},
         {" 'm", "'m"},
         {" do not", " don't"},
         {" 's", "'s"},
         {" 've", "'ve"},
         {" 're", "'re"}}};
    std::string text(spelling);
    if (!is_first)
      text = text.starts_with(*continuing_prefix) ? text.substr(continuing_prefix->size()) : ' ' + text;
    if (!cleans_up) return text;
    for (const auto& [from, to] : kCleanUps) {
      if (text.contains(from)) append_replacing(std::exchange(text, {}), from, to, text);
    }
    return text;
  }
};

/// Turns the spellings of tokens into valid UTF-8, holding back bytes whose meaning a later token decides.
class Detokenizer {
 public:
  /// `continues`: there is text before, so nothing is taken off the start.
  Detokenizer(const DecodeRules& rules, bool continues)
      : rules_(&rules), is_first_(!continues), strips_left_(continues ? 0 : rules.strip_count) {}

  /// The text that this token completes. If it throws, nothing has changed.
  std::string push(std::string_view spelling) {
    const std::string replaced = rules_->replaced(spelling, is_first_);
    if (const std::optional<char> byte = rules_->fallback_byte(replaced)) {
      held_ += *byte;
      is_first_ = false;
      return {};
    }
    std::string text;
    Detokenizer next = *this;
    next.is_first_ = false;
    if (rules_->bytes == DecodeRules::Bytes::alphabet) {
      next.held_ += kByteAlphabet.read(replaced);
      next.release_characters(text);
    } else {
      next.release_all(text);
      next.emit(replaced, text);
    }
    *this = std::move(next);
    return text;
  }

  /// What is still held. If it throws, nothing has changed.
  std::string finish() {
    std::string text;
    Detokenizer next = *this;
    next.release_all(text);
    *this = std::move(next);
    return text;
  }

 private:
  /// A run of fallback bytes is valid or not as a whole; if not, each becomes U+FFFD.
  void release_all(std::string& out) {
    if (valid_length(held_) == held_.size()) {
      emit(held_, out);
    } else {
      const std::size_t count = rules_->bytes == DecodeRules::Bytes::fallback ? held_.size() : 1;
      for (std::size_t i = 0; i < count; ++i) emit(kReplacementCharacter, out);
    }
    held_.clear();
  }

  /// Releases all but a last character that is cut short.
  void release_characters(std::string& out) {
    std::string_view rest = held_;
    while (!rest.empty()) {
      const Character next = first_character(rest);
      if (next.state == Character::State::cut_short) break;
      emit(next.state == Character::State::whole ? rest.substr(0, next.size) : kReplacementCharacter, out);
      rest.remove_prefix(next.size);
    }
    held_.erase(0, held_.size() - rest.size());
  }

  void emit(std::string_view text, std::string& out) {
    for (; strips_left_ > 0 && text.starts_with(rules_->strip); --strips_left_) {
      text.remove_prefix(rules_->strip.size());
    }
    if (!text.empty()) strips_left_ = 0;
    out += text;
  }

  const DecodeRules* rules_;
  bool is_first_;
  int strips_left_;
  std::string held_;
};

}  // namespace gyre::detail
