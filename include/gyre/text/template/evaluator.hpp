#pragma once

#include <concepts>
#include <functional>
#include <string>
#include <utility>
#include <variant>

#include "gyre/text/template/builtins/filters.hpp"
#include "gyre/text/template/builtins/methods.hpp"
#include "gyre/text/template/scope.hpp"

namespace gyre::detail::jinja {

/// Where a rendering stands.
struct Progress {
  std::size_t offset = 0;  // in the source, of what is being done
  int depth = 0;
};

/// Computes expressions.
class Evaluator {
 public:
  using CallMacro = std::function<Value(const Macro&, const Arguments&)>;

  Evaluator(Progress& progress, CallMacro call_macro)
      : progress_(progress), call_macro_(std::move(call_macro)) {}

  Value evaluate(const Expression& node, const Scope& scope) {
    progress_.offset = node.offset;
    const Level level(progress_.depth, kMaxDepth);
    count_step();
    switch (node.kind) {
      case Kind::constant:
        return constant(node.constant);
      case Kind::variable:
        return scope.get(node.name);
      case Kind::logic:
        return logic(node, scope);
      case Kind::comparison:
        return comparison(node, scope);
      case Kind::conditional:
        return conditional(node, scope);
      case Kind::call:
      case Kind::filter:
      case Kind::test:
        return call(node, scope);
      default:
        return eager(node, scope);
    }
  }

 private:
  using Kind = Expression::Kind;

  static Value constant(const Constant& constant) {
    return std::visit(
        []<class T>(const T& value) -> Value {
          if constexpr (std::same_as<T, std::monostate>) {
            return None();
          } else if constexpr (std::same_as<T, std::string>) {
            return Text(value);
          } else {
            return value;
          }
        },
        constant);
  }

  /// Gives the operand that decides, as Python does.
  Value logic(const Expression& node, const Scope& scope) {
    const bool stops_at = node.labels[1] == "or";
    Value value;
    for (const Expression& operand : node.operands) {
      value = evaluate(operand, scope);
      if (is_true(value) == stops_at) break;
    }
    return value;
  }

  /// `a < b < c` is `a < b and b < c`.
  Value comparison(const Expression& node, const Scope& scope) {
    Value left = evaluate(node.operands[0], scope);
    for (std::size_t i = 1; i < node.operands.size(); ++i) {
      Value right = evaluate(node.operands[i], scope);
      progress_.offset = node.offset;
      if (!compare(left, node.labels[i], right)) return false;
      left = std::move(right);
    }
    return true;
  }

  Value conditional(const Expression& node, const Scope& scope) {
    if (is_true(evaluate(node.operands[1], scope))) return evaluate(node.operands[0], scope);
    return node.operands.size() > 2 ? evaluate(node.operands[2], scope)
                                    : Undefined{"an \"if\" without \"else\""};
  }

  Value call(const Expression& node, const Scope& scope) {
    const Value subject = evaluate(node.operands[0], scope);
    Arguments arguments;
    for (std::size_t i = 1; i < node.operands.size(); ++i) {
      const std::string& keyword = node.labels[i];
      Value argument = evaluate(node.operands[i], scope);
      require(arguments.named.find_name(keyword) == nullptr, "the argument \"{}\" is given twice", keyword);
      if (keyword.empty()) {
        arguments.positional.push_back(std::move(argument));
      } else {
        arguments.named.set(Text(keyword), std::move(argument));
      }
    }
    progress_.offset = node.offset;
    if (node.kind == Kind::filter) return find_filter(node.name)(subject, arguments);
    if (node.kind == Kind::test) return find_test(node.name)(subject, arguments);
    if (subject.is(Type::macro)) return call_macro_(subject.macro(), arguments);
    const auto& [name, receiver] = subject.function();
    return receiver.is(Type::undefined) ? globals_.call(name, arguments)
                                        : call_method(receiver, name, arguments);
  }

  /// An expression that always needs all of its operands.
  Value eager(const Expression& node, const Scope& scope) {
    Items values;
    values.reserve(node.operands.size());
    for (const Expression& operand : node.operands) values.push_back(evaluate(operand, scope));
    progress_.offset = node.offset;
    return combine(node, std::move(values));
  }

  static Value combine(const Expression& node, Items values) {
    switch (node.kind) {
      case Kind::list:
        return values;
      case Kind::tuple:
        return {std::move(values), Sequence::Kind::tuple};
      case Kind::dict: {
        Dict dict;
        for (std::size_t i = 0; i < values.size(); i += 2) dict.set(values[i], values[i + 1]);
        return dict;
      }
      case Kind::attribute:
        return attribute_of(values[0], node.name);
      case Kind::item:
        return item_of(values[0], values[1]);
      case Kind::slice:
        return slice_of(values[0], values[1], values[2], values[3]);
      case Kind::unary:
        return node.name == "not" ? !is_true(values[0]) : with_sign(node.name == "-" ? -1 : 1, values[0]);
      case Kind::arithmetic:
        for (std::size_t i = 1; i < values.size(); ++i)
          values[0] = arithmetic(values[0], node.labels[i], values[i]);
        return values[0];
      case Kind::concat: {
        Text text;
        for (const Value& value : values) append_str(value, text);
        return text;
      }
      default:
        std::unreachable();
    }
  }

  Progress& progress_;
  CallMacro call_macro_;
  Globals globals_;
};

}  // namespace gyre::detail::jinja
