#pragma once

#include <algorithm>
#include <filesystem>
#include <format>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/core/error.hpp"
#include "gyre/core/types.hpp"

namespace gyre::detail {

inline constexpr std::string_view kFetchAgain = "; download or copy it again";
inline constexpr std::string_view kUseOriginalModel =
    "; get the original safetensors model, which gyre can round to q8, q6 or q4";

/// Text from a file, short and harmless enough for a terminal.
inline std::string printable(std::string_view text) {
  constexpr std::size_t kLongest = 120;
  std::string shown(text.substr(0, kLongest));
  std::ranges::replace_if(shown, [](unsigned char letter) { return letter < ' '; }, '?');
  return text.size() > kLongest ? shown + "..." : shown;
}

inline std::string in_quotes(std::string_view text) { return '"' + printable(text) + '"'; }

/// The std::formatter of a type that spells itself with `shown()`, so only once a message is thrown.
struct ShownFormatter : std::formatter<std::string_view> {
  auto format(const auto& value, auto& context) const {
    return std::formatter<std::string_view>::format(value.shown(), context);
  }
};

/// A list of names, of which the first few print.
class SomeNames {
 public:
  void add(std::string_view name) {
    if (++count_ <= kMost) shown_ = std::format("{}{}{}", shown_, count_ > 1 ? ", " : "", in_quotes(name));
  }
  [[nodiscard]] Index count() const { return count_; }

  [[nodiscard]] std::string shown() const {
    return count_ > kMost ? std::format("{} and {} more", shown_, count_ - kMost) : shown_;
  }

 private:
  static constexpr Index kMost = 4;
  std::string shown_;
  Index count_ = 0;
};

/// In UTF-8, on Windows too.
inline std::string path_text(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {reinterpret_cast<const char*>(text.data()), text.size()};
}

/// The entry of a folder with this name, which is in UTF-8.
inline std::filesystem::path path_in(const std::filesystem::path& folder, std::string_view name) {
  return folder / std::u8string_view(reinterpret_cast<const char8_t*>(name.data()), name.size());
}

/// Returns `work()`, and puts `place` before the message of any Error from it.
template <class Work>
auto within(std::string_view place, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail("{}: {}", place, error.what());
  }
}

}  // namespace gyre::detail

template <>
struct std::formatter<gyre::detail::SomeNames> : gyre::detail::ShownFormatter {};
