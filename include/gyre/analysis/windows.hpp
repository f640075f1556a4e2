#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "gyre/generate/session.hpp"

namespace gyre {

/// How a long text is read: in consecutive windows, each starting from an empty cache.
struct ReadOptions {
  std::optional<Index> window = {};  // tokens; if not given, `default_window`
  CacheFormat cache = CacheFormat::full;
  ThreadPool* pool = nullptr;
  TokenProgress progress = {};  // after a cancel, the result covers the tokens read so far
};

/// The context that the model was trained for, but short enough that attention does not dominate the time.
inline Index default_window(const Config& config) {
  return (std::min)(config.context_length.value_or(512), Index{8192});
}

namespace detail {

/// Tokens computed at once, which bounds the logits held; whole tiles of rows.
inline constexpr Index kReadChunk = 96;

/// Calls `visit(start, chunk, opens_window)` for consecutive chunks of `tokens`. None crosses a window's end.
template <class Visitor>
void for_each_chunk(std::span<const Token> tokens, const Config& config, const ReadOptions& options,
                    const Visitor& visit) {
  const Index window = options.window.value_or(default_window(config));
  require(window > 0, "the window must be positive, not {}", window);
  const Index total = std::ssize(tokens);
  for (Index start = 0; start < total;) {
    const Index count = (std::min)({kReadChunk, window - start % window, total - start});
    visit(start, tokens.subspan(to_size(start), to_size(count)), start % window == 0);
    start += count;
    if (options.progress && !options.progress(start, total)) return;
  }
}

}  // namespace detail
}  // namespace gyre
