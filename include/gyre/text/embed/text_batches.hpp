#pragma once

#include <algorithm>
#include <concepts>
#include <format>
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

  [[nodiscard]] std::vector<EncoderInput> inputs() const {
    std::vector<EncoderInput> all;
    all.reserve(texts.size());
    for (const Encoding& text : texts) all.push_back({text.ids, text.type_ids});
    return all;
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

inline void require_finite_rows(const Matrix<float>& rows, Index first) {
  for (Index row = 0; row < rows.rows(); ++row) {
    require(all_finite(Format::f32, view_of(rows).row_data(row), rows.cols()),
            "the result for text {} is not finite", first + row);
  }
}

}  // namespace detail
}  // namespace gyre
