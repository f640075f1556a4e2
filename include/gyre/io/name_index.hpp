#pragma once

#include <map>
#include <string>
#include <string_view>

#include "gyre/core/inlining.hpp"
#include "gyre/core/types.hpp"

namespace gyre::detail {

/// Names, in order, each with a number. One type serves many uses, since each type of map is slow to compile.
using NameIndex = std::map<std::string, Index>;

/// The name's number, which is `number` if the name is new.
inline Index& number_of(NameIndex& names, std::string_view name, Index number) {
  return names.try_emplace(std::string(name), number).first->second;
}

}  // namespace gyre::detail
