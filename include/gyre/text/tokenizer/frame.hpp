#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

#include "gyre/core/error.hpp"
#include "gyre/core/types.hpp"

namespace gyre {

/// A text, or a pair, framed as an encoder takes it.
struct Encoding {
  std::vector<Token> ids;
  /// One for each id. In BERT's tokenizer, 0 for the first text and 1 for the second.
  std::vector<Token> type_ids;
  /// Whether tokens were left out to fit `max_tokens`.
  bool truncated = false;
};

namespace detail {

enum class TruncationSide { right, left };

/// How a post-processor lays out a text, or a pair, among special tokens: [CLS] first [SEP] second [SEP].
struct Frame {
  /// The tokens of the first text and of the second, which are none unless it is a pair.
  using Texts = std::array<std::span<const Token>, 2>;

  struct Part {
    std::optional<std::size_t> text = {};  // which of the texts stands here; if none,
    Token token = 0;                       // this token does
    Token type_id = 0;
  };

  std::vector<Part> parts;

  /// `max_tokens` counts the frame's own.
  Encoding around(Texts texts, std::optional<Index> max_tokens, TruncationSide side) const {
    const Index own = std::ranges::count_if(parts, [](const Part& part) { return !part.text; });
    const Index total = own + std::ssize(texts[0]) + std::ssize(texts[1]);
    const Index kept = (std::min)(total, max_tokens.value_or(total));
    require(kept >= own, "max_tokens is {}, but the tokenizer adds {} tokens of its own", kept, own);
    if (kept < total) truncate(texts, to_size(kept - own), side);

    Encoding encoding{.ids = {}, .type_ids = {}, .truncated = kept < total};
    encoding.ids.reserve(to_size(kept));
    encoding.type_ids.reserve(to_size(kept));
    for (const Part& part : parts) {
      encoding.ids.append_range(part.text ? texts[*part.text] : std::span(&part.token, 1));
      encoding.type_ids.resize(encoding.ids.size(), part.type_id);
    }
    return encoding;
  }

 private:
  /// `longest_first`: the shorter text keeps up to half of the room, and the longer takes the rest.
  static void truncate(Texts& texts, std::size_t room, TruncationSide side) {
    const auto keep = [&](std::span<const Token>& text, std::size_t count) {
      text = side == TruncationSide::right ? text.first(count) : text.last(count);
    };
    const std::size_t shorter = texts[0].size() <= texts[1].size() ? 0 : 1;
    keep(texts[shorter], (std::min)(texts[shorter].size(), room / 2));
    keep(texts[1 - shorter], room - texts[shorter].size());
  }
};

/// What a post-processor does.
struct Frames {
  Frame single;
  std::optional<Frame> pair;
};

}  // namespace detail
}  // namespace gyre
