#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "gyre/io/messages.hpp"
#include "gyre/train/example.hpp"

namespace gyre {

/// Examples by number, read when they are asked for. Copies share a file, so use them from one thread at a
/// time.
struct Dataset {
  Index size = 0;
  std::function<Example(Index)> at = {};
  Index targets = 0;           // in all examples
  std::uint64_t checksum = 0;  // by which a resumed run knows its data
  Index cut = 0;               // conversations that lost their end to the length limit
  Index skipped = 0;           // conversations with no reply, or none within that limit
  std::string tokenizer = {};  // the tokenizer.json to save with a model that has none
};

namespace detail {

/// FNV-1a, a token at a time. Stored runs hold these sums, so it cannot change.
inline std::uint64_t checksum_of(std::span<const Token> tokens, std::uint64_t sum = 0xCBF2'9CE4'8422'2325U) {
  for (const Token token : tokens) sum = (sum ^ static_cast<std::uint32_t>(token)) * 0x100'0000'01B3U;
  return sum;
}

/// Gives `count` tokens from the `first` on.
using TokenReader = std::function<std::vector<Token>(Index first, Index count)>;

/// Cuts each of `rows` sequences of `length` tokens into examples of up to `context`. Every token but a
/// sequence's first is a target once.
inline Dataset windows_of(TokenReader read, Index rows, Index length, Index context, std::uint64_t checksum) {
  require_in_range(context, 1, kMaxPositions, "the context");
  require(rows > 0 && length > 1, "it has no token to predict");
  const Index per_row = divide_up(length - 1, context);
  const auto at = [read = std::move(read), length, context, per_row](Index index) {
    const Index first = index % per_row * context;
    const std::vector<Token> tokens =
        read(index / per_row * length + first, (std::min)(context + 1, length - first));
    return Example{{tokens.begin(), tokens.end() - 1}, {tokens.begin() + 1, tokens.end()}};
  };
  return {rows * per_row, at, rows * (length - 1),
          checksum_of(std::array{static_cast<Token>(context)}, checksum)};
}

}  // namespace detail

/// One long sequence, in examples of `context` tokens.
inline Dataset dataset_of(std::vector<Token> tokens, Index context) {
  const auto all = std::make_shared<const std::vector<Token>>(std::move(tokens));
  const auto read = [all](Index first, Index count) {
    return std::vector(all->begin() + first, all->begin() + first + count);
  };
  return detail::within("the data", [&] {
    return detail::windows_of(read, 1, std::ssize(*all), context, detail::checksum_of(*all));
  });
}

inline Dataset dataset_of(std::vector<Example> examples) {
  const auto all = std::make_shared<const std::vector<Example>>(std::move(examples));
  Dataset data{std::ssize(*all), [all](Index index) { return all->at(to_size(index)); }};
  for (const Example& example : *all) {
    require(example.target_count() > 0, "example {} has no token to predict", &example - all->data());
    data.targets += example.target_count();
    data.checksum = detail::checksum_of(example.targets, detail::checksum_of(example.tokens, data.checksum));
  }
  return data;
}

}  // namespace gyre
