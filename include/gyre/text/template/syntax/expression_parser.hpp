#pragma once

#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "gyre/text/template/syntax/cursor.hpp"

namespace gyre::detail::jinja {

/// Recursive descent, from the loosest binding to the tightest.
class ExpressionParser {
 public:
  explicit ExpressionParser(Cursor& cursor) : cursor_(cursor) {}

  /// An expression, or several with commas. After `if` and `in`, a further `if` belongs to the tag.
  Expression tuple(bool allows_conditional = true) {
    const auto one = [&] { return allows_conditional ? expression() : operators(0); };
    Expression first = one();
    if (!cursor_.at(",")) return first;
    Expression all = around(Kind::tuple, std::move(first));
    while (cursor_.accept(",") && !cursor_.at(")") && !cursor_.at(Lexeme::Kind::tag_end) &&
           !cursor_.at(Lexeme::Kind::print_end))
      all.add(one());
    return all;
  }

  Expression expression() {
    const Level level(depth_, kMaxSourceNesting);
    Expression result = operators(0);
    while (cursor_.accept("if")) {
      result = around(Kind::conditional, std::move(result));
      result.add(operators(0));
      if (cursor_.accept("else")) result.add(expression());
    }
    return result;
  }

  /// What follows a "|".
  Expression filter(Expression subject) {
    Expression result = around(Kind::filter, std::move(subject), name());
    if (cursor_.accept("(")) add_arguments(result);
    return result;
  }

  std::string_view name() { return cursor_.expect(Lexeme::Kind::name, "a name").spelling; }

  /// Reads items with commas between, and perhaps after, up to `closing`.
  void read_list(std::string_view closing, const auto& read_item) {
    while (!cursor_.accept(closing)) {
      read_item();
      if (!cursor_.accept(",")) return cursor_.expect(closing);
    }
  }

 private:
  using Kind = Expression::Kind;

  struct Precedence {
    Kind kind;
    std::array<std::string_view, 7> symbols;
  };
  static constexpr std::array<Precedence, 7> kPrecedences{{
      {Kind::logic, {"or"}},
      {Kind::logic, {"and"}},
      {Kind::comparison, {"==", "!=", "<", "<=", ">", ">=", "in"}},
      {Kind::arithmetic, {"+", "-"}},
      {Kind::concat, {"~"}},
      {Kind::arithmetic, {"*", "/", "//", "%"}},
      {Kind::arithmetic, {"**"}},
  }};

  Expression node(Kind kind, std::string_view label = {}) const {
    return {.kind = kind, .offset = cursor_.offset(), .name = std::string(label)};
  }

  Expression around(Kind kind, Expression first, std::string_view label = {}) const {
    Expression result = node(kind, label);
    result.add(std::move(first));
    return result;
  }

  /// The operator that comes next, if it has this precedence; else nothing.
  std::string_view accept_operator(const Precedence& precedence) {
    if (precedence.kind == Kind::comparison && cursor_.at("in", 1) && cursor_.accept("not")) {
      cursor_.take();
      return "not in";
    }
    for (const std::string_view symbol : precedence.symbols) {
      if (cursor_.accept(symbol)) return symbol;
    }
    return {};
  }

  /// A run of operators of one precedence is one node, so that a long sum is no deep tree.
  Expression operators(std::size_t rank) {
    if (rank == kPrecedences.size()) return filtered(unary());
    const Precedence& precedence = kPrecedences[rank];
    if (precedence.kind == Kind::comparison && cursor_.accept("not")) {
      const Level level(depth_, kMaxSourceNesting);
      return around(Kind::unary, operators(rank), "not");
    }
    Expression result = operators(rank + 1);
    std::string_view symbol = accept_operator(precedence);
    if (!symbol.empty()) result = around(precedence.kind, std::move(result));
    for (; !symbol.empty(); symbol = accept_operator(precedence)) result.add(operators(rank + 1), symbol);
    return result;
  }

  Expression unary() {
    if (!cursor_.at("-") && !cursor_.at("+")) return postfix(primary());
    const Level level(depth_, kMaxSourceNesting);
    Expression result = node(Kind::unary, cursor_.take().spelling);
    result.add(unary());
    return result;
  }

