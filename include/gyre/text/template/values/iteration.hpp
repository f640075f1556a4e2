#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "gyre/text/template/values/value.hpp"

namespace gyre::detail::jinja {

/// What iterating over a value yields: a sequence's items, a dict's keys or a string's characters.
class Elements {
 public:
  explicit Elements(const Value& value) : sequence_(sequence_of(value).shared_sequence()) {
    if (sequence_->kind != Sequence::Kind::generator) return;
    if (sequence_->read == Sequence::Read::partly) refuse("going on with a generator that was partly read");
    if (std::exchange(sequence_->read, Sequence::Read::wholly) == Sequence::Read::wholly)
      sequence_ = Value(Items()).shared_sequence();
  }

  const Items& items() const { return sequence_->items; }
  auto begin() const { return items().begin(); }
  auto end() const { return items().end(); }
  std::size_t size() const { return items().size(); }

  /// Call it if not all of them were read.
  void stop_early() const { sequence_->read = Sequence::Read::partly; }

 private:
  static Value sequence_of(const Value& value) {
    if (value.is(Type::sequence)) return value;
    Items items;
    if (value.is(Type::dict)) {
      for (const Dict::Entry& entry : value.dict()) items.push_back(entry.key);
    } else if (value.is(Type::string)) {
      value.text().for_each_letter(
          [&](auto letter) { items.emplace_back(Text(letter.bytes, letter.is_input)); });
    } else if (!value.is(Type::undefined)) {
      value.fail_to_be("something to iterate over");
    }
    return items;
  }

  std::shared_ptr<const Sequence> sequence_;
};

/// A dict's entries as (key, value) tuples.
inline Items pairs_of(const Dict& dict) {
  Items pairs;
  for (const auto& [key, value] : dict) pairs.emplace_back(Items{key, value}, Sequence::Kind::tuple);
  return pairs;
}

/// The state of a for loop, which its body sees as `loop`. As in Jinja, the loop's condition is tested on an
/// item only when that item is needed, so it sees what earlier rounds have changed.
class Loop {
 public:
  using Condition = std::function<bool(const Value&)>;

  Loop(const Value& iterable, Condition condition) : source_(iterable), condition_(std::move(condition)) {}

  /// Starts the next round, and gives its item.
  std::optional<Value> advance() {
    if (!reaches(round_ + 1)) return std::nullopt;
    return accepted_[round_++];
  }

  /// The condition refers to the scope of the loop, which ends here; `loop` may have been stored elsewhere.
  void close() {
    if (read_ < source_.size()) source_.stop_early();
    condition_ = [](const Value&) -> bool { refuse("looking ahead in a loop that has ended"); };
  }

  /// From 0.
  std::size_t index() const { return round_ - 1; }

  std::size_t length() {
    if (!condition_) return source_.size();
    reaches(source_.size());
    return accepted_.size();
  }

  std::optional<Value> attribute(std::string_view name) {
    if (name == "index0") return count_value(index());
    if (name == "index") return count_value(round_);
    if (name == "first") return round_ == 1;
    if (name == "last") return !reaches(round_ + 1);
    if (name == "length") return count_value(length());
    if (name == "revindex0") return count_value(length() - round_);
    if (name == "revindex") return count_value(length() - index());
    if (name == "depth0") return 0;
    if (name == "depth") return 1;
    if (name == "previtem" && round_ > 1) return accepted_[round_ - 2];
    if (name == "nextitem" && reaches(round_ + 1)) return accepted_[round_];
    return std::nullopt;
  }

 private:
  /// Reads on until `count` items are accepted, and says whether there are that many.
  bool reaches(std::size_t count) {
    while (accepted_.size() < count && read_ < source_.size()) {
      const Value& item = source_.items()[read_++];
      if (!condition_ || condition_(item)) accepted_.push_back(item);
    }
    return accepted_.size() >= count;
  }

  Elements source_;
  Condition condition_;  // may be empty
  std::size_t read_ = 0;
  Items accepted_;
  std::size_t round_ = 0;  // from 1
};

inline std::size_t length_of(const Value& value) {
  if (value.is(Type::undefined)) return 0;
  if (value.is(Type::string)) return value.text().length();
  if (value.is(Type::dict)) return value.dict().size();
  if (value.is(Type::loop)) return value.loop().length();
  if (!value.is(Type::sequence) || value.is(Sequence::Kind::generator))
    value.fail_to_be("something with a length");
  return value.sequence().items.size();
}

}  // namespace gyre::detail::jinja
