#pragma once

#include <algorithm>
#include <cstdint>
#include <format>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/text/constraint/grammar/rule.hpp"

namespace gyre::detail {

/// Spells the characters of an automaton in bytes: as UTF-8, or as a JSON string. The rule counts characters.
class TextSpeller {
 public:
  static Rule plain(Dfa characters, Budget& budget) {
    Rule rule{.characters = std::move(characters)};
    TextSpeller speller(rule, budget);
    for (StateId id = 0; id < rule.characters.states.size(); ++id) {
      speller.spell_ascii(id, {{0, 0x7F}});
      speller.spell_non_ascii(id);
      rule.states[id].accepting = rule.characters.states[id].accepting;
    }
    return rule;
  }

  static Rule json_string(Dfa characters, Bounds length, Budget& budget) {
    Rule rule{.bounds = length, .characters = std::move(characters), .is_json_string = true};
    TextSpeller speller(rule, budget);
    RuleBuilder& builder = speller.builder_;
    rule.start = builder.before('"', 0);
    const StateId closed = builder.add_state({.accepting = true});
    for (StateId id = 0; id < rule.characters.states.size(); ++id) {
      if (rule.characters.states[id].accepting) builder.add_edge(id, '"', closed);
      speller.spell_ascii(id, {{' ', '!'}, {'#', '['}, {']', 0x7F}});
      speller.spell_escapes(id);
      speller.spell_non_ascii(id);
    }
    return rule;
  }

 private:
  using Edges = std::vector<Dfa::Edge>;

  TextSpeller(Rule& rule, Budget& budget) : rule_(rule), builder_(rule, budget), budget_(budget) {
    for (std::size_t i = 0; i < rule.characters.states.size(); ++i) builder_.add_state();
  }

  /// A state's edges, cut to these ranges.
  Edges edges_within(StateId id, std::initializer_list<CodeRange> ranges) {
    Edges edges;
    budget_.add_steps(ranges.size() * rule_.characters.states[id].edges.size());
    for (const CodeRange range : ranges) {
      for (const Dfa::Edge& edge : rule_.characters.states[id].edges) {
        if (const auto both = overlap(edge.range, range)) edges.push_back({*both, edge.target});
      }
    }
    return edges;
  }

  void spell_ascii(StateId id, std::initializer_list<CodeRange> ascii) {
    for (const auto& [range, target] : edges_within(id, ascii)) builder_.add_edge(id, {range, target, true});
  }

  void spell_non_ascii(StateId id) {
    const Edges edges =
        edges_within(id, {{0x80, 0x7FF}, {0x800, 0xD7FF}, {0xE000, 0xFFFF}, {0x10000, 0x10FFFF}});
    if (edges.empty()) return;
    const auto [entry, is_new] = first_bytes_.try_emplace(edges);
    if (is_new) {
      entry->second = builder_.add_state();
      for (const auto& [range, target] : edges) add_utf8(entry->second, range, target);
    }
    for (const Rule::Edge& edge : rule_.states[entry->second].edges)
      builder_.add_edge(id, {edge.bytes, edge.target, true});
  }

  /// The characters of `range` have one length in UTF-8. It is split until each byte ranges freely.
  void add_utf8(StateId from, CodeRange range, StateId target) {
    const std::string first = utf8_of(range.first);
    for (std::size_t tail = 1; tail < first.size(); ++tail) {
      const char32_t low = (char32_t{1} << 6 * tail) - 1;  // the bits that the last `tail` bytes hold
      const bool starts_whole = (range.first & low) == 0;
      if ((range.first | low) == (range.last | low) || (starts_whole && (range.last & low) == low)) continue;
      const char32_t split = starts_whole ? range.last & ~low : (range.first | low) + 1;
      add_utf8(from, {range.first, split - 1}, target);
      add_utf8(from, {split, range.last}, target);
      return;
    }
    add_path(from, first, utf8_of(range.last), target);
  }

