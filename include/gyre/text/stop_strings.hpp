#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/text/utf8.hpp"

namespace gyre::detail {

/// Where `text` ends in a beginning of `marker`, as early as it does; otherwise its size.
inline std::size_t partial_match(std::string_view text, std::string_view marker) {
  for (std::size_t start = text.size() - (std::min)(text.size(), marker.size()); start < text.size();
       ++start) {
    if (marker.starts_with(text.substr(start))) return start;
  }
  return text.size();
}

/// Finds the first stop string in streamed text.
class StopStrings {
 public:
  struct Scan {
    std::size_t clear;  // bytes that lie before any stop string, whatever follows
    bool found;         // one begins there
  };

  explicit StopStrings(std::vector<std::string> stops) : stops_(std::move(stops)) {
    for (const std::string& stop : stops_) {
      require(!stop.empty(), "a stop string is empty");
      require_utf8(stop, "a stop string");
    }
  }

  /// `is_last`: no more text will come.
  [[nodiscard]] Scan scan(std::string_view text, bool is_last) const {
    std::size_t clear = text.size();
    for (const std::string& stop : stops_) clear = (std::min)(clear, text.find(stop));
    if (clear < text.size() || is_last) return {clear, clear < text.size()};
    for (const std::string& stop : stops_) clear = (std::min)(clear, partial_match(text, stop));
    return {clear, false};
  }

 private:
  std::vector<std::string> stops_;
};

}  // namespace gyre::detail
