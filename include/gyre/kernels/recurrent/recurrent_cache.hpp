#pragma once

#include <algorithm>
#include <utility>

#include "gyre/core/callable_ref.hpp"
#include "gyre/kernels/detail/operands.hpp"
#include "gyre/kernels/recurrent/snapshots.hpp"
#include "gyre/kernels/run.hpp"

namespace gyre {

/// The state of a recurrence along one sequence: a matrix of fixed size, which starts as zeros. Such a state
/// cannot forget a row, so the cache also keeps earlier states, and a journal of the last few inputs to
/// replay. One cache is not for two threads at once, but its copies are independent.
template <Real Scalar>
class RecurrentCache {
 public:
  /// Takes `state` through the rows of x in order, and writes a row of `out` for each.
  using Step = detail::CallableRef<void(View<Scalar> state, View<const Scalar> x, View<Scalar> out)>;

  /// This many of the last rows of a call can always be taken back exactly: more than a draft has.
  static constexpr Index kRevocableRows = 8;

  RecurrentCache(Index state_rows, Index state_cols, Index input_width, const CacheOptions& options = {})
      : state_(state_rows, state_cols),
        base_(state_rows, state_cols),
        journal_(2 * kRevocableRows, input_width),
        reserved_(options.capacity) {
    reserve(reserved_);
  }

  RecurrentCache(const RecurrentCache& other) : reserved_(other.reserved_) { *this = other; }

  /// A cache of the other's shape keeps its memory. If this throws, the cache is empty.
  RecurrentCache& operator=(const RecurrentCache& other) {
    if (this == &other) return *this;
    clear();
    if (state_.rows() != other.state_.rows() || state_.cols() != other.state_.cols()) snapshots_ = {};
    state_ = other.state_;
    base_ = other.base_;
    journal_ = other.journal_;
    snapshots_ = other.snapshots_;
    snapshots_.make_writable(other.length_, reserved_, state_.rows(), state_.cols());
    length_ = other.length_;
    base_length_ = other.base_length_;
    is_stale_ = other.is_stale_;
    return *this;
  }

  RecurrentCache(RecurrentCache&&) noexcept = default;
  RecurrentCache& operator=(RecurrentCache&&) noexcept = default;
  ~RecurrentCache() = default;

  [[nodiscard]] Index length() const { return length_; }

  /// The length that it can reach without allocating.
  [[nodiscard]] Index capacity() const { return snapshots_.writable_until(length_); }

  void reserve(Index positions) {
    require_in_range(positions, 0, kMaxPositions, "the cache's length");
    snapshots_.make_writable(length_, positions, state_.rows(), state_.cols());
  }

  /// Goes back to the first `positions` or, beyond the journal, to fewer; `length()` tells.
  void truncate(Index positions) {
    require_in_range(positions, 0, length_, "the length to truncate to");
    if (positions == length_) return;
    if (positions < base_length_) {
      const auto snapshot = snapshots_.before(positions);
      if (snapshot.position > 0) base_ = *snapshot.state;
      positions = base_length_ = snapshot.position;
    }
    length_ = positions;
    is_stale_ = true;
  }
  void clear() { truncate(0); }

  void require_shapes(Index state_rows, Index state_cols, Index input_width) const {
    require_shape(state_, state_rows, state_cols, "the cache's state");
    require(journal_.cols() == input_width, "the cache is for inputs of {}, not {}", journal_.cols(),
            input_width);
  }

  /// Takes in x [rows, input_width], from which `out` lies apart. `step` must be the same function in every
  /// call. If this throws, the cache may have taken in some of the rows.
  void advance(View<const Scalar> x, View<Scalar> out, Workspace& workspace, Step step) {
    require(!workspace.records(), "a recurrent kernel has no backward pass");
    require_shape(x, out.rows(), journal_.cols(), "x");
    const Index start = length_;
    const Index end = start + x.rows();
    reserve(end);
    Scratch scratch(workspace);
    const View<Scalar> unwanted = scratch.matrix<Scalar>(journal_.rows(), out.cols());
    if (std::exchange(is_stale_, true)) replay(unwanted, step);

    const bool journal_has_room = end - base_length_ <= journal_.rows();
    const Index new_base = journal_has_room ? -1 : (std::max)(start, end - kRevocableRows);
    for (Index position = start; position < end;) {
      snapshots_.offer(position, state_);
      if (position == new_base) {
        base_ = state_;
        length_ = base_length_ = position;
      }
      const Index stop = (std::min)(position < new_base ? new_base : end,
                                    round_up(position + 1, detail::Snapshots<Scalar>::kInterval));
      const View<const Scalar> rows = x.slice(position - start, stop - position);
      step(state_, rows, out.slice(position - start, rows.rows()));
      if (position >= new_base) {
        detail::copy(rows, view_of(journal_).slice(position - base_length_, rows.rows()));
        length_ = stop;
      }
      position = stop;
    }
    is_stale_ = false;
  }

 private:
  void replay(const View<Scalar>& unwanted, const Step& step) {
    if (base_length_ == 0)
      state_.setZero();
    else
      state_ = base_;
    const Index rows = length_ - base_length_;
    if (rows > 0) step(state_, view_of(journal_).slice(0, rows), unwanted.slice(0, rows));
  }

  Matrix<Scalar> state_;    // at `length_`, unless it is stale
  Matrix<Scalar> base_;     // at `base_length_`, unless that is 0
  Matrix<Scalar> journal_;  // the inputs from `base_length_` to `length_`
  detail::Snapshots<Scalar> snapshots_;
  Index length_ = 0;
  Index base_length_ = 0;
  bool is_stale_ = true;
  Index reserved_;  // positions, by the options
};

/// Lets each run's cache take in its rows of x.
template <Real Scalar>
void advance_caches(Runs<RecurrentCache<Scalar>> runs, const View<const Scalar>& x, const View<Scalar>& out,
                    Workspace& workspace, typename RecurrentCache<Scalar>::Step step) {
  validate(runs, x.rows());
  require_shape(out, x.rows(), out.cols(), "out");
  for (Index first = 0; const auto& [cache, rows] : runs) {
    cache->advance(x.slice(first, rows), out.slice(first, rows), workspace, step);
    first += rows;
  }
}

}  // namespace gyre
