#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <memory_resource>
#include <nlohmann/json.hpp>
#include <optional>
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

/// Takes the members of an object, or the items of a list, as they come. The Json gets that container empty.
struct JsonSink {
  std::vector<std::string_view> path;  // the keys that lead to it
  std::function<void(const std::optional<std::string>& key, const Json& value)> take;
  bool reached = false;
};

/// Builds a Json from its values in written order, in linear time, and stops as soon as a limit is passed.
/// Of two members with one key the later counts, in the earlier's place, as in Python.
class JsonBuilder {
 public:
  explicit JsonBuilder(const JsonLimits& limits, std::vector<JsonSink> sinks = {})
      : limits_(limits), sinks_(std::move(sinks)) {}

  /// Of the next value.
  void add_key(std::string_view key) {
    count_bytes(key);
    open_.back().key = key;
  }

  /// A null, a boolean or a number.
  void add(Json value) {
    count_value();
    store(std::move(value));
  }

  void add_string(std::string_view text) {
    count_bytes(text);
    add(text);
  }

  /// The values that follow belong to a list or an object, until it is closed.
  void open() {
    count_value();
    require(std::ssize(open_) < limits_.depth, "it is nested deeper than the limit, {}", limits_.depth);
    open_.push_back({std::ssize(values_), sink_for_next()});
  }

  void close_list() {
    const auto first = values_.begin() + open_.back().start;
    close(Json::array_t(std::make_move_iterator(first), std::make_move_iterator(values_.end())));
  }

  void close_object() {
    const Index count = std::ssize(values_) - open_.back().start;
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
  struct Container {
    Index start;  // in `values_`
    const JsonSink* sink;
    Index items = 0;
    std::optional<std::string> key = {};  // of the member that is being read
  };

  const JsonSink* sink_for_next() {
    for (JsonSink& sink : sinks_) {
      if (!std::ranges::equal(open_, sink.path, std::equal_to(), &Container::key)) continue;
      require(!std::exchange(sink.reached, true), "it has the key \"{}\" twice", sink.path.back());
      return &sink;
    }
    return nullptr;
  }

  void store(Json value) {
    if (!open_.empty()) {
      auto& [start, sink, items, key] = open_.back();
      if (sink != nullptr) return sink->take(key, value);
      if (key) keys_.push_back(std::move(*key));
    }
    values_.push_back(std::move(value));
  }

  void count_value() {
    require(++value_count_ <= limits_.values, "it is over the limit of {} values", limits_.values);
    require(open_.empty() || ++open_.back().items <= limits_.items,
            "a list or an object is over the limit of {} items", limits_.items);
  }

  void count_bytes(std::string_view text) {
    byte_count_ += std::ssize(text);
    require(byte_count_ <= limits_.bytes, "it is over the limit of {} bytes", limits_.bytes);
  }

  void close(Json container) {
    values_.resize(to_size(open_.back().start));
    open_.pop_back();
    store(std::move(container));
  }

  JsonLimits limits_;
  std::vector<JsonSink> sinks_;
  std::vector<Container> open_;    // outermost first
  std::vector<Json> values_;       // of those
  std::vector<std::string> keys_;  // of those among them that are members of an object
  Index value_count_ = 0;
  Index byte_count_ = 0;
};

}  // namespace gyre::detail
