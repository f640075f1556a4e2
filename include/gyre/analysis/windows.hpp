#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "gyre/core/finite.hpp"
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
/// 512 if the config does not say. To compare models, give them all the shortest of their windows.
inline Index default_window(const Config& config) {
  return (std::min)(config.context_length.value_or(512), Index{8192});
}

namespace detail {

inline Index window_of(const ReadOptions& options, const Config& config) {
  const Index window = options.window.value_or(default_window(config));
  require(window > 0, "the window must be positive, not {}", window);
  return window;
}

/// Tokens computed at once, which bounds the logits held; whole tiles of rows.
inline constexpr Index kReadChunk = 96;

/// Calls `visit(start, chunk, opens_window)` for consecutive chunks of `tokens`. None crosses a window's end.
template <class Visitor>
void for_each_chunk(std::span<const Token> tokens, Index window, const TokenProgress& progress,
                    const Visitor& visit) {
  const Index total = std::ssize(tokens);
  for (Index start = 0; start < total;) {
    const Index count = (std::min)({kReadChunk, window - start % window, total - start});
    visit(start, tokens.subspan(to_size(start), to_size(count)), start % window == 0);
    start += count;
    if (progress && !progress(start, total)) return;
  }
}

/// Figures taken from NaNs look like any others: the routers' choices are counted, and the time is measured.
template <class Rows>
void require_finite_outputs(const Rows& rows) {
  require(is_finite(rows.template cast<double>().sum()),
          "the model's activations are not finite, so there is nothing to measure");
}

}  // namespace detail
}  // namespace gyre
