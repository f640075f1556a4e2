#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "gyre/text/template/builtins/globals.hpp"
#include "gyre/text/template/syntax/tree.hpp"

namespace gyre::detail::jinja {

/// The variables of the template's top level, of one round of a loop, or of one call of a macro. Setting one
/// never changes a scope further out.
class Scope : public std::enable_shared_from_this<Scope> {
 public:
  explicit Scope(const Scope* outer) : outer_(outer) {}

  /// That of `block`, inside `outer`, which must outlive it.
  static std::shared_ptr<Scope> open(const Scope* outer, const Block& block = {}) {
    const std::shared_ptr<Scope> scope = share(Scope(outer));
    for (const std::string& name : block.unset) scope->set(name, Undefined{in_quotes(name)});
    return scope;
  }

  Value get(std::string_view name) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
      const auto found = scope->variables_.find(name);
      if (found != scope->variables_.end()) return found->second;
    }
    return Globals::has(name) ? function_value(name) : Undefined{in_quotes(name)};
  }

  /// `name` must outlive the scope.
  void set(std::string_view name, Value value) { variables_.insert_or_assign(name, std::move(value)); }

  void assign(const Expression& target, const Value& value) {
    count_step();
    if (target.kind == Expression::Kind::variable) return set(target.name, value);
    if (target.kind == Expression::Kind::attribute) {
      require_public(target.name);
      return get(target.operands[0].name).members().set(Text(target.name), value);
    }
    const Elements parts(value);
    require(parts.size() == target.operands.size(), "{} values cannot be unpacked into {} names",
            parts.size(), target.operands.size());
    for (std::size_t i = 0; i < parts.size(); ++i) assign(target.operands[i], parts.items()[i]);
  }

 private:
  const Scope* outer_;
  CountedMap<std::string_view, Value> variables_;
};

/// A macro sees the scope in which it was defined, and not that of its caller.
struct Macro {
  const Statement* definition;
  std::weak_ptr<const Scope> home;
};

}  // namespace gyre::detail::jinja
