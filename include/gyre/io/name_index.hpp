#pragma once

#include <map>
#include <string>

#include "gyre/core/types.hpp"

namespace gyre::detail {

/// Names, in order, each with a number. One type serves many uses, since each type of map is slow to compile.
using NameIndex = std::map<std::string, Index>;

}  // namespace gyre::detail
