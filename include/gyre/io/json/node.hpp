#pragma once

#include <algorithm>
#include <cmath>
#include <format>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/core/finite.hpp"
#include "gyre/io/json/builder.hpp"
#include "gyre/io/messages.hpp"

namespace gyre::detail {

/// A view of a value in a Json that knows its path, such as `rope_scaling.factor`. Reading checks the type,
/// and an error names the path. An absent key reads as null, and so does any key of a null.
class JsonNode {
 public:
  /// A look-up goes through all of an object's keys, so it refuses more than these. `members` has no limit.
  static constexpr Index kMaxKeys = 100'000;

  JsonNode() = default;
  explicit JsonNode(const Json& json, std::string path = "") : json_(&json), path_(std::move(path)) {}
  explicit JsonNode(const Json&& json, std::string path = "") = delete;  // would dangle

  [[nodiscard]] const Json& json() const {
    static const Json null;
    return json_ != nullptr ? *json_ : null;
  }
  [[nodiscard]] std::string_view path() const { return path_.empty() ? "the file" : std::string_view(path_); }
  [[nodiscard]] bool is_null() const { return json().is_null(); }
  [[nodiscard]] bool is_absent() const { return json_ == nullptr; }  // not even given as null
  [[nodiscard]] Index size() const { return static_cast<Index>(json().size()); }

  [[nodiscard]] JsonNode operator[](std::string_view key) const {
    const Json::object_t& all = object();
    require(std::ssize(all) <= kMaxKeys, "{} has more than {} keys", path(), kMaxKeys);
    const auto found = std::ranges::find_if(all, [&](const auto& member) { return member.first == key; });
    JsonNode node;
    node.json_ = found != all.end() ? &found->second : nullptr;
    node.path_ = path_of(key);
    return node;
  }

  /// An object's members, without nodes; none for a null.
  [[nodiscard]] const Json::object_t& object() const {
    static const Json::object_t none;
    expect(is_null() || json().is_object(), "an object");
    return is_null() ? none : json().get_ref<const Json::object_t&>();
  }

  /// A list's items, without nodes.
  [[nodiscard]] const Json::array_t& list() const {
    expect(json().is_array(), "a list");
    return json().get_ref<const Json::array_t&>();
  }

  /// A range of [key, node]; empty for a null.
  [[nodiscard]] auto members() const {
    return object() | std::views::transform([parent = *this](const auto& member) {
             return std::pair(std::string_view(member.first),
                              JsonNode(member.second, parent.path_of(member.first)));
           });
  }

  /// A range of nodes.
  [[nodiscard]] auto items() const {
    return list() | std::views::transform([path = path_, first = list().data()](const Json& item) {
             return JsonNode(item, std::format("{}[{}]", path, &item - first));
           });
  }

  [[nodiscard]] std::string_view text() const {
    expect(json().is_string(), "a string");
    return json().get_ref<const std::string&>();
  }

  [[nodiscard]] bool flag() const {
    expect(json().is_boolean(), "true or false");
    return json().get<bool>();
  }

  [[nodiscard]] double number() const {
    expect(json().is_number() && is_finite(json().get<double>()), "a finite number");
    return json().get<double>();
  }

  /// 16.0 counts as one.
  [[nodiscard]] Index integer() const {
    constexpr double kLargest = (std::min)(0x1p53, static_cast<double>(kMaxFileSize));  // exact as a double
    expect(json().is_number(), "a whole number");
    const double value = number();
    expect(std::trunc(value) == value, "a whole number");
    expect(std::abs(value) < kLargest, "within range");
    return static_cast<Index>(value);
  }

  [[nodiscard]] Index integer(Index low, Index high) const { return within_range(integer(), low, high); }

  [[nodiscard]] std::vector<Index> integers() const {
    constexpr Index kLongest = 1024;
    require(std::ssize(list()) <= kLongest, "{} has {} items; the limit is {}", path(), size(), kLongest);
    std::vector<Index> values;
    for (const JsonNode& item : items()) values.push_back(item.integer());
    return values;
  }

  /// The same, with a value for null.
  [[nodiscard]] std::string_view text_or(std::string_view fallback) const {
    return is_null() ? fallback : text();
  }
  [[nodiscard]] bool flag_or(bool fallback) const { return is_null() ? fallback : flag(); }
  [[nodiscard]] double number_or(double fallback) const { return is_null() ? fallback : number(); }
  [[nodiscard]] Index integer_or(Index fallback) const { return is_null() ? fallback : integer(); }
  [[nodiscard]] Index integer_or(Index fallback, Index low, Index high) const {
    return within_range(integer_or(fallback), low, high);
  }
  [[nodiscard]] std::optional<double> optional_number() const {
    return is_null() ? std::nullopt : std::optional(number());
  }
  [[nodiscard]] std::optional<Index> optional_integer() const {
    return is_null() ? std::nullopt : std::optional(integer());
  }

  /// `what` completes "it must be".
  void expect(bool condition, std::string_view what) const {
    if (condition) return;
    if (is_null()) fail("{} is missing; it must be {}", path(), what);
    fail("{} must be {}, not {}", path(), what, shown());
  }

  [[noreturn]] void refuse() const { fail("{} is {}, which is not supported", path(), shown()); }

  /// The value, short enough for a message.
  [[nodiscard]] std::string shown() const {
    if (json().is_boolean()) return json().get<bool>() ? "true" : "false";
    if (json().is_number()) return std::format("{:.15g}", json().get<double>());
    if (json().is_string()) return in_quotes(json().get_ref<const std::string&>());
    if (json().is_array()) return "a list";
    return json().is_object() ? "an object" : "null";
  }

 private:
  [[nodiscard]] std::string path_of(std::string_view key) const {
    return path_.empty() ? printable(key) : path_ + '.' + printable(key);
  }

  [[nodiscard]] Index within_range(Index value, Index low, Index high) const {
    require_in_range(value, low, high, path_.c_str());
    return value;
  }

  const Json* json_ = nullptr;
  std::string path_;
};

}  // namespace gyre::detail
