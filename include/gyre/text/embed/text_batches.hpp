#pragma once

#include <algorithm>
#include <concepts>
#include <format>
#include <optional>
#include <ranges>
#include <span>
#include <string_view>
#include <vector>

#include "gyre/model/encoder/encoder.hpp"
#include "gyre/text/tokenizer/tokenizer.hpp"

namespace gyre {

/// Any range of strings, such as a vector, a view or a generator.
template <class T>
concept Texts =
    std::ranges::input_range<T> && std::convertible_to<std::ranges::range_reference_t<T>, std::string_view>;

namespace detail {

/// Consecutive texts, as tokens.
struct TextBatch {
  Index first = 0;  // the number of the first among all
  std::vector<Encoding> texts = {};

  /// The numbers of those that were cut.
  [[nodiscard]] std::vector<Index> truncated() const {
    std::vector<Index> numbers;
    for (Index number = first; const Encoding& text : texts) {
      if (text.truncated) numbers.push_back(number);
      ++number;
    }
    return numbers;
  }

  /// A model with one token type, or none, is told of none, whatever its tokenizer says.
  [[nodiscard]] std::vector<EncoderInput> inputs_for(const Config& config) const {
    const bool typed = encoder_of(config).token_types > 1;
    std::vector<EncoderInput> inputs;
    for (const Encoding& text : texts)
      inputs.push_back({text.ids, typed ? std::span(text.type_ids) : std::span<const Token>()});
    return inputs;
  }
};

/// Calls `encode` for each item and `run` for each TextBatch. It holds only one, however many items there
/// are.
template <class Items, class Encode, class Run>
void for_each_batch(Items&& items, int threads, const Encode& encode, const Run& run) {
  constexpr Index kTokensPerThread = 2048;  // enough to keep it busy, and few enough to report progress often
  TextBatch batch;
  Index tokens = 0;
  for (auto&& item : items) {
    const Index number = batch.first + std::ssize(batch.texts);
    batch.texts.push_back(within(std::format("text {}", number), [&] { return encode(item); }));
    tokens += std::ssize(batch.texts.back().ids) + 1;
    if (tokens < kTokensPerThread * threads) continue;
    run(batch);
    batch = {.first = number + 1};
    tokens = 0;
  }
  if (!batch.texts.empty()) run(batch);
}

/// What the model was trained for, unless its tokenizer says less.
inline Index token_limit(const Config& config, const Tokenizer& tokenizer) {
  return (std::min)({longest_sequence(config), config.context_length.value_or(kMaxPositions),
                     tokenizer.max_length().value_or(kMaxPositions)});
}

inline Index checked_limit(Index max_tokens, const Config& config) {
  require_in_range(max_tokens, 1, longest_sequence(config), "max_tokens");
  return max_tokens;
}

inline void require_finite_rows(const Matrix<float>& rows, Index first) {
  for (Index row = 0; row < rows.rows(); ++row) {
    require(all_finite(Format::f32, view_of(rows).row_data(row), rows.cols()),
            "the result for text {} is not finite", first + row);
  }
}

}  // namespace detail
}  // namespace gyre
