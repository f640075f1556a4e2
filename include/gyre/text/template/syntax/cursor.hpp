#pragma once

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/text/template/syntax/lexer.hpp"

namespace gyre::detail::jinja {

/// The parsers' place among the lexemes.
class Cursor {
 public:
  explicit Cursor(std::vector<Lexeme> lexemes) : lexemes_(std::move(lexemes)) {}

  const Lexeme& peek(std::size_t ahead = 0) const {
    return lexemes_[(std::min)(next_ + ahead, lexemes_.size() - 1)];
  }
  bool at(Lexeme::Kind kind) const { return peek().kind == kind; }

  /// Whether a keyword or a symbol comes next.
  bool at(std::string_view word, std::size_t ahead = 0) const {
    const Lexeme& lexeme = peek(ahead);
    return (lexeme.kind == Lexeme::Kind::name || lexeme.kind == Lexeme::Kind::symbol) &&
           lexeme.spelling == word;
  }

  const Lexeme& take() {
    const Lexeme& taken = peek();
    ++next_;
    offset_ = taken.offset;
    return taken;
  }

  bool accept(std::string_view word) {
    if (!at(word)) return false;
    take();
    return true;
  }

  void expect(std::string_view word) {
    if (!accept(word)) fail_expecting(in_quotes(word));
  }

  const Lexeme& expect(Lexeme::Kind kind, std::string_view what) {
    if (!at(kind)) fail_expecting(what);
    return take();
  }

  [[noreturn]] void fail_expecting(std::string_view what) {
    const Lexeme& found = take();
    fail("expected {}, but found {}", what,
         found.kind == Lexeme::Kind::end ? "the end of the template" : in_quotes(trimmed(found.spelling)));
  }

  /// Of the lexeme last taken, which an error is about.
  const std::size_t& offset() const { return offset_; }

 private:
  std::vector<Lexeme> lexemes_;
  std::size_t next_ = 0;
  std::size_t offset_ = 0;
};

}  // namespace gyre::detail::jinja
