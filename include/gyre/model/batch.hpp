#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "gyre/core/error.hpp"
#include "gyre/core/matrix.hpp"
#include "gyre/model/cache.hpp"

namespace gyre {

/// [batch, time]
using TokenMatrix = Matrix<Token>;

/// 1 for a token, 0 for padding.
using Mask = Matrix<Token>;

namespace detail {

/// A batch without its padding.
class VisibleTokens {
 public:
  /// The mask is empty, or covers the ids, or covers what `cache` holds and then the ids.
  template <Real Scalar>
  VisibleTokens(const TokenMatrix& ids, const Mask& mask, const Cache<Scalar>* cache) {
    require_in_range(ids.rows(), 0, kMaxPositions, "the batch");
    const Index cached = cache != nullptr ? std::ssize(*cache) : ids.rows();
    require(cached == ids.rows(), "the cache holds {} sequences, but the ids have {} rows", cached,
            ids.rows());
    const bool masked = mask.rows() > 0 || mask.cols() > 0;
    const Index earlier = masked ? mask.cols() - ids.cols() : 0;
    require(!masked || (mask.rows() == ids.rows() && earlier >= 0 && (earlier == 0 || cache != nullptr)),
            "the mask is {} x {}, but the ids are {} x {}", mask.rows(), mask.cols(), ids.rows(), ids.cols());
    for (Index i = 0; i < mask.size(); ++i) require_in_range(mask.data()[i], 0, 1, "a value of the mask");
    for (Index row = 0; row < ids.rows(); ++row) {
      if (earlier > 0) {
        const Index shown = std::count(&mask(row, 0), &mask(row, 0) + earlier, 1);
        const Index held = (*cache)[to_size(row)].length();
        require(shown == held, "row {} of the mask shows {} earlier tokens, but its cache holds {}", row,
                shown, held);
      }
      for (Index time = 0; time < ids.cols(); ++time) {
        if (masked && mask(row, earlier + time) == 0) continue;
        tokens_.push_back(ids(row, time));
        places_.push_back(row * ids.cols() + time);
      }
      if (tokens_.size() > starts_.back()) nonempty_rows_.push_back(row);
      starts_.push_back(tokens_.size());
    }
  }

  [[nodiscard]] Index rows() const { return std::ssize(starts_) - 1; }
  [[nodiscard]] const std::vector<Index>& nonempty_rows() const { return nonempty_rows_; }

  [[nodiscard]] std::span<const Token> of_row(Index row) const {
    return std::span(tokens_).subspan(starts_[to_size(row)],
                                      starts_[to_size(row + 1)] - starts_[to_size(row)]);
  }

  /// Where each visible token stood: row * time + its column.
  [[nodiscard]] const std::vector<Index>& places() const { return places_; }

 private:
  std::vector<Token> tokens_;
  std::vector<Index> places_;
  std::vector<Index> nonempty_rows_;
  std::vector<std::size_t> starts_{0};  // of each row in `tokens_`, and the end of the last
};

/// Moves row i to row places[i], which rise, and fills the other rows with `blank`.
template <class Scalar>
void spread_rows(Matrix<Scalar>& matrix, std::span<const Index> places, Scalar blank) {
  Index from = std::ssize(places) - 1;
  for (Index row = matrix.rows() - 1; row > from; --row) {
    Scalar* to = matrix.data() + row * matrix.cols();
    if (from >= 0 && places[to_size(from)] == row) {
      std::copy_n(matrix.data() + from-- * matrix.cols(), matrix.cols(), to);
    } else {
      std::fill_n(to, matrix.cols(), blank);
    }
  }
}

}  // namespace detail
}  // namespace gyre
