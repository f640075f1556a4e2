#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "gyre/text/template/limits.hpp"
#include "gyre/text/utf8.hpp"

namespace gyre::detail::jinja {

/// Returns `work()`. An Error from it gains the line and column of the byte of `source` that `offset` then
/// names.
inline auto locating_errors(std::string_view source, const std::size_t& offset, const auto& work) {
  try {
    return work();
  } catch (const Error& error) {
    const std::string_view before = source.substr(0, offset);
    const std::string_view line = before.substr(before.rfind('\n') + 1);
    fail("line {}, column {}: {}", std::ranges::count(before, '\n') + 1,
         std::ranges::count_if(line, std::not_fn(is_continuation)) + 1, error.what());
  }
}

/// None, or a literal's value.
using Constant = std::variant<std::monostate, bool, std::int64_t, double, std::string>;

struct Expression {
  enum class Kind {
    constant,
    variable,     // name
    list,         // [operands...]
    tuple,        // (operands...)
    dict,         // {operands[0]: operands[1], ...}
    attribute,    // operands[0].name
    item,         // operands[0][operands[1]]
    slice,        // operands[0][operands[1]:operands[2]:operands[3]]
    call,         // operands[0](operands[1]...)
    filter,       // operands[0] | name(operands[1]...)
    test,         // operands[0] is name(operands[1]...)
    unary,        // name operands[0], where the name is "-", "+" or "not"
    logic,        // operands with "and" or "or" between, in `labels`
    comparison,   // likewise with "==", "in" and so on
    arithmetic,   // likewise with "+", "%" and so on
    concat,       // likewise with "~"
    conditional,  // operands[0] if operands[1] else operands[2], which may be absent
  };

  Kind kind = Kind::constant;
  std::size_t offset = 0;  // in the source
  std::string name = {};
  Constant constant = {};
  std::vector<Expression> operands = {};
  std::vector<std::string> labels = {};  // for each operand, the operator before it, its keyword, or nothing
  int height = 0;

  void add(Expression operand, std::string_view label = {}) {
    require(operand.height < kMaxNesting, "the template nests more than {} levels deep", kMaxNesting);
    height = (std::max)(height, operand.height + 1);
    operands.push_back(std::move(operand));
    labels.emplace_back(label);
  }
};

struct Statement;

struct Block {
  std::vector<Statement> statements;
  std::vector<std::string> unset;  // variables that are undefined here until the block sets them
};

struct MacroParameter {
  std::string name;
  std::optional<Expression> fallback = {};
};

/// The variable under which a filter or set block hands its text to its filters. No template can spell it.
inline constexpr std::string_view kBlockText = "(text)";

struct Statement {
  enum class Kind {
    text,           // name
    print,          // {{ expressions[0] }}
    branches,       // if expressions[0]: blocks[0], elif expressions[1]: blocks[1], ..., else: one more block
    loop,           // for target in expressions[0] if expressions[1]: blocks[0], else: blocks[1]
    set,            // set target = expressions[0]
    set_block,      // the same, where expressions[0] filters the text of blocks[0]
    filter_block,   // prints that instead; "generation" is one without filters
    macro,          // macro name(parameters): blocks[0]
    loop_break,     //
    loop_continue,  //
  };

  Kind kind = Kind::text;
  std::size_t offset = 0;
  std::string name = {};
  Expression target = {};  // a variable, a tuple of targets, or a namespace's attribute
  std::vector<Expression> expressions = {};
  std::vector<Block> blocks = {};
  std::vector<MacroParameter> parameters = {};
};

}  // namespace gyre::detail::jinja
