#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/text/template/syntax/literals.hpp"

namespace gyre::detail::jinja {

struct Lexeme {
  enum class Kind { text, print_begin, print_end, tag_begin, tag_end, name, symbol, constant, end };

  Kind kind;
  std::size_t offset;
  std::string_view spelling;
  Constant constant = {};
};

/// Jinja reads CRLF and CR as LF, and drops one at the very end.
inline std::string with_plain_newlines(std::string_view source) {
  std::string plain;
  append_replacing(source, "\r\n", "\n", plain);
  std::ranges::replace(plain, '\r', '\n');
  if (plain.ends_with('\n')) plain.pop_back();
  return plain;
}

/// Cuts a template into lexemes, and takes off the white space that Jinja does under `trim_blocks` and
/// `lstrip_blocks`.
class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source), rest_(source) {}

  std::vector<Lexeme> read() && {
    locating_errors(source_, start_, [&] {
      while (read_text(find_opening())) read_tag();
    });
    lexemes_.push_back({Kind::end, source_.size(), {}});
    return std::move(lexemes_);
  }

 private:
  using Kind = Lexeme::Kind;
  static constexpr std::size_t kNowhere = std::string_view::npos;

  std::size_t offset() const { return source_.size() - rest_.size(); }
  void skip_space() { rest_.remove_prefix(leading(rest_, is_space)); }

  bool accept(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  /// Adds what was read since `start_`.
  void add(Kind kind, Constant constant = {}) {
    lexemes_.push_back({kind, start_, source_.substr(start_, offset() - start_), std::move(constant)});
  }

  std::size_t find_opening() const {
    std::size_t at = rest_.find('{');
    while (at != kNowhere && !is_one_of(rest_.substr(at, 2), {"{{", "{%", "{#"}))
      at = rest_.find('{', at + 1);
    return at;
  }

  /// Reads the text before the tag at `size`, and says whether there is one.
  bool read_text(std::size_t size) {
    std::string_view text = rest_.substr(0, size);
    const std::size_t begin = offset();
    rest_.remove_prefix(text.size());
    const std::string_view opening = rest_.substr(0, 3);
    if (opening.ends_with('-')) {
      text.remove_suffix(trailing(text, is_space));
    } else if (!opening.empty() && !opening.ends_with('+') && !opening.starts_with("{{")) {
      const std::size_t indent = trailing(text, [](char32_t code) { return code != '\n' && is_space(code); });
      const std::size_t line = offset() - indent;
      if (line == 0 || source_[line - 1] == '\n') text.remove_suffix(indent);
    }
    if (!text.empty()) lexemes_.push_back({Kind::text, begin, text});
    return size != kNowhere;
  }

  /// `closing`: "}}", "%}" or "#}". Takes the white space that goes with it too.
  bool accept_closing(std::string_view closing) {
    const bool is_print = closing == "}}";
    const char sign = rest_.empty() ? '\0' : rest_[0];
    if ((sign == '-' || (sign == '+' && !is_print)) && rest_.substr(1).starts_with(closing)) {
      rest_.remove_prefix(3);
      if (sign == '-') skip_space();
      return true;
    }
    if (!accept(closing)) return false;
    if (!is_print) accept("\n");
    return true;
  }

  void skip_opening() {
    rest_.remove_prefix(2);
    if (!accept("-")) accept("+");
  }

  /// Reads a tag up to its closing if it holds only `word`, and else nothing.
  bool accept_bare_tag(std::string_view word) {
    const std::string_view before = rest_;
    skip_opening();
    skip_space();
    if (accept(word)) {
      skip_space();
      if (rest_.starts_with("%}") || rest_.starts_with("-%}") || rest_.starts_with("+%}")) return true;
    }
    rest_ = before;
    return false;
  }

  void read_tag() {
    start_ = offset();
    if (rest_.starts_with("{#")) return read_comment();
    const bool is_print = rest_.starts_with("{{");
    if (!is_print && accept_bare_tag("raw")) return read_raw();
    const std::size_t opening = start_;
    skip_opening();
    add(is_print ? Kind::print_begin : Kind::tag_begin);
    for (int braces = 0;;) {  // inside a dict, "}}" closes no tag
      skip_space();
      start_ = rest_.empty() ? opening : offset();
      require(!rest_.empty(), "the tag is not closed");
      if (braces == 0 && accept_closing(is_print ? "}}" : "%}")) break;
      read_lexeme();
      braces += lexemes_.back().spelling == "{" ? 1 : lexemes_.back().spelling == "}" ? -1 : 0;
    }
    add(is_print ? Kind::print_end : Kind::tag_end);
  }

  void read_comment() {
    skip_opening();
    while (!accept_closing("#}")) {
      require(!rest_.empty(), "the comment is not closed");
      rest_.remove_prefix(1);
    }
  }

  void read_raw() {
    if (!accept("%}")) accept_closing("%}");  // the newline after this one tag stays
    const std::string_view body = rest_;
    std::size_t size = body.find("{%");
    for (;; size = body.find("{%", size + 1)) {
      require(size != kNowhere, "the raw block is not closed");
      rest_ = body.substr(size);
      if (accept_bare_tag("endraw")) break;
    }
    const std::string_view closing = std::exchange(rest_, body);
    read_text(size);
    rest_ = closing;
    accept_closing("%}");
  }

  void read_lexeme() {
    if (is_ascii_digit(rest_[0])) return add(Kind::constant, read_number(rest_, source_[start_ - 1] == '.'));
    if (rest_[0] == '\'' || rest_[0] == '"') return add(Kind::constant, read_string(rest_));
    if (const std::size_t size = leading(rest_, is_word_character); size > 0) {
      require(size <= kMaxNameBytes, "a name is longer than {} bytes", kMaxNameBytes);
      rest_.remove_prefix(size);
      return add(Kind::name);
    }
    const bool is_pair = is_one_of(rest_.substr(0, 2), {"//", "**", "==", "!=", "<=", ">="});
    require(is_pair || std::string_view("+-*/%~[](){}<>=.:|,").contains(rest_[0]), "{} is not expected here",
            in_quotes(rest_.substr(0, first_character(rest_).size)));
    rest_.remove_prefix(is_pair ? 2 : 1);
    add(Kind::symbol);
  }

  std::string_view source_;
  std::string_view rest_;
  std::size_t start_ = 0;  // of what is being read
  std::vector<Lexeme> lexemes_;
};

}  // namespace gyre::detail::jinja
