#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "gyre/text/constraint/limits.hpp"
#include "gyre/text/constraint/regular/characters.hpp"

namespace gyre::detail {

using StateId = std::uint32_t;

template <class T>
void sort_unique(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
}

/// A deterministic automaton over code points. It starts in state 0.
struct Dfa {
  struct Edge {
    CodeRange range;
    StateId target;
    auto operator<=>(const Edge&) const = default;
  };
  struct State {
    std::vector<Edge> edges;  // in order, and disjoint
    bool accepting = false;
  };

  std::vector<State> states;  // all can be reached

  [[nodiscard]] bool accepts_nothing() const { return std::ranges::none_of(states, &State::accepting); }

  [[nodiscard]] bool accepts(std::u32string_view text) const {
    StateId state = 0;
    for (const char32_t code : text) {
      const std::vector<Edge>& edges = states[state].edges;
      const auto edge = std::ranges::lower_bound(edges, code, {}, [](const Edge& e) { return e.range.last; });
      if (edge == edges.end() || !edge->range.contains(code)) return false;
      state = edge->target;
    }
    return states[state].accepting;
  }
};

/// The automaton whose states are the keys that can be reached from `start`. `expand(key, add_edge)` calls
/// `add_edge(range, next_key)` for ranges in order, and returns whether the state accepts.
template <class Key, class Expand>
Dfa explore(const Key& start, Budget& budget, const Expand& expand) {
  std::map<Key, StateId> ids{{start, 0}};
  std::vector<const Key*> keys{&ids.begin()->first};
  Dfa dfa;
  while (dfa.states.size() < keys.size()) {
    std::vector<Dfa::Edge> edges;
    const bool accepting = expand(*keys[dfa.states.size()], [&](CodeRange range, const Key& next) {
      const auto [entry, is_new] = ids.try_emplace(next, static_cast<StateId>(keys.size()));
      if (is_new) keys.push_back(&entry->first);
      if (!edges.empty() && edges.back().target == entry->second &&
          edges.back().range.last + 1 == range.first)
        edges.back().range.last = range.last;
      else
        edges.push_back({range, entry->second});
      budget.add_parts(is_new ? 2 : 1);
    });
    dfa.states.push_back({std::move(edges), accepting});
  }
  return dfa;
}

inline Dfa any_text() { return {{{.edges = {{kAllCharacters, 0}}, .accepting = true}}}; }

/// Accepts these texts, which are valid UTF-8, and no other.
template <class Texts>
Dfa one_of(const Texts& texts, Budget& budget) {
  std::vector<std::u32string> words;
  for (const std::string_view text : texts) words.push_back(code_points(text));
  std::ranges::sort(words);
  using SharedPrefix =
      std::tuple<std::size_t, std::size_t, std::size_t>;  // its length; the words that have it
  return explore(SharedPrefix{0, 0, words.size()}, budget,
                 [&](const SharedPrefix& prefix, const auto& add_edge) {
                   auto [length, word, end] = prefix;
                   budget.add_steps(end - word);
                   bool accepting = false;
                   for (; word < end && words[word].size() == length; ++word) accepting = true;
                   while (word < end) {
                     const std::size_t first = word;
                     const char32_t code = words[first][length];
                     while (word < end && words[word][length] == code) ++word;
                     add_edge({code, code}, {length + 1, first, word});
                   }
                   return accepting;
                 });
}

inline Dfa intersection(const Dfa& left, const Dfa& right, Budget& budget) {
  using Pair = std::pair<StateId, StateId>;
  return explore(Pair{0, 0}, budget, [&](const Pair& pair, const auto& add_edge) {
    const Dfa::State& one = left.states[pair.first];
    const Dfa::State& other = right.states[pair.second];
    budget.add_steps(1 + one.edges.size() + other.edges.size());
    for (auto a = one.edges.begin(), b = other.edges.begin();
         a != one.edges.end() && b != other.edges.end();) {
      if (const auto both = overlap(a->range, b->range)) add_edge(*both, {a->target, b->target});
      ++(a->range.last < b->range.last ? a : b);
    }
    return one.accepting && other.accepting;
  });
}

inline Dfa complement(const Dfa& dfa, Budget& budget) {
  const auto outside = static_cast<StateId>(dfa.states.size());  // where a missing edge leads
  return explore(StateId{0}, budget, [&](StateId state, const auto& add_edge) {
    if (state == outside) {
      add_edge(kAllCharacters, outside);
      return true;
    }
    char32_t next = 0;
    for (const auto& [range, target] : dfa.states[state].edges) {
      if (range.first > next) add_edge({next, range.first - 1}, outside);
      add_edge(range, target);
      next = range.last + 1;
    }
    if (next <= kLastCharacter) add_edge({next, kLastCharacter}, outside);
    return !dfa.states[state].accepting;
  });
}

}  // namespace gyre::detail
