#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <iostream>
#include <limits>
#include <nlohmann/json.hpp>
#include <ostream>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "gyre/core/error.hpp"
#include "gyre/core/matrix.hpp"

namespace gyre::cli {

/// Nested JSON lists of numbers, all of one depth and length. Errors name the entry, as in x[2][0].
template <class Number>
class JsonArray {
 public:
  static constexpr std::size_t kAnyRank = 0;
  static constexpr std::size_t kMaxRank = 64;

  JsonArray(const nlohmann::json& request, const std::string& key, std::size_t rank,
            Number low = std::numeric_limits<Number>::lowest(),
            Number high = (std::numeric_limits<Number>::max)())
      : key_(key), low_(low), high_(high) {
    require(request.contains(key), "the JSON has no \"{}\"", key);
    for (const auto* list = &request.at(key); list->is_array(); list = &list->front()) {
      require(!list->empty(), "{} has an empty list", key);
      require(shape_.size() < kMaxRank, "{} is nested more than {} deep", key, kMaxRank);
      shape_.push_back(std::ssize(*list));
    }
    require(!shape_.empty(), "{} must be a list, not {}", key, describe(request.at(key)));
    require(rank == kAnyRank || shape_.size() == rank, "{} must be nested {} deep, not {}", key, rank,
            shape_.size());
    collect(request.at(key));
  }

  [[nodiscard]] const std::vector<Index>& shape() const { return shape_; }
  [[nodiscard]] const std::vector<Number>& values() const { return values_; }

  /// The last dimension runs along the rows.
  [[nodiscard]] Matrix<Number> matrix() const {
    return view_of(values_.data(), std::ssize(values_) / shape_.back(), shape_.back());
  }

 private:
  static std::string describe(const nlohmann::json& value) {
    if (value.is_array()) return "a list of " + std::to_string(value.size());
    return value.is_object() ? "an object" : value.dump(-1, ' ', true).substr(0, 40);
  }

  [[noreturn]] void refuse(const nlohmann::json& value, std::string_view expected) const {
    std::string entry = key_;
    for (const Index index : place_) entry += std::format("[{}]", index);
    fail("{} is {}; it must be {}", entry, describe(value), expected);
  }

  void collect(const nlohmann::json& value) {
    if (place_.size() == shape_.size()) return values_.push_back(number(value));
    const Index length = shape_[place_.size()];
    if (!value.is_array() || std::ssize(value) != length)
      refuse(value, std::format("a list of {}, like the first", length));
    for (place_.push_back(0); place_.back() < length; ++place_.back()) collect(value[to_size(place_.back())]);
    place_.pop_back();
  }

  [[nodiscard]] Number number(const nlohmann::json& value) const {
    const bool is_switch = low_ == 0 && high_ == 1;  // a mask, which may be true and false
    if (is_switch && value.is_boolean()) return value.get<bool>() ? 1 : 0;
    if (!value.is_number()) refuse(value, "a number");
    const auto real = value.get<double>();
    if (std::is_integral_v<Number> && real != std::floor(real)) refuse(value, "a whole number");
    if (real < static_cast<double>(low_) || real > static_cast<double>(high_)) {
      refuse(value, std::format("from {} to {}", low_, high_));
    }
    return static_cast<Number>(real);
  }

  std::string key_;
  Number low_;
  Number high_;
  std::vector<Index> shape_;
  std::vector<Number> values_;  // row-major
  std::vector<Index> place_;    // of the entry being read
};

/// Writes row-major numbers as nested lists, each in its shortest exact form, without building a document.
/// Returns the end of what it wrote.
template <class Number>
const Number* write_array(std::ostream& out, std::span<const Index> shape, const Number* values) {
  if (shape.empty()) {
    std::array<char, 32> digits{};
    out.write(digits.data(),
              std::to_chars(digits.data(), digits.data() + digits.size(), *values).ptr - digits.data());
    return values + 1;
  }
  out.put('[');
  for (Index index = 0; index < shape.front(); ++index) {
    if (index > 0) out.put(',');
    values = write_array(out, shape.subspan(1), values);
  }
  out.put(']');
  return values;
}

/// A list on standard output, item by item. Nothing is printed before the first, so an early error leaves
/// no half answer.
class JsonList {
 public:
  explicit JsonList(const std::string& before) : pending_(before + '[') {}

  /// Where the next item goes.
  std::ostream& next() {
    require(std::ferror(stdout) == 0, "cannot write to standard output");
    return std::cout << std::exchange(pending_, ",");
  }
  std::ostream& close() { return std::cout << (pending_ == "," ? "" : pending_) << ']'; }

 private:
  std::string pending_;
};

}  // namespace gyre::cli
