#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "gyre/text/constraint/grammar/grammar.hpp"

namespace gyre::detail {

/// Reads bytes under a grammar, and takes none after which the text could not be completed.
///
/// In JSON, the text alone says where a value opens and closes. So all alternatives share one stack, with a
/// frame for each open value. A frame lists the rules that may still be reading that value, each at most
/// once, and ambiguity cannot multiply. Reading only appends, which makes it cheap to try a byte and go back.
class Matcher {
 public:
  struct Item {
    RuleId rule;
    StateId state;
    Count count;
  };

  /// The top of a stack, and with that a point in a text.
  struct Frame {
    static constexpr std::uint32_t kNone = ~std::uint32_t{0};

    std::uint32_t begin;  // of its items
    std::uint32_t end;
    std::uint32_t caller = kNone;  // the frame below, in `callers_`
  };

  /// When it ends, the frames made in its time are gone.
  class Trial {
   public:
    explicit Trial(Matcher& matcher)
        : matcher_(matcher), items_(std::ssize(matcher.items_)), callers_(std::ssize(matcher.callers_)) {}
    Trial(const Trial&) = delete;
    Trial& operator=(const Trial&) = delete;
    ~Trial() {
      matcher_.items_.erase(matcher_.items_.begin() + items_, matcher_.items_.end());
      matcher_.callers_.erase(matcher_.callers_.begin() + callers_, matcher_.callers_.end());
    }

   private:
    Matcher& matcher_;
    Index items_;
    Index callers_;
  };

  explicit Matcher(const Grammar& grammar) : rules_(grammar.rules), marks_(grammar.rules.size()) {
    items_.reserve(kUsualSize + grammar.rules.size());
    callers_.reserve(kUsualSize);
    chain_.reserve(kUsualSize);
    for (const RuleId root : grammar.roots) items_.push_back({root, rules_[root].start, 0});
    current_ = {0, item_count()};
  }

  [[nodiscard]] Frame current() const { return current_; }
  [[nodiscard]] Item item(std::uint32_t index) const { return items_[index]; }
  [[nodiscard]] const Rule& rule_of(Item item) const { return rules_[item.rule]; }

  /// A byte belongs to the open value, or opens one within it, or follows it.
  std::optional<Frame> step(Frame at, char32_t byte) {
    const std::uint32_t begin = item_count();
    bool may_call = false;
    bool may_end = false;
    for (std::uint32_t i = at.begin; i < at.end; ++i) {
      const Rule::State& state = state_of(items_[i]);
      may_call = may_call || state.calls.begin != state.calls.end;
      may_end = may_end || state.accepting;
      shift(items_[i], byte);
    }
    if (item_count() > begin) return Frame{begin, item_count(), at.caller};

    if (may_call) for_each_callee(at, [&](Item callee) { shift(callee, byte); });
    if (item_count() > begin) {
      callers_.push_back(at);
      return Frame{begin, item_count(), static_cast<std::uint32_t>(callers_.size() - 1)};
    }
    const std::optional<Frame> outer = may_end ? leave(at) : std::nullopt;
    return outer ? step(*outer, byte) : std::nullopt;
  }

  /// The same point in the text, with a value that cannot go on already left. Steps from it are quicker.
  Frame simplified(Frame at) {
    for (std::uint32_t i = at.begin; i < at.end; ++i) {
      const Rule::State& state = state_of(items_[i]);
      if (!state.accepting || !state.edges.empty()) return at;
    }
    return leave(at).value_or(at);
  }

  /// Calls `visit` with ranges that together hold just the bytes that `step` takes.
  template <class Visit>
  void for_each_next(Frame at, const Visit& visit) {
    const auto visit_edges = [&](Item item) {
      for (const Rule::Edge& edge : state_of(item).edges) {
        if (follow(item, edge)) visit(edge.bytes);
      }
    };
    const Trial trial(*this);
    for (std::optional frame = at; frame; frame = leave(*frame)) {
      for (std::uint32_t i = frame->begin; i < frame->end; ++i) visit_edges(items_[i]);
      for_each_callee(*frame, visit_edges);
    }
  }

  [[nodiscard]] bool is_complete(Frame at) const {
    return at.caller == Frame::kNone && std::ranges::any_of(std::views::iota(at.begin, at.end), [&](auto i) {
             return rule_of(items_[i]).ends(items_[i].state, items_[i].count);
           });
  }

