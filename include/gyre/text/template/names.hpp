#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/text/template/builtins/filters.hpp"
#include "gyre/text/template/syntax/tree.hpp"

namespace gyre::detail::jinja {

/// What Jinja decides about names before a template runs, one scope at a time.
/// - A filter or test must exist, unless it stands in a branch, which may never be taken.
/// - A variable that a scope sets before it reads it, outside any branch, is undefined there until then, even
/// if
///   the caller gave one of that name. Loops and macros inside the scope can see the difference.
class NameResolver {
 public:
  /// Fills in `Block::unset` throughout.
  static void resolve(std::string_view source, Block& top) {
    std::size_t offset = 0;
    locating_errors(source, offset, [&] { NameResolver(nullptr, top, offset).resolve_scope(); });
  }

 private:
  using Kind = Statement::Kind;

  NameResolver(const NameResolver* outer, Block& block, std::size_t& offset)
      : outer_(outer),
        block_(block),
        offset_(offset),
        is_in_macro_(outer != nullptr && outer->is_in_macro_) {}

  void resolve_scope() {
    visit(block_, /*is_in_branch=*/false);
    for (Statement* statement : with_scopes_) {
      for (Block& block : statement->blocks) NameResolver(this, block, offset_).resolve_scope_of(*statement);
    }
  }

  void resolve_scope_of(const Statement& owner) {
    is_in_macro_ |= owner.kind == Kind::macro;
    for (const MacroParameter& parameter : owner.parameters) mentioned_.insert(parameter.name);
    for (const MacroParameter& parameter : owner.parameters) {
      if (parameter.fallback) read(*parameter.fallback, false);
    }
    if (owner.kind == Kind::loop && &block_ == owner.blocks.data())
      write(owner.target, /*may_be_skipped=*/true);
    resolve_scope();
  }

  bool knows(std::string_view name) const {
    return mentioned_.contains(name) || (outer_ != nullptr && outer_->knows(name));
  }

  void visit(Block& block, bool is_in_branch) {
    for (Statement& statement : block.statements) {
      const bool is_branch = statement.kind == Kind::branches;
      for (std::size_t i = 0; i < statement.expressions.size(); ++i) {
        const bool is_loop_condition = statement.kind == Kind::loop && i > 0;  // which has a scope of its own
        if (!is_loop_condition) read(statement.expressions[i], is_in_branch || is_branch);
      }
      if (statement.kind == Kind::set || statement.kind == Kind::set_block)
        write(statement.target, is_in_branch);
      if (statement.kind == Kind::macro) write(statement.name, is_in_branch);
      if (is_branch) {
        for (Block& branch : statement.blocks) visit(branch, true);
      } else if (!statement.blocks.empty()) {
        with_scopes_.push_back(&statement);
      }
    }
  }

  void read(const Expression& expression, bool is_in_branch) {
    using enum Expression::Kind;
    offset_ = expression.offset;
    if (expression.kind == filter && !is_in_branch) find_filter(expression.name);
    if (expression.kind == test && !is_in_branch) find_test(expression.name);
    if (expression.kind == variable) {
      if (is_in_macro_ && is_one_of(expression.name, {"caller", "kwargs", "varargs"}) &&
          !knows(expression.name))
        refuse("a macro's {}", in_quotes(expression.name));
      mentioned_.insert(expression.name);
    }
    for (const Expression& operand : expression.operands)
      read(operand, is_in_branch || expression.kind == conditional);
  }

  void write(const Expression& target, bool may_be_skipped) {
    if (target.kind == Expression::Kind::attribute) return read(target, may_be_skipped);
    if (target.kind == Expression::Kind::variable) return write(target.name, may_be_skipped);
    for (const Expression& part : target.operands) write(part, may_be_skipped);
  }

  void write(const std::string& name, bool may_be_skipped) {
    if (!may_be_skipped && !knows(name)) block_.unset.push_back(name);
    mentioned_.insert(name);
  }

  const NameResolver* outer_;
  Block& block_;
  std::size_t& offset_;
  bool is_in_macro_;
  std::set<std::string_view> mentioned_;
  std::vector<Statement*> with_scopes_;  // resolved last, because they see all of this scope's names
};

}  // namespace gyre::detail::jinja
