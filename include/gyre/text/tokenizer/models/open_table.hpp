#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace gyre::detail {

/// A hash table in one array, with linear probing. Filling one of the standard library's, which allocate each
/// entry apart, would take longer than opening a small model. A default Slot is `empty()`.
template <class Slot>
class OpenTable {
 public:
  /// It must get no more entries than this.
  explicit OpenTable(std::size_t capacity) : slots_(std::bit_ceil(2 * capacity + 2)) {}

  /// The slot that `matches`, or else the empty one where that belongs.
  template <class Matches>
  auto& find(this auto& table, std::uint64_t hash, const Matches& matches) {
    const std::size_t mask = table.slots_.size() - 1;
    for (auto place =
             static_cast<std::size_t>(hash * 0x9E37'79B9'7F4A'7C15U >> std::countl_zero(std::uint64_t{mask}));
         ; ++place) {
      auto& slot = table.slots_[place & mask];
      if (slot.empty() || matches(slot)) return slot;
    }
  }

 private:
  std::vector<Slot> slots_;
};

}  // namespace gyre::detail
