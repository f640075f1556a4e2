#pragma once

#include <algorithm>
#include <bitset>
#include <deque>
#include <ranges>
#include <utility>
#include <vector>

#include "gyre/text/constraint/grammar/rule.hpp"

namespace gyre::detail {

using ByteSet = std::bitset<256>;

/// Rules, of which the text is a value of one of `roots`.
struct Grammar {
  std::vector<Rule> rules;
  std::vector<RuleId> roots;

  /// Fills each rule's `distances`, for texts made of these bytes. With them a reader can stay out of every
  /// dead end, be it a contradiction, an endless recursion or a length that a pattern cannot have.
  void measure(const ByteSet& bytes, Budget& budget) {
    // A rule has a value if it needs only rules that have one. Callees tend to come after their callers.
    std::vector<bool> has_value(rules.size());
    for (bool changed = true; changed;) {
      changed = false;
      budget.add_steps(rules.size());
      for (std::size_t id = rules.size(); id-- > 0;) {
        if (has_value[id]) continue;
        measure_rule(rules[id], bytes, has_value, budget);
        has_value[id] = rules[id].can_end(rules[id].start, 0);
        changed = changed || has_value[id];
      }
    }
    for (Rule& rule : rules) {
      if (!rule.calls.empty()) measure_rule(rule, bytes, has_value, budget);
    }
    std::erase_if(roots, [&](RuleId root) { return !has_value[root]; });
  }

 private:
  struct Source {
    StateId state;
    bool counts;
  };

  /// For each state, those that lead to it.
  static std::vector<std::vector<Source>> reversed(const Rule& rule, const ByteSet& bytes,
                                                   const std::vector<bool>& has_value, Budget& budget) {
    std::vector<std::vector<Source>> sources(rule.states.size());
    for (StateId id = 0; id < rule.states.size(); ++id) {
      const Rule::State& state = rule.states[id];
      budget.add_steps(1 + state.edges.size() + 2 * rule.calls_of(state).size());
      for (const Rule::Edge& edge : state.edges) {
        const auto range = std::views::iota(std::size_t{edge.bytes.first}, std::size_t{edge.bytes.last} + 1);
        if (std::ranges::any_of(range, [&](std::size_t byte) { return bytes[byte]; }))
          sources[edge.target].push_back({id, edge.counts});
      }
      for (const Rule::Call& call : rule.calls_of(state)) {
        if (has_value[call.rule]) sources[call.target].push_back({id, call.counts});
      }
    }
    return sources;
  }

  /// A breadth-first search back from the accepting states, in which a step costs one if it counts.
  static void measure_rule(Rule& rule, const ByteSet& bytes, const std::vector<bool>& has_value,
                           Budget& budget) {
    const std::vector<std::vector<Source>> sources = reversed(rule, bytes, has_value, budget);
    const std::size_t size = rule.states.size();
    budget.add_steps((std::size_t{rule.bounds.min} + 1) * size);
    rule.distances.assign((std::size_t{rule.bounds.min} + 1) * size, Rule::kNever);

    std::deque<std::pair<Count, StateId>> pending;  // counts still wanted, and a state
    const auto reach = [&](Count wanted, StateId state, Count distance, bool is_farther) {
      Count& known = rule.distances[wanted * size + state];
      if (distance >= known) return;
      known = distance;
      pending.emplace(is_farther ? pending.end() : pending.begin(), wanted, state);
    };
    for (StateId state = 0; state < size; ++state) {
      if (rule.states[state].accepting) reach(0, state, 0, false);
    }
    while (!pending.empty()) {
      const auto [wanted, state] = pending.front();
      pending.pop_front();
      const Count distance = rule.distances[wanted * size + state];
      budget.add_steps(sources[state].size());
      for (const Source source : sources[state]) {
        if (!source.counts) reach(wanted, source.state, distance, false);
        if (source.counts && wanted == 0) reach(0, source.state, distance + 1, true);
        if (source.counts && wanted < rule.bounds.min) reach(wanted + 1, source.state, distance + 1, true);
      }
    }
  }
};

}  // namespace gyre::detail
