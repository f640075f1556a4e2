#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <memory>

#include "gyre/core/matrix.hpp"
#include "gyre/core/shared.hpp"

namespace gyre::detail {

/// Earlier states of a recurrence: close together near the present, and ever sparser further back. Slot n has
/// the latest odd multiple of kInterval * 2^n. So a length of L takes about log2(L / kInterval) states, and a
/// position d rows back has one within 4 d + kInterval before it. Copies share states until one side writes.
template <class Scalar>
class Snapshots {
 public:
  static constexpr Index kInterval = 256;

  struct Slot {
    Index position = 0;  // the state is that of the rows before it; 0 if there is none
    std::shared_ptr<Matrix<Scalar>> state;

    [[nodiscard]] bool is_filled() const { return position > 0 && state != nullptr; }  // unless moved from
  };

  Snapshots() = default;
  Snapshots(const Snapshots&) = default;
  Snapshots(Snapshots&&) noexcept = default;
  Snapshots& operator=(Snapshots&&) noexcept = default;
  ~Snapshots() = default;

  /// Keeps the memory that is its own.
  Snapshots& operator=(const Snapshots& other) {
    if (this == &other) return *this;
    for (std::size_t level = 0; level < slots_.size(); ++level) {
      Slot& own = slots_[level];
      const Slot& theirs = other.slots_[level];
      own.position = theirs.position;
      if (!theirs.is_filled()) continue;
      if (is_sole_owner(own.state))
        *own.state = *theirs.state;
      else
        own.state = theirs.state;
    }
    return *this;
  }

  /// The last one at or before a position that the sequence has passed. One that a rewind left behind is
  /// never found, since passing its position again has replaced it.
  [[nodiscard]] Slot before(Index position) const {
    Slot best;
    for (const Slot& slot : slots_) {
      if (slot.is_filled() && slot.position > best.position && slot.position <= position) best = slot;
    }
    return best;
  }

  /// How far a sequence of this length can go on without allocating.
  [[nodiscard]] Index writable_until(Index length) const {
    Index end = kMaxPositions;
    for (std::size_t level = 0; level < slots_.size(); ++level) {
      if (slots_[level].state.use_count() != 1) end = (std::min)(end, next_use(level, length));
    }
    return end;
  }

  /// Lets positions [length, end) pass, for states of this shape.
  void make_writable(Index length, Index end, Index rows, Index cols) {
    for (std::size_t level = 0; level < slots_.size(); ++level) {
      Slot& slot = slots_[level];
      if (next_use(level, length) >= end || is_sole_owner(slot.state)) continue;
      slot.state = slot.is_filled() ? std::make_shared<Matrix<Scalar>>(*slot.state)
                                    : std::make_shared<Matrix<Scalar>>(rows, cols);
    }
  }

  /// Keeps the state if one is due at this position, which must be writable.
  void offer(Index position, const Matrix<Scalar>& state) {
    if (position == 0 || position % kInterval != 0) return;
    Slot& slot = slots_[to_size(std::countr_zero(to_size(position / kInterval)))];
    *slot.state = state;
    slot.position = position;
  }

 private:
  static Index next_use(std::size_t level, Index length) {
    const Index step = kInterval << level;
    return round_up(length + step, 2 * step) - step;
  }

  std::array<Slot, std::countr_zero(to_size(kMaxPositions / kInterval))> slots_;
};

}  // namespace gyre::detail
