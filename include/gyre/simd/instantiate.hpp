#pragma once

// The inner loops' part of gyre/instantiate.hpp.

#include "gyre/simd/dispatch.hpp"

namespace gyre::detail {

GYRE_LOOPS(template);

}  // namespace gyre::detail
