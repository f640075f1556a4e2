#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/core/buffer.hpp"
#include "gyre/io/limits.hpp"
#include "gyre/io/messages.hpp"

// JSON to read, as one flat list of values in the order of the text. A tokenizer's million values cost no
// allocation each, and a host does not pay to compile nlohmann_json's tree.

namespace gyre::detail {
class JsonValue;
}

template <>
struct std::formatter<gyre::detail::JsonValue> : gyre::detail::ShownFormatter {};

namespace gyre::detail {

/// A value in a JsonDocument. As a range, it is the items of a list or the members of an object.
class JsonValue {
 public:
  enum class Kind : std::uint8_t { null, boolean, number, string, list, object };

  struct Iterator {
    const JsonValue* value;
    const JsonValue& operator*() const { return *value; }
    void operator++() { value += value->extent_; }
    bool operator==(const Iterator&) const = default;
  };

  [[nodiscard]] bool is(Kind kind) const { return kind_ == kind; }
  [[nodiscard]] std::string_view key() const { return {characters_, key_size_}; }  // in its object
  [[nodiscard]] std::string_view text() const { return {characters_ + key_size_, text_size_}; }
  [[nodiscard]] double number() const { return number_; }  // a boolean is 0 or 1

  [[nodiscard]] Iterator begin() const { return {this + 1}; }
  [[nodiscard]] Iterator end() const { return {this + extent_}; }
  [[nodiscard]] bool empty() const { return extent_ == 1; }
  [[nodiscard]] Index size() const { return size_; }

  [[nodiscard]] std::string shown() const {
    if (is(Kind::boolean)) return number_ != 0 ? "true" : "false";
    if (is(Kind::number)) return std::format("{:.15g}", number_);
    if (is(Kind::string)) return in_quotes(text());
    return is(Kind::list) ? "a list" : is(Kind::object) ? "an object" : "null";
  }

 private:
  friend class JsonDocument;

  const char* characters_ = nullptr;  // the key, then the text
  double number_ = 0;
  std::uint32_t key_size_ = 0;
  std::uint32_t text_size_ = 0;
  std::uint32_t extent_ = 1;  // this value and all within it, which follow it
  std::uint32_t size_ : 24 = 0;
  Kind kind_ : 8 = Kind::null;
};

using JsonKind = JsonValue::Kind;

inline constexpr JsonValue kJsonNull;

/// Owns values, which stay where they are when it moves. It is built in the order of the text.
class JsonDocument {
 public:
  JsonDocument() = default;

  /// `most_characters` bounds the keys and strings together; `most_values` is below 2^24.
  JsonDocument(Index most_characters, Index most_values)
      : characters_(most_characters), most_values_(most_values) {
    values_.reserve(
        to_size((std::min)(most_values, most_characters / 2)));  // untouched until used, and never copied
  }

  /// Null if nothing was added.
  [[nodiscard]] const JsonValue& root() const { return values_.empty() ? kJsonNull : values_.front(); }

  /// Of the next value.
  void add_key(std::string_view key) { key_size_ = keep(key); }

  /// A list or an object takes the values that follow, until it is closed.
  void add(JsonKind kind, double number = 0, std::string_view text = {}) {
    require(std::ssize(values_) < most_values_, "it is over the limit of {} values", most_values_);
    JsonValue value;
    value.characters_ = reinterpret_cast<const char*>(characters_.data()) + used_ - key_size_;
    value.number_ = number;
    value.key_size_ = std::exchange(key_size_, 0);
    value.text_size_ = keep(text);
    value.kind_ = kind;
    if (depth_ > 0) ++values_[open_[depth_ - 1]].size_;
    if (kind == JsonKind::list || kind == JsonKind::object) {
      require(depth_ < kMaxNesting, "it is nested deeper than the limit, {}", kMaxNesting);
      open_[depth_++] = values_.size();
    }
    values_.push_back(value);
  }

  void close() {
    const std::size_t container = open_[--depth_];
    values_[container].extent_ = static_cast<std::uint32_t>(values_.size() - container);
  }

 private:
  std::uint32_t keep(std::string_view text) {
    require(used_ + std::ssize(text) <= characters_.size(), "it is over the limit of {} bytes",
            characters_.size());
    std::copy_n(text.data(), text.size(), reinterpret_cast<char*>(characters_.data()) + used_);
    used_ += std::ssize(text);
    return static_cast<std::uint32_t>(text.size());
  }

  std::vector<JsonValue> values_;
  Buffer characters_;
  Index used_ = 0;
  Index most_values_ = 0;
  std::uint32_t key_size_ = 0;
  std::size_t open_[kMaxNesting] = {};  // the containers that are not yet closed
  Index depth_ = 0;
};

}  // namespace gyre::detail
