#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/text/utf8.hpp"

namespace gyre::detail {

/// Passes on streamed text up to the first stop string, holding back what may turn out to begin one.
class StopStrings {
 public:
  explicit StopStrings(std::vector<std::string> stops) : stops_(std::move(stops)) {
    for (const std::string& stop : stops_) {
      require(!stop.empty(), "a stop string is empty");
      require_utf8(stop, "a stop string");
    }
  }

  bool found() const { return found_; }

  /// The text that `piece` shows to lie before any stop string. `is_last`: no more will come.
  std::string push(std::string_view piece, bool is_last) {
    held_ += piece;
    std::size_t clear = held_.size();
    for (const std::string& stop : stops_) clear = (std::min)(clear, held_.find(stop));
    found_ = clear < held_.size();
    if (!found_ && !is_last) clear = first_possible_start();
    std::string released = held_.substr(0, clear);
    held_.erase(0, clear);
    return released;
  }

 private:
  std::size_t first_possible_start() const {
    for (std::size_t start = 0; start < held_.size(); ++start) {
      for (const std::string& stop : stops_) {
        if (stop.starts_with(std::string_view(held_).substr(start))) return start;
      }
    }
    return held_.size();
  }

  std::vector<std::string> stops_;
  std::string held_;
  bool found_ = false;
};

}  // namespace gyre::detail
