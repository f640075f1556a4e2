#pragma once

#include <algorithm>
#include <span>

#include "gyre/core/matrix.hpp"
#include "gyre/core/workspace.hpp"
#include "gyre/model/cache.hpp"
#include "gyre/model/hooks.hpp"

namespace gyre {

/// Tokens that continue one sequence.
template <Real Scalar>
struct Segment {
  SequenceCache<Scalar>* cache = nullptr;
  std::span<const Token> tokens = {};
  Index outputs = 1;  // how many of the last tokens get a row of output
};

namespace detail {

template <class Scalar>
Index count_tokens(std::span<const Segment<Scalar>> segments) {
  Index count = 0;
  for (const Segment<Scalar>& segment : segments) count += std::ssize(segment.tokens);
  return count;
}

template <class Scalar>
Index count_outputs(std::span<const Segment<Scalar>> segments) {
  Index count = 0;
  for (const Segment<Scalar>& segment : segments) count += segment.outputs;
  return count;
}

/// Tokens that go through the layers together.
template <class Scalar>
struct Chunk {
  std::span<const Segment<Scalar>> pieces;  // of segments
  std::span<const TokenPlace> places;       // one for each token
};

/// Cuts segments into chunks of about equal size.
template <class Scalar>
class Chunks {
 public:
  /// The segments are numbered from `first_sequence`.
  Chunks(std::span<const Segment<Scalar>> segments, Index first_sequence, Scratch& scratch)
      : segments_(segments),
        sequence_(first_sequence),
        tokens_left_(count_tokens(segments)),
        most_tokens_(scratch.workspace().records() ? tokens_left_ : kMostTokens),
        pieces_(scratch.array<Segment<Scalar>>(std::ssize(segments))),
        places_(scratch.array<TokenPlace>((std::min)(tokens_left_, most_tokens_))) {}

  [[nodiscard]] bool done() const { return tokens_left_ == 0; }

  /// Valid until the next call.
  Chunk<Scalar> next() {
    Index room = divide_up(tokens_left_, divide_up(tokens_left_, most_tokens_));
    tokens_left_ -= room;
    std::size_t count = 0;
    std::size_t rows = 0;
    while (room > 0) {
      const auto& [cache, tokens, outputs] = segments_.front();
      const Index length = (std::min)(room, std::ssize(tokens) - taken_);
      const Index later = std::ssize(tokens) - taken_ - length;
      pieces_[count++] = {cache, tokens.subspan(to_size(taken_), to_size(length)),
                          std::clamp(outputs - later, Index{0}, length)};
      for (Index i = 0; i < length; ++i) places_[rows++] = {sequence_, cache->computed() + taken_ + i};
      room -= length;
      taken_ = later > 0 ? taken_ + length : 0;
      if (later == 0) {
        segments_ = segments_.subspan(1);
        ++sequence_;
      }
    }
    return {pieces_.first(count), places_.first(rows)};
  }

 private:
  static constexpr Index kMostTokens = 576;  // bounds a step's scratch memory

  std::span<const Segment<Scalar>> segments_;  // those not yet finished
  Index sequence_;                             // the number of the first of them
  Index taken_ = 0;                            // its tokens that are done
  Index tokens_left_;
  Index most_tokens_;  // in training all, since no gradient flows back through a cache
  std::span<Segment<Scalar>> pieces_;
  std::span<TokenPlace> places_;
};

/// x has a row for each token of the segments. Returns the `count` whose output is wanted, and closes up the
/// others at the top of x.
template <class Scalar>
View<Scalar> take_wanted_rows(View<Scalar> x, std::span<const Segment<Scalar>> segments, Index count,
                              Scratch& scratch) {
  if (count == x.rows()) return x;
  const View<Scalar> wanted = scratch.matrix<Scalar>(count, x.cols());
  Index row = 0;
  Index taken = 0;
  for (const Segment<Scalar>& segment : segments) {
    for (Index left = std::ssize(segment.tokens); left > 0; --left, ++row) {
      Scalar* to = left <= segment.outputs ? wanted.row_data(taken++) : x.row_data(row - taken);
      if (to != x.row_data(row)) std::copy_n(x.row_data(row), x.cols(), to);
    }
  }
  return wanted;
}

}  // namespace detail
}  // namespace gyre
