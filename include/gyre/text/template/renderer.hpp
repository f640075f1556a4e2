#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "gyre/text/template/evaluator.hpp"

namespace gyre::detail::jinja {

/// Runs a template's statements, once.
class Renderer {
 public:
  /// `variables` has strings as keys.
  static Text render(std::string_view source, const Block& top, const Dict& variables) {
    Renderer renderer;
    return locating_errors(source, renderer.progress_.offset, [&] {
      const auto given = Scope::open(nullptr);
      for (const auto& [name, value] : variables) given->set(name.text().view(), value);
      Text out;
      renderer.run(top, *Scope::open(given.get(), top), out);
      return out;
    });
  }

 private:
  using Kind = Statement::Kind;

  /// How a block ended.
  enum class Exit { at_end, by_break, by_continue };

  Exit run(const Block& block, Scope& scope, Text& out) {
    const Level level(progress_.depth, kMaxDepth);
    for (const Statement& statement : block.statements) {
      progress_.offset = statement.offset;
      count_step();
      const Exit exit = run(statement, scope, out);
      if (exit != Exit::at_end) return exit;
    }
    return Exit::at_end;
  }

  Exit run(const Statement& statement, Scope& scope, Text& out) {
    switch (statement.kind) {
      case Kind::text:
        out.append(statement.name);
        break;
      case Kind::print:
        append_str(evaluator_.evaluate(statement.expressions[0], scope), out);
        break;
      case Kind::set:
        scope.assign(statement.target, evaluator_.evaluate(statement.expressions[0], scope));
        break;
      case Kind::macro:
        scope.set(statement.name, Value(share(Macro{&statement, scope.weak_from_this()})));
        break;
      case Kind::branches:
        return run_branches(statement, scope, out);
      case Kind::loop:
        return run_loop(statement, scope, out);
      case Kind::set_block:
      case Kind::filter_block:
        return run_filtered(statement, scope, out);
      case Kind::loop_break:
        return Exit::by_break;
      case Kind::loop_continue:
        return Exit::by_continue;
    }
    return Exit::at_end;
  }

  Exit run_branches(const Statement& statement, Scope& scope, Text& out) {
    for (std::size_t i = 0; i < statement.blocks.size(); ++i) {
      if (i == statement.expressions.size() || is_true(evaluator_.evaluate(statement.expressions[i], scope)))
        return run(statement.blocks[i], scope, out);
    }
    return Exit::at_end;
  }

  Exit run_loop(const Statement& statement, Scope& scope, Text& out) {
    Loop::Condition condition;
    if (statement.expressions.size() > 1) {
      condition = [&](const Value& item) {
        const auto inner = Scope::open(&scope);
        inner->assign(statement.target, item);
        return is_true(evaluator_.evaluate(statement.expressions[1], *inner));
      };
    }
    const Value iterable = evaluator_.evaluate(statement.expressions[0], scope);
    const Value state(share(Loop(iterable, std::move(condition))), iterable);

    bool has_finished_round =
        false;  // in Jinja, a round that was cut short does not keep `else` from running
    while (const std::optional<Value> item = state.loop().advance()) {
      const auto inner = Scope::open(&scope, statement.blocks[0]);
      inner->set("loop", state);
      inner->assign(statement.target, *item);
      const Exit exit = run(statement.blocks[0], *inner, out);
      has_finished_round |= exit == Exit::at_end;
      if (exit == Exit::by_break) break;
    }
    state.loop().close();
    if (has_finished_round || statement.blocks.size() == 1) return Exit::at_end;
    return run(statement.blocks[1], *Scope::open(&scope, statement.blocks[1]), out);
  }

  Exit run_filtered(const Statement& statement, Scope& scope, Text& out) {
    const auto inner = Scope::open(&scope, statement.blocks[0]);
    Text text;
    const Exit exit = run(statement.blocks[0], *inner, text);
    if (exit != Exit::at_end) return exit;
    inner->set(kBlockText, std::move(text));
    const Value result = evaluator_.evaluate(statement.expressions[0], *inner);
    if (statement.kind == Kind::set_block) {
      scope.assign(statement.target, result);
    } else {
      out.append(result.text());
    }
    return exit;
  }

  Value call_macro(const Macro& macro, const Arguments& arguments) {
    const Statement& definition = *macro.definition;
    const std::shared_ptr<const Scope> home = macro.home.lock();
    if (home == nullptr) refuse("calling a macro after the block that defined it has ended");
    const auto scope = Scope::open(home.get(), definition.blocks[0]);
    arguments.require_within(definition.parameters);
    for (std::size_t i = 0; i < definition.parameters.size(); ++i) {
      const std::string& name = definition.parameters[i].name;
      const Value* given = arguments.find(i, name);
      scope->set(name, given != nullptr ? *given : Undefined{in_quotes(name)});
    }
    for (std::size_t i = 0; i < definition.parameters.size();
         ++i) {  // a default may read the other parameters
      const auto& [name, fallback] = definition.parameters[i];
      if (fallback && arguments.find(i, name) == nullptr)
        scope->set(name, evaluator_.evaluate(*fallback, *scope));
    }
    Text out;
    run(definition.blocks[0], *scope, out);
    return out;
  }

  Progress progress_;
  Evaluator evaluator_{progress_, std::bind_front(&Renderer::call_macro, this)};
};

}  // namespace gyre::detail::jinja
