#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "gyre/text/constraint/regular/dfa.hpp"

namespace gyre::detail {

using RuleId = std::uint32_t;
using Count = std::uint32_t;

/// How many characters, items or members there may be.
struct Bounds {
  static constexpr Count kNone = Count{1} << 30;

  Count min = 0;
  Count max = kNone;

  [[nodiscard]] bool contains(std::size_t count) const { return count >= min && count <= max; }
  auto operator<=>(const Bounds&) const = default;
};

/// A deterministic automaton over bytes that reads one kind of value. It calls other rules for the values
/// within, and has a counter, which must end within `bounds`. Every loop in it counts.
struct Rule {
  struct Edge {
    CodeRange bytes;
    StateId target;
    bool counts = false;
  };
  struct Call {
    RuleId rule;
    StateId target;  // once that rule has read its value
    bool counts = false;
  };
  /// A part of `calls`. States share them, as each of an object's keys may follow many others.
  struct Calls {
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
  };
  struct State {
    std::vector<Edge> edges = {};
    Calls calls = {};
    bool accepting = false;
  };

  static constexpr Count kNever = (std::numeric_limits<Count>::max)();

  std::vector<State> states = {};
  std::vector<Call> calls = {};
  StateId start = 0;
  Bounds bounds = {};

  /// Of a rule for text: what it reads. The states of this are the first of `states`.
  Dfa characters = {};
  bool is_json_string = false;

  /// [counts still wanted for bounds.min][state]: the fewest counts with which the rule can then end.
  std::vector<Count> distances = {};

  [[nodiscard]] std::span<const Call> calls_of(const State& state) const {
    return std::span(calls).subspan(state.calls.begin, state.calls.end - state.calls.begin);
  }

  /// Without a maximum, the counter stops at the minimum, so that equal situations look equal.
  [[nodiscard]] Count count_after(Count count, bool counts) const {
    return counts && (bounds.max != Bounds::kNone || count < bounds.min) ? count + 1 : count;
  }

  /// Whether some text leads from here to an end within the bounds.
  [[nodiscard]] bool can_end(StateId state, Count count) const {
    const std::size_t wanted = bounds.min - (std::min)(count, bounds.min);
    return std::uint64_t{count} + distances[wanted * states.size() + state] <= bounds.max;
  }

  [[nodiscard]] bool ends(StateId state, Count count) const {
    return states[state].accepting && count >= bounds.min;
  }
};

/// Adds to a rule, within a budget.
class RuleBuilder {
 public:
  RuleBuilder(Rule& rule, Budget& budget) : rule_(rule), budget_(budget) {}

  StateId add_state(Rule::State state = {}) {
    budget_.add_parts(1 + state.edges.size());
    rule_.states.push_back(std::move(state));
    return static_cast<StateId>(rule_.states.size() - 1);
  }

  void add_edge(StateId from, const Rule::Edge& edge) {
    budget_.add_parts(1);
    rule_.states[from].edges.push_back(edge);
  }

  void add_edge(StateId from, char32_t byte, StateId target) { add_edge(from, {{byte, byte}, target}); }

  /// A new state with one edge.
  StateId before(char32_t byte, StateId target) { return add_state({.edges = {{{byte, byte}, target}}}); }

  Rule::Calls add_calls(std::span<const RuleId> callees, StateId target, bool counts) {
    budget_.add_parts(callees.size());
    const auto begin = static_cast<std::uint32_t>(rule_.calls.size());
    for (const RuleId callee : callees) rule_.calls.push_back({callee, target, counts});
    return {begin, static_cast<std::uint32_t>(rule_.calls.size())};
  }

 private:
  Rule& rule_;
  Budget& budget_;
};

}  // namespace gyre::detail
