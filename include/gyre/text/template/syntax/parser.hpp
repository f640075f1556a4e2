#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "gyre/text/template/syntax/expression_parser.hpp"

namespace gyre::detail::jinja {

/// Reads a template's tags into a tree.
class Parser {
 public:
  /// `source` has plain newlines, and must outlive this.
  explicit Parser(std::string_view source) : source_(source), cursor_(Lexer(source).read()) {}

  Block read() && {
    return locating_errors(source_, cursor_.offset(), [&] { return statements({}); });
  }

 private:
  using Kind = Statement::Kind;
  using Words = std::initializer_list<std::string_view>;

  /// Stops in front of the name of a tag among `closers`; without any, at the end.
  Block statements(Words closers) {
    Block block;
    while (!cursor_.at(Lexeme::Kind::end)) {
      const Lexeme& first = cursor_.take();
      const bool is_tag = first.kind == Lexeme::Kind::tag_begin;
      if (is_tag && is_one_of(cursor_.peek().spelling, closers)) return block;
      Statement& statement = block.statements.emplace_back(Statement{.offset = first.offset});
      if (is_tag) {
        read_tag(statement);
        cursor_.expect(Lexeme::Kind::tag_end, "the end of the tag");
      } else if (first.kind == Lexeme::Kind::print_begin) {
        statement.kind = Kind::print;
        statement.expressions.push_back(parse_.tuple());
        cursor_.expect(Lexeme::Kind::print_end, "\"}}\"");
      } else {
        statement.name = first.spelling;
      }
    }
    if (closers.size() > 0) cursor_.fail_expecting(in_quotes(*closers.begin()));
    return block;
  }

  /// Ends the open tag, adds the block after it to `statement`, and returns which of `closers` ended that.
  std::string_view add_block(Statement& statement, Words closers) {
    const Level level(depth_, kMaxSourceNesting);
    cursor_.accept(":");
    cursor_.expect(Lexeme::Kind::tag_end, "the end of the tag");
    statement.blocks.push_back(statements(closers));
    return cursor_.take().spelling;
  }

  /// The same for a block that decides afresh whether `break` may stand in it.
  std::string_view add_block(Statement& statement, Words closers, bool is_loop) {
    const bool was_in_loop = std::exchange(is_in_loop_, is_loop);
    const std::string_view closer = add_block(statement, closers);
    is_in_loop_ = was_in_loop;
    return closer;
  }

  void read_tag(Statement& statement) {
    const std::string_view tag = parse_.name();
    if (tag == "if") return read_branches(statement);
    if (tag == "for") return read_loop(statement);
    if (tag == "set") return read_set(statement);
    if (tag == "macro") return read_macro(statement);
    if (tag == "filter") {
      statement.kind = Kind::filter_block;
      statement.expressions.push_back(further_filters(parse_.filter(variable(kBlockText))));
      add_block(statement, {"endfilter"});
    } else if (tag == "generation") {  // transformers' mark around the assistant's words
      statement.kind = Kind::filter_block;
      statement.expressions.push_back(variable(kBlockText));
      add_block(statement, {"endgeneration"}, /*is_loop=*/false);
    } else if (tag == "break" || tag == "continue") {
      require(is_in_loop_, "{} is outside a loop", in_quotes(tag));
      statement.kind = tag == "break" ? Kind::loop_break : Kind::loop_continue;
    } else {
      require(!tag.starts_with("end") && tag != "else" && tag != "elif", "{} is not expected here",
              in_quotes(tag));
      refuse("the tag {}", in_quotes(tag));
    }
  }

  void read_branches(Statement& statement) {
    statement.kind = Kind::branches;
    std::string_view closer = "elif";
    while (closer == "elif") {
      statement.expressions.push_back(parse_.tuple(/*allows_conditional=*/false));
      closer = add_block(statement, {"endif", "elif", "else"});
    }
    if (closer == "else") add_block(statement, {"endif"});
  }

  void read_loop(Statement& statement) {
    statement.kind = Kind::loop;
    statement.target = targets();
    cursor_.expect("in");
    statement.expressions.push_back(parse_.tuple(/*allows_conditional=*/false));
    if (cursor_.accept("if")) statement.expressions.push_back(parse_.expression());
    if (cursor_.accept("recursive")) refuse("a recursive loop");
    if (add_block(statement, {"endfor", "else"}, /*is_loop=*/true) == "else")
      add_block(statement, {"endfor"});
  }

  void read_set(Statement& statement) {
    statement.target = targets(/*allows_attribute=*/true);
    statement.kind = cursor_.accept("=") ? Kind::set : Kind::set_block;
    if (statement.kind == Kind::set) return statement.expressions.push_back(parse_.tuple());
    statement.expressions.push_back(further_filters(variable(kBlockText)));
    add_block(statement, {"endset"});
  }

  void read_macro(Statement& statement) {
    statement.kind = Kind::macro;
    statement.name = parse_.name();
    auto& parameters = statement.parameters;
    cursor_.expect("(");
    parse_.read_list(")", [&] {
      MacroParameter parameter{std::string(parse_.name())};
      if (cursor_.accept("=")) parameter.fallback = parse_.expression();
      require(parameter.fallback || parameters.empty() || !parameters.back().fallback,
              "a parameter without a default follows one with a default");
      parameters.push_back(std::move(parameter));
    });
    add_block(statement, {"endmacro"}, /*is_loop=*/false);
  }

  Expression variable(std::string_view name) const {
    return {.kind = Expression::Kind::variable, .offset = cursor_.offset(), .name = std::string(name)};
  }

  Expression further_filters(Expression subject) {
    while (cursor_.accept("|")) subject = parse_.filter(std::move(subject));
    return subject;
  }

  /// What is assigned to: one target, or several with commas.
  Expression targets(bool allows_attribute = false) {
    const Level level(depth_, kMaxSourceNesting);
    Expression all{.kind = Expression::Kind::tuple, .offset = cursor_.peek().offset};
    do {
      all.add(target(allows_attribute));
    } while (cursor_.accept(","));
    return all.operands.size() == 1 ? std::move(all.operands[0]) : std::move(all);
  }

  Expression target(bool allows_attribute) {
    if (cursor_.accept("(")) {
      Expression inner = targets();
      cursor_.expect(")");
      return inner;
    }
    Expression name = variable(parse_.name());
    require(!is_one_of(name.name, {"true", "True", "false", "False", "none", "None"}), "{} cannot be set",
            name.name);
    if (!allows_attribute || !cursor_.accept(".")) return name;
    Expression member = variable(parse_.name());
    member.kind = Expression::Kind::attribute;
    member.add(std::move(name));
    return member;
  }

  std::string_view source_;
  Cursor cursor_;
  ExpressionParser parse_{cursor_};
  int depth_ = 0;
  bool is_in_loop_ = false;
};

}  // namespace gyre::detail::jinja
