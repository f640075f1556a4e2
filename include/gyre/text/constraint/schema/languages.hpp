#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "gyre/text/constraint/regular/regex.hpp"
#include "gyre/text/constraint/schema/numbers.hpp"

namespace gyre::detail {

/// A set of texts: the strings, or the spellings of numbers, that a schema allows.
using LanguageId = std::size_t;

inline constexpr LanguageId kAnyText = 0;

/// The languages of one schema. What it repeats is compiled once.
class Languages {
 public:
  explicit Languages(Budget& budget) : budget_(budget) {}

  const Dfa& operator[](LanguageId id) const { return automata_[id]; }

  LanguageId matching(std::string_view pattern, Match match) {
    return once(patterns_, {std::string(pattern), match},
                [&] { return compile_regex(pattern, match, budget_); });
  }

  LanguageId within(const NumberBound& bound) {
    return once(bounds_, bound, [&] { return BoundChecker(bound).automaton(budget_); });
  }

  LanguageId multiples(std::uint32_t divisor) { return add(multiples_of(divisor, budget_)); }

  LanguageId both(LanguageId left, LanguageId right) {
    if (left == kAnyText || left == right) return right;
    if (right == kAnyText) return left;
    return once(pairs_, {left, right},
                [&] { return intersection(automata_[left], automata_[right], budget_); });
  }

  template <class Texts>
  LanguageId listing(const Texts& texts) {
    return add(one_of(texts, budget_));
  }

  LanguageId outside(LanguageId id) { return add(complement(automata_[id], budget_)); }

 private:
  LanguageId add(Dfa dfa) {
    budget_.add_parts(4);
    automata_.push_back(std::move(dfa));
    return automata_.size() - 1;
  }

  template <class Key, class Compile>
  LanguageId once(std::map<Key, LanguageId>& known, const Key& key, const Compile& compile) {
    const auto found = known.find(key);
    return found != known.end() ? found->second : known[key] = add(compile());
  }

  Budget& budget_;
  std::deque<Dfa> automata_{any_text()};
  std::map<std::pair<std::string, Match>, LanguageId> patterns_;
  std::map<NumberBound, LanguageId> bounds_;
  std::map<std::pair<LanguageId, LanguageId>, LanguageId> pairs_;
};

}  // namespace gyre::detail
