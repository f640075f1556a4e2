#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "gyre/text/constraint/matching/free_run.hpp"
#include "gyre/text/constraint/matching/matcher.hpp"
#include "gyre/text/constraint/matching/token_trie.hpp"

namespace gyre::detail {

/// Finds the tokens that a matcher can read next, by walking the trie as far as it goes along.
class MaskBuilder {
 public:
  MaskBuilder(const TokenTrie& trie, Matcher& matcher)
      : trie_(trie),
        matcher_(matcher),
        runs_(trie.longest(), usable_groups(trie)),
        allowed_(trie.vocabulary_size()),
        costly_masks_(kKeptMasks, trie.vocabulary_size(), kUsualKeySize),
        outside_groups_(kKeptGroupSets, trie.vocabulary_size(), 1) {
    key_.reserve(kUsualKeySize);
  }

  /// Lasts until the next call.
  const TokenSet& build() {
    const Frame at = matcher_.current();
    key_.clear();
    matcher_.describe(at, key_);
    if (const TokenSet* known = costly_masks_.find(key_)) return *known;

    allowed_.clear();
    steps_ = 0;
    for (std::uint32_t i = at.begin; i < at.end; ++i) {
      const std::optional<FreeRun> run = run_from(i);
      if (run) allowed_.add_all_but(trie_.up_to_length(run->length), tokens_outside(run->groups));
      walk(trie_.root(), {i, i + 1, at.caller}, run ? run->exits : kAllGroups);
    }
    if (steps_ >= kCostlySteps) costly_masks_.insert(key_) = allowed_;
    return allowed_;
  }

 private:
  using Frame = Matcher::Frame;

  static constexpr std::size_t kKeptMasks = 12;
  static constexpr std::size_t kKeptGroupSets = 4;
  static constexpr std::size_t kUsualKeySize = 256;
  static constexpr std::size_t kCostlySteps = 500;
  static constexpr std::size_t kTailsPerStep = 8;  // take the time of one
  static constexpr std::size_t kManyTails = 32;    // fewer are walked sooner than a free run is found
  static constexpr std::size_t kManyChildren = 4;  // from here on it pays to ask first which bytes can come

  /// A free run takes characters that are cut short, so there must be tokens to finish any.
  static Groups usable_groups(const TokenTrie& trie) {
    for (std::size_t byte = 0x80; byte < 0xC0; ++byte) {
      if (!trie.single_bytes()[byte]) return groups_of_bytes({0, 0x7F});
    }
    return kAllGroups;
  }

  std::optional<FreeRun> run_from(std::uint32_t item_index) {
    const Matcher::Item item = matcher_.item(item_index);
    return runs_.find(matcher_.rule_of(item), item.state, item.count);
  }

  const TokenSet& tokens_outside(Groups groups) {
    const std::span key(&groups, 1);
    if (const TokenSet* known = outside_groups_.find(key)) return *known;
    TokenSet& tokens = outside_groups_.insert(key);
    tokens.clear();
    trie_.add_containing(~(groups | kContinuationGroup), tokens);
    return tokens;
  }

  /// Allows the tokens below `node` that can be read from `at`, at least those with a byte in `wanted`.
  void walk(const TokenTrie::Node& node, Frame at, Groups wanted) {
    Groups possible = kAllGroups;
    if (wanted == kAllGroups && node.child_count >= kManyChildren) {
      possible = 0;
      matcher_.for_each_next(at, [&](CodeRange bytes) { possible |= groups_of_bytes(bytes); });
    }
    for (const TokenTrie::Node& child : trie_.children(node)) {
      if ((child.groups & wanted) == 0 || (group_of(child.byte) & possible) == 0) continue;
      const Matcher::Trial trial(matcher_);
      const std::optional<Frame> next = matcher_.step(at, child.byte);
      ++steps_;
      if (!next) continue;
      if (child.token != TokenTrie::kInner) allowed_.add(child.token);
      if (child.child_count == 0) continue;
      Groups wanted_below = wanted;
      if ((group_of(child.byte) & wanted) != 0)
        wanted_below = &node == &trie_.root() ? allow_tails(child.byte, *next) : kAllGroups;
      walk(child, matcher_.simplified(*next), wanted_below);
    }
  }

  /// A free run may begin after a token's first byte, as a word does after its space. Allows the tokens in
  /// it, and returns the groups that a walk must still look for.
  Groups allow_tails(std::uint8_t first_byte, Frame after) {
    const std::span<const TokenTrie::Tail> tails = trie_.tails(first_byte);
    if (tails.size() < kManyTails || after.end - after.begin > 1) return kAllGroups;
    const std::optional<FreeRun> run = run_from(after.begin);
    if (!run) return kAllGroups;
    for (const TokenTrie::Tail& tail : tails) {
      const Groups outside = tail.length <= run->length ? tail.groups & ~run->groups : kAllGroups;
      allowed_.add_if(outside == 0, tail.token);
    }
    steps_ += tails.size() / kTailsPerStep;
    return run->exits;
  }

  const TokenTrie& trie_;
  Matcher& matcher_;
  FreeRunFinder runs_;
  TokenSet allowed_;
  std::size_t steps_ = 0;
  std::vector<std::uint64_t> key_;
  TokenSetCache costly_masks_;
  TokenSetCache outside_groups_;
};

}  // namespace gyre::detail
