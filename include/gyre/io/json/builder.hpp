#pragma once

#include <iterator>
#include <memory_resource>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "gyre/io/limits.hpp"

namespace gyre::detail {

/// Keeps an object's keys in their written order. Finding or inserting a key goes through all the others.
using Json = nlohmann::ordered_json;

struct JsonLimits {
  Index bytes = kMaxHeaderBytes;
  Index values = kMaxJsonValues;
  Index depth = kMaxNesting;
  Index items = values;  // of one list or object
};

/// Builds a Json from its values in written order, in linear time, and stops as soon as a limit is passed.
/// Of two members with one key the later counts, in the earlier's place, as in Python.
class JsonBuilder {
 public:
  explicit JsonBuilder(const JsonLimits& limits) : limits_(limits) {}

  /// Of the next value.
  void add_key(std::string_view key) {
    count_bytes(key);
    keys_.emplace_back(key);
  }

  /// A null, a boolean or a number.
  void add(Json value) {
    count_value();
    values_.push_back(std::move(value));
  }

  void add_string(std::string_view text) {
    count_bytes(text);
    add(std::string(text));
  }

  /// The values that follow belong to a list or an object, until it is closed.
  void open() {
    count_value();
    require(std::ssize(starts_) < limits_.depth, "it is nested deeper than the limit, {}", limits_.depth);
    starts_.push_back(std::ssize(values_));
  }

  void close_list() {
    const auto first = values_.begin() + starts_.back();
    close(Json::array_t(std::make_move_iterator(first), std::make_move_iterator(values_.end())));
  }

  void close_object() {
    const Index count = std::ssize(values_) - starts_.back();
    Json::object_t members;           // a vector of pairs
    members.reserve(to_size(count));  // so that `by_key` can point into it
    std::pmr::monotonic_buffer_resource nodes;
    std::pmr::unordered_map<std::string_view, Json*> by_key(to_size(2 * count), &nodes);
    auto value = values_.end() - count;
    for (auto key = keys_.end() - count; key != keys_.end(); ++key, ++value) {
      if (const auto earlier = by_key.find(*key); earlier != by_key.end()) {
        *earlier->second = std::move(*value);
      } else {
        auto& member = members.emplace_back(std::move(*key), std::move(*value));
        by_key.emplace(member.first, &member.second);
      }
    }
    keys_.erase(keys_.end() - count, keys_.end());
    close(std::move(members));
  }

  /// The outermost value, once it is closed.
  [[nodiscard]] Json finish() { return std::move(values_.at(0)); }

 private:
  void count_value() {
    require(++value_count_ <= limits_.values, "it is over the limit of {} values", limits_.values);
    require(starts_.empty() || std::ssize(values_) - starts_.back() < limits_.items,
            "a list or an object is over the limit of {} items", limits_.items);
  }

  void count_bytes(std::string_view text) {
    byte_count_ += std::ssize(text);
    require(byte_count_ <= limits_.bytes, "it is over the limit of {} bytes", limits_.bytes);
  }

  void close(Json container) {
    values_.resize(to_size(starts_.back()));
    starts_.pop_back();
    values_.push_back(std::move(container));
  }

  JsonLimits limits_;
  std::vector<Json> values_;       // of the open containers, outermost first
  std::vector<std::string> keys_;  // of those among them that are members of an object
  std::vector<Index> starts_;      // where in `values_` each open container begins
  Index value_count_ = 0;
  Index byte_count_ = 0;
};

}  // namespace gyre::detail
