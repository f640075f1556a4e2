#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace gyre::detail {

/// Each type of std::sort adds to the host's compile time, so gyre sorts integer keys.
inline void sort_keys(std::span<std::int64_t> keys) { std::sort(keys.data(), keys.data() + keys.size()); }

}  // namespace gyre::detail
