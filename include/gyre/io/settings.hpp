#pragma once

#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "gyre/core/finite.hpp"
#include "gyre/io/limits.hpp"
#include "gyre/io/messages.hpp"

namespace gyre::detail {

/// A view of a JSON object whose look-ups check types and name the key. A null counts as absent.
class Settings {
 public:
  explicit Settings(const nlohmann::json& object) : object_(&object) {}

  /// Whether the key is there, even as a null.
  [[nodiscard]] bool mentions(const char* key) const { return object_->contains(key); }

  [[nodiscard]] const nlohmann::json* find(const char* key) const {
    const auto found = object_->find(key);
    return found == object_->end() || found->is_null() ? nullptr : &*found;
  }

  /// T is Index, double, bool, std::string, or a std::vector of one of them.
  template <class T>
  [[nodiscard]] std::optional<T> get(const char* key) const {
    const nlohmann::json* value = find(key);
    if (value == nullptr) return std::nullopt;
    T result{};
    convert(*value, key, result);
    return result;
  }

  template <class T>
  [[nodiscard]] T required(const char* key) const {
    require(find(key) != nullptr, "the key ", in_quotes(key), " is missing");
    return *get<T>(key);
  }

  [[nodiscard]] bool flag(const char* key, bool fallback) const { return get<bool>(key).value_or(fallback); }
  [[nodiscard]] double number(const char* key, double fallback) const {
    return get<double>(key).value_or(fallback);
  }
  [[nodiscard]] Index integer(const char* key, Index fallback, Index low, Index high) const {
    const Index value = get<Index>(key).value_or(fallback);
    require(value >= low && value <= high, key, " is ", value, "; it must be from ", low, " to ", high);
    return value;
  }

  /// The object under the key, unless it is empty.
  [[nodiscard]] const nlohmann::json* object(const char* key) const {
    const nlohmann::json* value = find(key);
    if (value != nullptr) expect(value->is_object(), *value, key, "an object");
    return value == nullptr || value->empty() ? nullptr : value;
  }

 private:
  static constexpr std::size_t kLongestList = 1024;

  static void expect(bool fits, const nlohmann::json& value, const char* key, const char* kind) {
    if (fits) return;
    if (value.is_number()) fail(key, " must be ", kind, ", not ", value.get<double>());
    if (value.is_string()) fail(key, " must be ", kind, ", not ", in_quotes(value.get<std::string>()));
    fail(key, " must be ", kind, ", not a JSON ", value.type_name());
  }

  static void convert(const nlohmann::json& value, const char* key, double& into) {
    expect(value.is_number() && is_finite(value.get<double>()), value, key, "a finite number");
    into = value.get<double>();
  }
  static void convert(const nlohmann::json& value, const char* key, Index& into) {
    constexpr double kLargest = (std::min)(0x1p53, static_cast<double>(kMaxFileSize));  // exact as a double
    const double number = value.is_number() ? value.get<double>() : 0.5;
    expect(is_finite(number) && std::trunc(number) == number, value, key, "a whole number");
    expect(std::abs(number) < kLargest, value, key, "within range");
    into = static_cast<Index>(number);
  }
  static void convert(const nlohmann::json& value, const char* key, bool& into) {
    expect(value.is_boolean(), value, key, "true or false");
    into = value.get<bool>();
  }
  static void convert(const nlohmann::json& value, const char* key, std::string& into) {
    expect(value.is_string(), value, key, "a string");
    into = value.get<std::string>();
  }
  template <class T>
  static void convert(const nlohmann::json& value, const char* key, std::vector<T>& into) {
    expect(value.is_array(), value, key, "a list");
    require(value.size() <= kLongestList, key, " has ", value.size(), " items; the limit is ", kLongestList);
    for (const nlohmann::json& item : value) convert(item, key, into.emplace_back());
  }

  const nlohmann::json* object_;
};

}  // namespace gyre::detail
