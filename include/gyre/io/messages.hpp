#pragma once

#include <filesystem>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/core/error.hpp"
#include "gyre/core/types.hpp"

namespace gyre::detail {

inline constexpr std::string_view kFetchAgain = "; download or copy it again";
inline constexpr std::string_view kUseOriginalModel =
    "; get the original safetensors model, which gyre can round to q8 or q4 as it loads";

/// Text from a file, which prints in quotes, short and harmless enough for a terminal.
struct Quoted {
  std::string_view text;
};

inline Quoted in_quotes(std::string_view text) { return {text}; }

inline std::ostream& operator<<(std::ostream& stream, Quoted quoted) {
  constexpr std::size_t kLongest = 120;
  stream << '"';
  for (const char letter : quoted.text.substr(0, kLongest))
    stream << (static_cast<unsigned char>(letter) < ' ' ? '?' : letter);
  return stream << (quoted.text.size() > kLongest ? "...\"" : "\"");
}

/// A list of names, of which the first few print.
class SomeNames {
 public:
  GYRE_NOINLINE void add(std::string_view name) {
    if (++count_ <= kMost) shown_ = joined({shown_, count_ > 1 ? ", " : "", in_quotes(name)});
  }
  [[nodiscard]] Index count() const { return count_; }

  friend std::ostream& operator<<(std::ostream& stream, const SomeNames& names) {
    stream << names.shown_;
    return names.count_ > kMost ? stream << " and " << names.count_ - kMost << " more" : stream;
  }

 private:
  static constexpr Index kMost = 4;
  std::string shown_;
  Index count_ = 0;
};

/// Prints as [2, 3].
struct ShownShape {
  const std::vector<Index>& sizes;
};

inline std::ostream& operator<<(std::ostream& stream, ShownShape shape) {
  stream << '[';
  for (std::size_t axis = 0; axis < shape.sizes.size(); ++axis)
    stream << (axis > 0 ? ", " : "") << shape.sizes[axis];
  return stream << ']';
}

/// In UTF-8, on Windows too.
GYRE_NOINLINE inline std::string path_text(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {reinterpret_cast<const char*>(text.data()), text.size()};
}

/// The entry of a folder with this name, which is in UTF-8.
GYRE_NOINLINE inline std::filesystem::path path_in(const std::filesystem::path& folder,
                                                   std::string_view name) {
  return folder / std::u8string_view(reinterpret_cast<const char8_t*>(name.data()), name.size());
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
