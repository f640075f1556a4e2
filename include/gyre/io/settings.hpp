#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "gyre/core/finite.hpp"
#include "gyre/io/json_document.hpp"

namespace gyre::detail {

/// Values of a JsonDocument, by a name in it.
using JsonMembers = std::map<std::string_view, const JsonValue*>;

/// A view of a JSON object whose look-ups check types and name the key. A null counts as absent.
class Settings {
 public:
  Settings() = default;
  explicit Settings(const JsonValue& object) { add(object); }

  /// Of two members with one key, the later counts, as in Python.
  void add(const JsonValue& object) {
    if (!object.is(JsonKind::object)) return;
    for (const JsonValue& member : object) members_[member.key()] = &member;
  }

  [[nodiscard]] const JsonMembers& members() const { return members_; }
  [[nodiscard]] bool empty() const { return members_.empty(); }

  /// Whether the key is there, even as a null.
  [[nodiscard]] bool mentions(const char* key) const { return member(key) != nullptr; }

  [[nodiscard]] const JsonValue* find(const char* key) const {
    const JsonValue* value = member(key);
    return value == nullptr || value->is(JsonKind::null) ? nullptr : value;
  }

  /// T is Index, double, bool, std::string_view or std::vector<Index>.
  template <class T>
  [[nodiscard]] std::optional<T> get(const char* key) const {
    return find(key) != nullptr ? std::optional(required<T>(key)) : std::nullopt;
  }

  template <class T>
  [[nodiscard]] T required(const char* key) const {
    require(find(key) != nullptr, "the key {} is missing", in_quotes(key));
    T result{};
    convert(*find(key), key, result);
    return result;
  }

  [[nodiscard]] bool flag(const char* key, bool fallback) const {
    return find(key) != nullptr ? required<bool>(key) : fallback;
  }
  [[nodiscard]] double number(const char* key, double fallback) const {
    return find(key) != nullptr ? required<double>(key) : fallback;
  }
  [[nodiscard]] std::string_view text(const char* key, std::string_view fallback) const {
    return find(key) != nullptr ? required<std::string_view>(key) : fallback;
  }
  [[nodiscard]] Index integer(const char* key, Index fallback, Index low, Index high) const {
    const Index value = find(key) != nullptr ? required<Index>(key) : fallback;
    require_in_range(value, low, high, key);
    return value;
  }

  /// A layer's item in a list that has one for each layer, if there is such a list.
  template <class T>
  [[nodiscard]] std::optional<T> of_layer(const char* key, Index index) const {
    const JsonValue* list = find(key);
    if (list == nullptr) return std::nullopt;
    expect_list(*list, key);
    require(index < list->size(), "{} has {} items, fewer than there are layers", key, list->size());
    T result{};
    T other{};  // the other layers' items must be of the type too
    for (const JsonValue& item : *list) convert(item, key, index-- == 0 ? result : other);
    return result;
  }

  /// The object under the key, which is empty if there is none.
  [[nodiscard]] Settings object(const char* key) const {
    const JsonValue* value = find(key);
    if (value == nullptr) return {};
    expect(value->is(JsonKind::object), *value, key, "an object");
    return Settings(*value);
  }

 private:
  static constexpr Index kLongestList = 1024;

  [[nodiscard]] const JsonValue* member(const char* key) const {
    const auto found = members_.find(key);
    return found == members_.end() ? nullptr : found->second;
  }

  static void expect(bool fits, const JsonValue& value, const char* key, const char* kind) {
    require(fits, "{} must be {}, not {}", key, kind, value);
  }

  static void expect_list(const JsonValue& value, const char* key) {
    expect(value.is(JsonKind::list), value, key, "a list");
    require(value.size() <= kLongestList, "{} has {} items; the limit is {}", key, value.size(),
            kLongestList);
  }

  static void convert(const JsonValue& value, const char* key, double& into) {
    expect(value.is(JsonKind::number) && is_finite(value.number()), value, key, "a finite number");
    into = value.number();
  }
  static void convert(const JsonValue& value, const char* key, Index& into) {
    constexpr double kLargest = (std::min)(0x1p53, static_cast<double>(kMaxFileSize));  // exact as a double
    const double number = value.is(JsonKind::number) ? value.number() : 0.5;
    expect(is_finite(number) && std::trunc(number) == number, value, key, "a whole number");
    expect(std::abs(number) < kLargest, value, key, "within range");
    into = static_cast<Index>(number);
  }
  static void convert(const JsonValue& value, const char* key, bool& into) {
    expect(value.is(JsonKind::boolean), value, key, "true or false");
    into = value.number() != 0;
  }
  static void convert(const JsonValue& value, const char* key, std::string_view& into) {
    expect(value.is(JsonKind::string), value, key, "a string");
    into = value.text();
  }
  static void convert(const JsonValue& value, const char* key, std::vector<Index>& into) {
    expect_list(value, key);
    into = std::vector<Index>(to_size(value.size()));
    Index* next = into.data();
    for (const JsonValue& each : value) convert(each, key, *next++);
  }

  JsonMembers members_;
};

}  // namespace gyre::detail
