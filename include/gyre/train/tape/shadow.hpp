#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>

#include "gyre/core/buffer.hpp"
#include "gyre/core/matrix.hpp"

namespace gyre::detail {

/// A second number for each one in memory that it is asked about, at the same distance from its neighbours.
/// So views that overlap, or that reuse memory, have shadows that do the same.
class Shadow {
 public:
  /// Valid until a view that was never asked about joins its region to another. New shadows are all ones:
  /// NaN.
  template <class Scalar>
  View<Scalar> of(const View<const Scalar>& x) {
    if (x.size() == 0) return {nullptr, x.rows(), x.cols(), 0};
    const auto begin = reinterpret_cast<std::uintptr_t>(x.data());
    const auto end = reinterpret_cast<std::uintptr_t>(x.row_data(x.rows() - 1) + x.cols());
    const auto& [start, bytes] = *region_over(begin - begin % kCacheLine, end);
    return {reinterpret_cast<Scalar*>(bytes.data() + (begin - start)), x.rows(), x.cols(), x.outerStride()};
  }

  void set_zero() {
    for (const auto& [start, bytes] : regions_) std::memset(bytes.data(), 0, to_size(bytes.size()));
  }

  void clear() { regions_.clear(); }

 private:
  using Regions = std::map<std::uintptr_t, Buffer>;  // by the first address that each shadows; none overlap

  static std::uintptr_t end_of(Regions::iterator region) {
    return region->first + to_size(region->second.size());
  }

  Regions::iterator region_over(std::uintptr_t begin, std::uintptr_t end) {
    auto first = regions_.upper_bound(begin);
    if (first != regions_.begin() && end_of(std::prev(first)) > begin) --first;
    const auto last = regions_.lower_bound(end);
    if (first != last) {
      if (first->first <= begin && end_of(first) >= end) return first;
      begin = (std::min)(begin, first->first);
      end = (std::max)(end, end_of(std::prev(last)));
    }
    const Buffer joined(static_cast<Index>(end - begin));
    std::memset(joined.data(), 0xFF, end - begin);
    for (auto old = first; old != last; ++old)
      std::copy_n(old->second.data(), old->second.size(), joined.data() + (old->first - begin));
    return regions_.emplace_hint(regions_.erase(first, last), begin, joined);
  }

  Regions regions_;
};

}  // namespace gyre::detail