  /// Reads bytes that lie, each, between those of `first` and `last`. Paths with one start share it.
  void add_path(StateId from, std::string_view first, std::string_view last, StateId target) {
    for (std::size_t i = 0; i < first.size(); ++i) {
      const CodeRange bytes{byte_of(first[i]), byte_of(last[i])};
      const std::vector<Rule::Edge>& edges = rule_.states[from].edges;
      if (const auto shared = std::ranges::find(edges, bytes, &Rule::Edge::bytes); shared != edges.end()) {
        from = shared->target;
        continue;
      }
      const StateId next = i + 1 == first.size() ? target : builder_.add_state();
      builder_.add_edge(from, {bytes, next});
      from = next;
    }
  }

  /// Where any character may stand, so may any escape. Elsewhere a character has one spelling, which lets
  /// a key or a constant be fed without asking the model.
  void spell_escapes(StateId id) {
    const Edges& all = rule_.characters.states[id].edges;
    const bool is_free = all.size() == 1 && all[0].range == kAllCharacters;
    const Edges edges = is_free ? all : edges_within(id, {{0, 0x1F}, {'"', '"'}, {'\\', '\\'}});
    if (edges.empty()) return;
    const auto [entry, is_new] = after_backslash_.try_emplace(edges);
    if (is_new) entry->second = is_free ? any_escape(all[0].target) : needed_escapes(edges);
    builder_.add_edge(id, {{'\\', '\\'}, entry->second, true});
  }

  StateId needed_escapes(const Edges& edges) {
    constexpr std::u32string_view kShort = U"\"\\\b\f\n\r\t";
    const StateId state = builder_.add_state();
    for (const auto& [range, target] : edges) {
      for (char32_t code = range.first; code <= range.last; ++code) {
        const std::string escape = kShort.contains(code) ? std::string{"\"\\bfnrt"[kShort.find(code)]}
                                                         : std::format("u{:04x}", std::uint32_t{code});
        add_path(state, escape, escape, target);
      }
    }
    return state;
  }

  /// A high surrogate, D800 to DBFF, is followed by a low one, DC00 to DFFF, which never stands alone.
  StateId any_escape(StateId target) {
    const StateId two_digits = before_digit("0f", before_digit("0f", target));
    const StateId low =
        builder_.before('\\', builder_.before('u', before_digit("dd", before_digit("cf", two_digits))));
    const StateId after_d = before_digit("07", two_digits);
    add_digit(after_d, "8b", before_digit("0f", before_digit("0f", low)));
    const StateId three_digits = before_digit("0f", two_digits);
    const StateId after_u = before_digit("dd", after_d);
    add_digit(after_u, "0c", three_digits);
    add_digit(after_u, "ef", three_digits);
    const StateId state = builder_.before('u', after_u);
    for (const char32_t letter : std::u32string_view(U"\"\\/bfnrt")) builder_.add_edge(state, letter, target);
    return state;
  }

  StateId before_digit(std::string_view first_and_last, StateId target) {
    const StateId state = builder_.add_state();
    add_digit(state, first_and_last, target);
    return state;
  }

  /// A hexadecimal digit in either case.
  void add_digit(StateId from, std::string_view first_and_last, StateId target) {
    constexpr char32_t kToUpper = 'a' - 'A';
    const CodeRange range{byte_of(first_and_last[0]), byte_of(first_and_last[1])};
    if (const auto digits = overlap(range, {'0', '9'})) builder_.add_edge(from, {*digits, target});
    if (const auto letters = overlap(range, {'a', 'f'})) {
      builder_.add_edge(from, {*letters, target});
      builder_.add_edge(from, {{letters->first - kToUpper, letters->last - kToUpper}, target});
    }
  }

  Rule& rule_;
  RuleBuilder builder_;
  Budget& budget_;
  // States that send the same characters to the same places share the states within those characters.
  std::map<Edges, StateId> first_bytes_;
  std::map<Edges, StateId> after_backslash_;
};

}  // namespace gyre::detail