  /// Makes `at` current, and drops every frame that is not on its stack. No Trial may be going on.
  void commit(Frame at) {
    chain_.assign(1, simplified(at));
    while (chain_.back().caller != Frame::kNone) chain_.push_back(callers_[chain_.back().caller]);
    callers_.clear();
    std::uint32_t end = 0;
    for (const Frame frame :
         chain_ | std::views::reverse) {  // each lies after its caller, so none is overwritten
      const std::uint32_t begin = end;
      for (std::uint32_t i = frame.begin; i < frame.end; ++i) items_[end++] = items_[i];
      callers_.push_back(
          {begin, end, begin == 0 ? Frame::kNone : static_cast<std::uint32_t>(callers_.size() - 1)});
    }
    items_.resize(end);
    current_ = callers_.back();
    callers_.pop_back();
  }

  /// Appends numbers that are equal for two points only if the same texts can follow both.
  void describe(Frame at, std::vector<std::uint64_t>& key) const {
    for (;; at = callers_[at.caller]) {
      key.push_back(at.end - at.begin);
      for (std::uint32_t i = at.begin; i < at.end; ++i)
        key.insert(key.end(), {std::uint64_t{items_[i].rule} << 32 | items_[i].state, items_[i].count});
      if (at.caller == Frame::kNone) return;
    }
  }

 private:
  static constexpr std::size_t kUsualSize = 1024;  // reserved, so that a step need not allocate

  [[nodiscard]] std::uint32_t item_count() const { return static_cast<std::uint32_t>(items_.size()); }
  [[nodiscard]] const Rule::State& state_of(Item item) const { return rule_of(item).states[item.state]; }

  /// The item after an edge or a call, unless that is a dead end.
  template <class Transition>
  [[nodiscard]] std::optional<Item> follow(Item item, const Transition& transition) const {
    const Rule& rule = rule_of(item);
    const Item next{item.rule, transition.target, rule.count_after(item.count, transition.counts)};
    return rule.can_end(next.state, next.count) ? std::optional(next) : std::nullopt;
  }

  void shift(Item item, char32_t byte) {
    for (const Rule::Edge& edge : state_of(item).edges) {
      if (!edge.bytes.contains(byte)) continue;
      if (const std::optional<Item> next = follow(item, edge)) items_.push_back(*next);
      return;
    }
  }

  /// Visits the start of each rule that the frame may call, once.
  template <class Visit>
  void for_each_callee(Frame at, const Visit& visit) {
    ++mark_;
    for (std::uint32_t i = at.begin; i < at.end; ++i) {
      const Item caller = items_[i];
      for (const Rule::Call& call : rule_of(caller).calls_of(state_of(caller))) {
        if (marks_[call.rule] == mark_ || !follow(caller, call)) continue;
        marks_[call.rule] = mark_;
        visit(Item{call.rule, rules_[call.rule].start, 0});
      }
    }
  }

  /// Ends the open value: the callers of the rules that accept it go on.
  std::optional<Frame> leave(Frame at) {
    if (at.caller == Frame::kNone) return std::nullopt;
    ++mark_;
    bool ends = false;
    for (std::uint32_t i = at.begin; i < at.end; ++i) {
      if (!rule_of(items_[i]).ends(items_[i].state, items_[i].count)) continue;
      marks_[items_[i].rule] = mark_;
      ends = true;
    }
    if (!ends) return std::nullopt;

    const Frame outer = callers_[at.caller];
    const std::uint32_t begin = item_count();
    for (std::uint32_t i = outer.begin; i < outer.end; ++i) {
      const Item caller = items_[i];
      for (const Rule::Call& call : rule_of(caller).calls_of(state_of(caller))) {
        if (const std::optional<Item> next =
                marks_[call.rule] == mark_ ? follow(caller, call) : std::nullopt) {
          items_.push_back(*next);
          break;  // another call for the same text has the same target
        }
      }
    }
    return Frame{begin, item_count(), outer.caller};
  }

  std::span<const Rule> rules_;
  std::vector<Item> items_;
  std::vector<Frame> callers_;
  Frame current_{};
  std::vector<Frame> chain_;
  std::vector<std::uint64_t> marks_;  // a set of rules: those whose entry equals `mark_`
  std::uint64_t mark_ = 0;
};

}  // namespace gyre::detail
