#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/text/constraint/regular/regex_scanner.hpp"

namespace gyre::detail {

struct RegexNode {
  enum class Kind {
    characters,
    sequence,
    choice,
    repeat,
    text_start,
    text_end,
    lookahead,
    negative_lookahead
  };
  struct Times {
    std::uint32_t min = 0;
    std::optional<std::uint32_t> max = {};
  };

  Kind kind;
  CharacterSet characters = {};
  std::vector<RegexNode> parts = {};  // a repeat and a lookahead have one
  Times times = {};                   // of a repeat
};

/// Reads the structure of a regular expression. The result is a choice of sequences.
class RegexParser {
 public:
  static RegexNode parse(std::string_view pattern, Budget& budget) {
    RegexParser parser(pattern, budget);
    RegexNode root = parser.choice(0);
    if (!parser.input_.rest().empty()) parser.input_.fault("a ) that closes nothing");
    return root;
  }

 private:
  using Kind = RegexNode::Kind;

  RegexParser(std::string_view pattern, Budget& budget) : input_(pattern, budget), budget_(budget) {}

  static RegexNode wrap(Kind kind, RegexNode part, RegexNode::Times times = {}) {
    RegexNode node{.kind = kind, .times = times};
    node.parts.push_back(std::move(part));
    return node;
  }

  RegexNode choice(Index depth) {
    if (depth > kMaxConstraintDepth)
      input_.fault(std::format("groups nested deeper than the limit, {},", kMaxConstraintDepth));
    RegexNode node{Kind::choice};
    do {
      node.parts.push_back({Kind::sequence});
      while (!input_.rest().empty() && !input_.is_next_in("|)"))
        node.parts.back().parts.push_back(term(depth));
      budget_.add_parts(kPartsPerNode);
    } while (input_.take("|"));
    return node;
  }

  RegexNode term(Index depth) {
    budget_.add_parts(kPartsPerNode);
    if (input_.take("^")) return {Kind::text_start};
    if (input_.take("$")) return {Kind::text_end};
    if (input_.take("(?=")) return wrap(Kind::lookahead, rest_of_group(depth));
    if (input_.take("(?!")) return wrap(Kind::negative_lookahead, rest_of_group(depth));
    if (quantifier()) input_.fault("a quantifier with nothing to repeat");

    RegexNode atom = input_.take("(") ? group(depth) : RegexNode{Kind::characters, input_.take_set()};
    const std::optional<RegexNode::Times> times = quantifier();
    if (!times) return atom;
    if (input_.take("+")) input_.refuse("a possessive quantifier");
    input_.take("?");  // a lazy quantifier allows the same texts
    return wrap(Kind::repeat, std::move(atom), *times);
  }

  RegexNode group(Index depth) {
    if (input_.take("?<=") || input_.take("?<!")) input_.refuse("a lookbehind");
    if (input_.take("?>")) input_.refuse("an atomic group");
    if (input_.take("?P=")) input_.refuse("a backreference");
    if (input_.take("?<") || input_.take("?P<"))
      input_.take_until('>');
    else if (!input_.take("?:") && input_.take("?"))
      input_.refuse("a flag or other (? group");
    return rest_of_group(depth);
  }

  RegexNode rest_of_group(Index depth) {
    RegexNode node = choice(depth + 1);
    if (!input_.take(")")) input_.fault("a missing )");
    return node;
  }

  std::optional<RegexNode::Times> quantifier() {
    if (input_.take("*")) return RegexNode::Times{0};
    if (input_.take("+")) return RegexNode::Times{1};
    if (input_.take("?")) return RegexNode::Times{0, 1};
    if (input_.take("{,")) input_.refuse("a count with no minimum");  // dialects differ on it
    const std::string_view start = input_.rest().substr(0, 2);
    if (!start.starts_with('{') || start.find_first_of("0123456789") != 1) return std::nullopt;

    const std::string_view counts = input_.take_until('}').substr(1);
    const std::size_t comma = counts.find(',');
    RegexNode::Times times{input_.number(counts.substr(0, comma), 10)};
    if (comma + 1 != counts.size()) times.max = input_.number(counts.substr(comma + 1), 10);  // no comma: all
    if (times.max && *times.max < times.min) input_.fault("a count whose maximum is below its minimum");
    return times;
  }

  static constexpr std::size_t kPartsPerNode = 2;

  RegexScanner input_;
  Budget& budget_;
};

}  // namespace gyre::detail
