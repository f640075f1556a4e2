#pragma once

#include <algorithm>
#include <cstdint>
#include <ranges>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/text/constraint/regular/dfa.hpp"
#include "gyre/text/constraint/regular/regex_parser.hpp"

namespace gyre::detail {

/// Where in a text a regular expression must match.
enum class Match { whole, at_start, anywhere };

/// Thompson's automaton of a regular expression, which must outlive it.
class Nfa {
 public:
  Nfa(const RegexNode& regex, Match match, Budget& budget) : budget_(budget) {
    add({});                   // kAccept
    add({.next = {kAccept}});  // kAnyEnd
    const StateId body = build(regex, match == Match::whole ? kAccept : kAnyEnd);
    start_ = add({.next = {body}});
    if (match == Match::anywhere) {
      static const CharacterSet any{kAllCharacters};
      const StateId later = add({.next = {body}});
      const StateId skip = add({.characters = &any, .next = {later}});
      states_[start_].next.push_back(skip);
      states_[later].next.push_back(skip);
    }
    visits_.resize(states_.size());
  }

  /// The subset construction.
  Dfa determinize() {
    return explore(Subset{start_}, budget_, [&](const Subset& subset, const auto& add_edge) {
      const Subset reached = closure(subset, /*at_end=*/false);
      if (std::ranges::contains(reached, kAnyEnd)) {  // nothing else matters now, and it saves many states
        add_edge(kAllCharacters, {kAnyEnd});
        return true;
      }
      const std::vector<char32_t> cuts = boundaries(reached);
      for (std::size_t i = 0; i + 1 < cuts.size(); ++i) {
        const Subset next = after(reached, cuts[i]);
        if (!next.empty()) add_edge({cuts[i], cuts[i + 1] - 1}, next);
      }
      return std::ranges::contains(closure(subset, /*at_end=*/true), kAccept);
    });
  }

 private:
  using Kind = RegexNode::Kind;
  using Subset = std::vector<StateId>;

  struct State {
    const CharacterSet* characters = nullptr;  // reads one of them on the way to `next`, or else nothing
    bool only_at_start = false;
    bool only_at_end = false;
    std::vector<StateId> next = {};
  };

  static constexpr StateId kAccept = 0;
  static constexpr StateId kAnyEnd = 1;  // accepts whatever follows

  StateId add(State state) {
    budget_.add_parts(1 + state.next.size());
    states_.push_back(std::move(state));
    return static_cast<StateId>(states_.size() - 1);
  }

  /// A state that matches `node` and goes on to `next`.
  StateId build(const RegexNode& node, StateId next) {
    budget_.add_steps(1);
    switch (node.kind) {
      case Kind::characters:
        return add({.characters = &node.characters, .next = {next}});
      case Kind::text_start:
        return add({.only_at_start = true, .next = {next}});
      case Kind::text_end:
        return add({.only_at_end = true, .next = {next}});
      case Kind::sequence:
        for (const RegexNode& part : node.parts | std::views::reverse) next = build(part, next);
        return next;
      case Kind::choice: {
        State fork;
        for (const RegexNode& part : node.parts) fork.next.push_back(build(part, next));
        return add(std::move(fork));
      }
      case Kind::repeat:
        return build_repeat(node.parts[0], node.times, next);
      default:
        fail("the pattern has a lookahead, which is supported only right after a leading ^");
    }
  }

  StateId build_repeat(const RegexNode& part, RegexNode::Times times, StateId next) {
    StateId first = next;
    if (times.max) {
      for (std::uint32_t i = times.min; i < *times.max; ++i)
        first = add({.next = {build(part, first), next}});
    } else {
      first = add({.next = {next}});
      const StateId again = build(part, first);
      states_[first].next.push_back(again);
    }
    for (std::uint32_t i = 0; i < times.min; ++i) first = build(part, first);
    return first;
  }

  /// All that `pending` leads to without reading a character.
  Subset closure(Subset pending, bool at_end) {
    const bool at_start = pending[0] == start_;  // no edge leads back there
    Subset reached;
    ++visit_;
    while (!pending.empty()) {
      const StateId id = pending.back();
      pending.pop_back();
      budget_.add_steps(1);
      if (std::exchange(visits_[id], visit_) == visit_) continue;
      reached.push_back(id);
      const State& state = states_[id];
      if (state.characters == nullptr && (at_start || !state.only_at_start) && (at_end || !state.only_at_end))
        pending.insert(pending.end(), state.next.begin(), state.next.end());
    }
    return reached;
  }

  /// The characters at which what these states read changes.
  std::vector<char32_t> boundaries(const Subset& subset) {
    std::vector<char32_t> cuts;
    for (const StateId id : subset) {
      if (states_[id].characters == nullptr) continue;
      budget_.add_steps(2 * states_[id].characters->size());
      for (const auto [first, last] : *states_[id].characters) cuts.insert(cuts.end(), {first, last + 1});
    }
    sort_unique(cuts);
    return cuts;
  }

  Subset after(const Subset& subset, char32_t code) {
    budget_.add_steps(subset.size());
    Subset next;
    for (const StateId id : subset) {
      const State& state = states_[id];
      if (state.characters == nullptr) continue;
      const auto range = std::ranges::lower_bound(*state.characters, code, {}, &CodeRange::last);
      if (range != state.characters->end() && range->contains(code)) next.push_back(state.next[0]);
    }
    sort_unique(next);
    return next;
  }

  Budget& budget_;
  std::vector<State> states_;
  StateId start_ = 0;
  std::vector<std::size_t> visits_;  // for each state, the last closure that reached it
  std::size_t visit_ = 0;
};

/// A lookahead at the start of the text is a second expression that the text must match, or must not.
inline Dfa compile_regex(std::string_view pattern, Match match, Budget& budget) {
  using Kind = RegexNode::Kind;
  RegexNode regex = RegexParser::parse(pattern, budget);
  std::vector<Dfa> conditions;
  if (regex.parts.size() == 1) {
    bool at_start = match != Match::anywhere;
    for (RegexNode& term : regex.parts[0].parts) {
      if (at_start && (term.kind == Kind::lookahead || term.kind == Kind::negative_lookahead)) {
        const Dfa ahead = Nfa(term.parts[0], Match::at_start, budget).determinize();
        conditions.push_back(term.kind == Kind::lookahead ? ahead : complement(ahead, budget));
        term = {Kind::text_start};
      }
      if (term.kind != Kind::text_start) break;
      at_start = true;
    }
  }
  Dfa dfa = Nfa(regex, match, budget).determinize();
  for (const Dfa& condition : conditions) dfa = intersection(dfa, condition, budget);
  return dfa;
}

}  // namespace gyre::detail
