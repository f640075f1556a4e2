#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "gyre/io/messages.hpp"

namespace gyre::detail {

/// A value of a tokenizer's file, with the path by which errors name it. An absent key reads as null.
class FileNode {
 public:
  explicit FileNode(const nlohmann::json& value, std::string path = "")
      : value_(&value), path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  bool is_null() const { return value_->is_null(); }

  FileNode operator[](const std::string& key) const {
    static const nlohmann::json absent;
    expect(value_->is_object(), "an object");
    const auto member = value_->find(key);
    return FileNode(member == value_->end() ? absent : *member,
                    (path_.empty() ? "" : path_ + '.') + key.substr(0, 80));
  }

  std::vector<FileNode> items() const {
    expect(value_->is_array(), "a list");
    std::vector<FileNode> items;
    for (const auto& item : *value_)
      items.emplace_back(item, path_ + '[' + std::to_string(items.size()) + ']');
    return items;
  }

  const std::string& text() const {
    expect(value_->is_string(), "a string");
    return value_->get_ref<const std::string&>();
  }

  bool flag(bool fallback = false) const {
    expect(is_null() || value_->is_boolean(), "true or false");
    return is_null() ? fallback : value_->get<bool>();
  }

  std::int32_t count() const {
    expect(value_->is_number_unsigned() && value_->get<std::uint64_t>() <= INT32_MAX,
           "a whole number from 0 to 2^31");
    return value_->get<std::int32_t>();
  }

  /// Refuses a setting unless it is null or `neutral`.
  void require_off(const nlohmann::json& neutral) const {
    if (!is_null() && *value_ != neutral) refuse();
  }

  [[noreturn]] void refuse() const { fail(path_, " is ", shown(), ", which is not supported"); }

  void expect(bool condition, const char* what) const {
    if (!condition) fail(path_.empty() ? "the file" : path_, " must be ", what, ", but is ", shown());
  }

 private:
  std::string shown() const {
    if (is_null()) return "missing";
    if (value_->is_string()) return in_quotes(value_->get_ref<const std::string&>());
    return value_->is_primitive() ? value_->dump() : value_->is_array() ? "a list" : "an object";
  }

  const nlohmann::json* value_;
  std::string path_;
};

}  // namespace gyre::detail
