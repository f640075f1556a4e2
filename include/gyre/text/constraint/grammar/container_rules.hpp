#pragma once

#include <span>
#include <vector>

#include "gyre/text/constraint/grammar/rule.hpp"

// The rules for JSON's arrays and objects. Their only whitespace is one optional space after , and :

namespace gyre::detail {

/// A value is read by any one of these.
using RuleChoice = std::vector<RuleId>;

struct MemberRules {
  RuleChoice key = {};
  RuleChoice value = {};
  bool is_required = false;
};

/// A state that makes these calls, at once or after a space.
inline StateId add_spaced(RuleBuilder& builder, Rule::Calls calls) {
  return builder.add_state({.edges = {{{' ', ' '}, builder.add_state({.calls = calls})}}, .calls = calls});
}

/// The last of `items` repeats. The rule counts items.
inline Rule array_rule(std::span<const RuleChoice> items, Bounds count, Budget& budget) {
  Rule rule{.bounds = count};
  RuleBuilder builder(rule, budget);
  const StateId closed = builder.add_state({.accepting = true});
  StateId previous = 0;  // after the item before
  Rule::Calls calls;
  for (std::size_t i = 0; i < items.size(); ++i) {
    const StateId after = builder.before(']', closed);
    calls = builder.add_calls(items[i], after, /*counts=*/true);
    if (i == 0)
      rule.start = builder.before('[', builder.add_state({.edges = {{{']', ']'}, closed}}, .calls = calls}));
    else
      builder.add_edge(previous, ',', add_spaced(builder, calls));
    previous = after;
  }
  builder.add_edge(previous, ',', add_spaced(builder, calls));
  return rule;
}

/// Members come in this order, and the last may repeat. No key is read by two. The rule counts members.
inline Rule object_rule(std::span<const MemberRules> members, Bounds count, Budget& budget) {
  Rule rule{.bounds = count};
  RuleBuilder builder(rule, budget);
  const StateId closed = builder.add_state({.accepting = true});
  std::vector<StateId> after_value;
  std::vector<StateId> after_key;
  for (const MemberRules& member : members) {
    after_value.push_back(builder.add_state());
    const Rule::Calls value = builder.add_calls(member.value, after_value.back(), /*counts=*/false);
    after_key.push_back(builder.before(':', add_spaced(builder, value)));
  }
  std::vector<Rule::Calls> keys;  // side by side, so that those which may come next are one span
  for (std::size_t i = 0; i < members.size(); ++i)
    keys.push_back(builder.add_calls(members[i].key, after_key[i], /*counts=*/true));

  Rule::Calls next_keys = keys.back();  // up to the next required one
  bool may_close = true;
  for (std::size_t i = members.size(); i-- > 0;) {
    builder.add_edge(after_value[i], ',', add_spaced(builder, next_keys));
    if (may_close) builder.add_edge(after_value[i], '}', closed);
    next_keys = {keys[i].begin, members[i].is_required ? keys[i].end : next_keys.end};
    may_close = may_close && !members[i].is_required;
  }
  const StateId opened = builder.add_state({.calls = next_keys});
  if (may_close) builder.add_edge(opened, '}', closed);
  rule.start = builder.before('{', opened);
  return rule;
}

}  // namespace gyre::detail
