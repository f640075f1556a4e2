#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "gyre/text/constraint/grammar/rule.hpp"
#include "gyre/text/constraint/matching/groups.hpp"

namespace gyre::detail {

/// Within a string, most of the vocabulary is often allowed, and far too much to try token by token.
/// This says so in bulk: every token of up to `length` characters from `groups` is allowed, and any other
/// that is allowed has a byte in `exits`.
struct FreeRun {
  Groups groups = 0;
  std::size_t length = 0;
  Groups exits = 0;
};

/// Looks for a free run by following all characters of some groups at once, one character deep at a time.
class FreeRunFinder {
 public:
  /// `longest`: no token has more characters. Only `usable` groups are put in a run.
  FreeRunFinder(std::size_t longest, Groups usable) : longest_(longest), usable_(usable) {
    level_.reserve(kUsualWidth);
    next_level_.reserve(kUsualWidth);
  }

  std::optional<FreeRun> find(const Rule& rule, StateId state, Count count) {
    if (state >= rule.characters.states.size()) return std::nullopt;  // not between two characters
    Groups groups = usable_ & ~kContinuationGroup & ~(rule.is_json_string ? kControls | kQuoting : 0);
    groups &= ~reach_from(rule, state, count, 0).lacking;

    // A guess that fails is narrowed: first to what acts as the small letters do, then to what held.
    bool is_first_guess = true;
    while ((groups & kWorthwhile) != 0) {
      const auto [run, failed] = follow(rule, state, count, groups);
      if (failed == 0) return run;
      const Groups like_letters = std::exchange(is_first_guess, false) ? like_small_letters(rule, state) : 0;
      groups &= like_letters != 0 ? like_letters : ~failed;
    }
    return std::nullopt;
  }

 private:
  static constexpr std::size_t kUsualWidth = 1024;
  static constexpr Groups kControls = groups_of_bytes({0, 0x1F});
  static constexpr Groups kQuoting = group_of('"') | group_of('\\');
  /// Digits and punctuation alone make few tokens.
  static constexpr Groups kWorthwhile = group_of('a') | group_of('A') | groups_of_bytes({0xC2, 0xFF});

  struct Reach {
    Groups taken = 0;    // some character of these can come next
    Groups lacking = 0;  // some character of these cannot
  };

  /// Also adds to `next_level_` the states that the characters of `groups` lead to.
  Reach reach_from(const Rule& rule, StateId state, Count count, Groups groups) {
    Reach reach;
    char32_t uncovered = 0;
    for (const auto& [range, target] : rule.characters.states[state].edges) {
      if (!rule.can_end(target, rule.count_after(count, true))) continue;
      if (range.first > uncovered) reach.lacking |= groups_of_characters({uncovered, range.first - 1});
      uncovered = range.last + 1;
      const Groups touched = groups_of_characters(range);
      reach.taken |= touched;
      if ((touched & groups) != 0 && (next_level_.empty() || next_level_.back() != target))
        next_level_.push_back(target);
    }
    if (uncovered <= kLastCharacter) reach.lacking |= groups_of_characters({uncovered, kLastCharacter});
    return reach;
  }

  /// The run of `groups`, or else those of them that stop while others go on.
  std::pair<FreeRun, Groups> follow(const Rule& rule, StateId state, Count count, Groups groups) {
    FreeRun run{.groups = groups};
    level_.assign(1, state);
    for (; run.length < longest_; ++run.length) {
      Reach reach;
      next_level_.clear();
      for (const StateId from : level_) {
        const Reach one = reach_from(rule, from, count, groups);
        reach = {reach.taken | one.taken, reach.lacking | one.lacking};
      }
      run.exits |= reach.taken;
      if (next_level_.empty()) break;
      if ((reach.lacking & groups) != 0) return {run, reach.lacking & groups};
      sort_unique(next_level_);
      const bool same_count = count == rule.count_after(count, true);
      if (same_count && next_level_ == level_) run.length = longest_ - 1;  // and so on for ever
      count = rule.count_after(count, true);
      std::swap(level_, next_level_);
    }
    if (rule.is_json_string) run.exits = (run.exits | kQuoting) & ~kControls;
    run.exits &= ~groups & ~kContinuationGroup;
    return {run, 0};
  }

  /// The groups whose characters all lead where 'a' does; none if it leads nowhere.
  static Groups like_small_letters(const Rule& rule, StateId state) {
    const std::vector<Dfa::Edge>& edges = rule.characters.states[state].edges;
    const auto letter =
        std::ranges::find_if(edges, [](const Dfa::Edge& edge) { return edge.range.contains('a'); });
    if (letter == edges.end()) return 0;
    Groups alike = kAllGroups;
    for (const auto& [range, target] : edges) {
      if (target != letter->target) alike &= ~groups_of_characters(range);
    }
    return alike;
  }

  std::size_t longest_;
  Groups usable_;
  std::vector<StateId> level_;  // the states after some number of characters
  std::vector<StateId> next_level_;
};

}  // namespace gyre::detail
