#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/core/error.hpp"
#include "gyre/core/types.hpp"

namespace gyre::detail {

inline constexpr std::string_view kFetchAgain = "; download or copy it again";
inline constexpr std::string_view kUseOriginalModel =
    "; get the original safetensors model, which gyre can round to q8 or q4 as it loads";

/// Text from a file, made short and harmless enough for a terminal.
inline std::string in_quotes(std::string_view text) {
  constexpr std::size_t kLongest = 120;
  std::string shown(text.substr(0, kLongest));
  for (char& letter : shown) {
    if (static_cast<unsigned char>(letter) < ' ') letter = '?';
  }
  return '"' + shown + (text.size() > kLongest ? "...\"" : "\"");
}

/// The first few of `names`, quoted.
inline std::string some_of(const std::vector<std::string>& names) {
  constexpr std::size_t kMost = 4;
  std::string list;
  for (std::size_t index = 0; index < names.size() && index < kMost; ++index) {
    list += (index > 0 ? ", " : "") + in_quotes(names[index]);
  }
  return names.size() > kMost ? list + " and " + std::to_string(names.size() - kMost) + " more" : list;
}

inline std::string shape_text(const std::vector<Index>& shape) {
  std::string sizes;
  for (const Index size : shape) sizes += (sizes.empty() ? "" : ", ") + std::to_string(size);
  return '[' + sizes + ']';
}

/// In UTF-8, on Windows too.
inline std::string path_text(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

/// Returns `work()`, and puts `place` before the message of any Error from it.
template <class Work>
auto within(std::string_view place, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(place, ": ", error.what());
  }
}

}  // namespace gyre::detail