  Expression filtered(Expression subject) {
    while (cursor_.at("|") || cursor_.at("is"))
      subject = cursor_.take().spelling == "|" ? filter(std::move(subject)) : test(std::move(subject));
    return subject;
  }

  /// What follows an "is". One argument needs no parentheses.
  Expression test(Expression subject) {
    const bool is_negated = cursor_.accept("not");
    Expression result = around(Kind::test, std::move(subject), name());
    const bool at_argument = cursor_.at(Lexeme::Kind::name) || cursor_.at(Lexeme::Kind::constant) ||
                             cursor_.at("[") || cursor_.at("{");
    if (cursor_.accept("(")) {
      add_arguments(result);
    } else if (at_argument && !cursor_.at("else") && !cursor_.at("or") && !cursor_.at("and")) {
      result.add(postfix(primary()));
    }
    return is_negated ? around(Kind::unary, std::move(result), "not") : std::move(result);
  }

  Expression postfix(Expression subject) {
    for (;;) {
      if (cursor_.accept("(")) {
        subject = around(Kind::call, std::move(subject));
        add_arguments(subject);
      } else if (cursor_.accept("[")) {
        subject = subscript(std::move(subject));
      } else if (!cursor_.accept(".")) {
        return subject;
      } else if (std::holds_alternative<std::int64_t>(cursor_.peek().constant)) {
        subject = around(Kind::item, std::move(subject));
        subject.add(primary());
      } else {
        subject = around(Kind::attribute, std::move(subject), name());
      }
    }
  }

  Expression subscript(Expression subject) {
    Expression result = around(Kind::item, std::move(subject));
    result.add(cursor_.at(":") ? Expression() : expression());
    if (cursor_.at(":")) result.kind = Kind::slice;
    while (result.kind == Kind::slice && result.operands.size() < 4) {
      const bool is_given = cursor_.accept(":") && !cursor_.at(":") && !cursor_.at("]");
      result.add(is_given ? expression() : Expression());
    }
    cursor_.expect("]");
    return result;
  }

  /// After the opening parenthesis.
  void add_arguments(Expression& call) {
    read_list(")", [&] {
      if (cursor_.accept("*") || cursor_.accept("**")) refuse("unpacking arguments with *");
      const std::string_view keyword = cursor_.at("=", 1) ? name() : "";
      if (!keyword.empty()) cursor_.take();
      require(!keyword.empty() || call.labels.back().empty(), "a positional argument follows a named one");
      call.add(expression(), keyword);
    });
  }

  Expression primary() {
    if (cursor_.at(Lexeme::Kind::name)) return word(cursor_.take().spelling);
    if (cursor_.at(Lexeme::Kind::constant)) return literal();
    if (cursor_.accept("(")) {
      Expression inner = cursor_.at(")") ? node(Kind::tuple) : tuple();
      cursor_.expect(")");
      return inner;
    }
    const bool is_dict = cursor_.accept("{");
    if (!is_dict && !cursor_.accept("[")) cursor_.fail_expecting("an expression");
    Expression result = node(is_dict ? Kind::dict : Kind::list);
    read_list(is_dict ? "}" : "]", [&] {
      result.add(expression());
      if (!is_dict) return;
      cursor_.expect(":");
      result.add(expression());
    });
    return result;
  }

  Expression word(std::string_view spelling) const {
    const bool is_flag = is_one_of(spelling, {"true", "True", "false", "False"});
    if (!is_flag && !is_one_of(spelling, {"none", "None"})) return node(Kind::variable, spelling);
    Expression result = node(Kind::constant);
    if (is_flag) result.constant = is_one_of(spelling, {"true", "True"});
    return result;
  }

  /// Strings that stand side by side are one.
  Expression literal() {
    Constant constant = cursor_.take().constant;
    Expression result = node(Kind::constant);
    while (std::holds_alternative<std::string>(constant) &&
           std::holds_alternative<std::string>(cursor_.peek().constant))
      std::get<std::string>(constant) += std::get<std::string>(cursor_.take().constant);
    result.constant = std::move(constant);
    return result;
  }

  Cursor& cursor_;
  int depth_ = 0;
};

}  // namespace gyre::detail::jinja
