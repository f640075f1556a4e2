#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>

#include "gyre/io/json_document.hpp"

namespace gyre::detail {
class FileNode;
}

template <>
struct std::formatter<gyre::detail::FileNode> : gyre::detail::ShownFormatter {};

namespace gyre::detail {

/// A value of a tokenizer's file. It prints as its path, by which errors name it. An absent key reads as
/// null. As a range, it is the items of a list.
class FileNode {
 public:
  struct Iterator {
    const JsonValue* root;
    JsonValue::Iterator item;
    FileNode operator*() const { return {root, &*item}; }
    void operator++() { ++item; }
    bool operator==(const Iterator&) const = default;
  };

  explicit FileNode(const JsonValue& root) : FileNode(&root, &root) {}
  FileNode(const JsonValue& root, const JsonValue& within) : FileNode(&root, &within) {}

  const JsonValue& value() const { return absent_key_.data() == nullptr ? *value_ : kJsonNull; }
  bool is(JsonKind kind) const { return value().is(kind); }
  bool is_null() const { return is(JsonKind::null); }

  FileNode operator[](std::string_view key) const {
    constexpr Index kMostKeys = 100'000;  // a look-up goes through them all
    expect(is(JsonKind::object), "an object");
    require(value_->size() <= kMostKeys, "{} has more than {} keys", *this, kMostKeys);
    FileNode found(root_, value_, key);
    for (const JsonValue& member : *value_) {
      if (member.key() != key) continue;
      require(found.value_ == value_, "the key {} appears twice", found);
      found = {root_, &member};
    }
    return found;
  }

  Iterator begin() const {
    expect(is(JsonKind::list), "a list");
    return {root_, value_->begin()};
  }
  Iterator end() const { return {root_, value_->end()}; }

  std::string_view text() const {
    expect(is(JsonKind::string), "a string");
    return value_->text();
  }

  /// Whether it is this string. Any other type is an error.
  bool says(std::string_view expected) const { return text() == expected; }

  bool flag(bool fallback = false) const {
    expect(is_null() || is(JsonKind::boolean), "true or false");
    return is_null() ? fallback : value_->number() != 0;
  }

  static bool is_count(const JsonValue& value) {
    const double number = value.is(JsonKind::number) ? value.number() : -1;
    return number >= 0 && number <= INT32_MAX && std::trunc(number) == number;
  }

  std::int32_t count() const {
    expect(is_count(value()), "a whole number from 0 to 2^31");
    return static_cast<std::int32_t>(value_->number());
  }

  /// Refuses a setting unless it is null, or else `neutral` or 0.
  void require_null_or(std::string_view neutral) const {
    if (!is_null() && !(is(JsonKind::string) && text() == neutral)) refuse();
  }
  void require_null_or_zero() const {
    if (!is_null() && !(is(JsonKind::number) && value_->number() == 0)) refuse();
  }

  [[noreturn]] void refuse() const { fail("{} is {}, which is not supported", *this, value()); }

  void expect(bool condition, const char* what) const {
    require(condition || !is_null(), "{} must be {}, but is missing", *this, what);
    require(condition, "{} must be {}, but is {}", *this, what, value());
  }

  [[nodiscard]] std::string shown() const {
    constexpr std::size_t kLongestKey = 80;
    std::string path;
    const auto add = [&](std::string_view key) {
      (path += path.empty() ? "" : ".") += key.substr(0, kLongestKey);
    };
    for (const JsonValue* at = root_; at != value_;) {
      const bool in_list = at->is(JsonKind::list);
      Index index = 0;
      for (++at; at->end().value <= value_; ++index) at = at->end().value;
      if (in_list)
        path += std::format("[{}]", index);
      else
        add(at->key());
    }
    if (absent_key_.data() != nullptr) add(absent_key_);
    return path.empty() ? "the file" : path;
  }

 private:
  FileNode(const JsonValue* root, const JsonValue* value, std::string_view absent_key = {})
      : root_(root), value_(value), absent_key_(absent_key) {}

  const JsonValue* root_;
  const JsonValue* value_;  // for an absent key, the object that lacks it
  std::string_view absent_key_;
};

}  // namespace gyre::detail
