// The names that the code blocks of docs/extending.md assume.
#pragma once

#include <gyre/gyre.hpp>

namespace docs::extending {

using namespace gyre::detail;  // a family is written inside the library

}  // namespace docs::extending
