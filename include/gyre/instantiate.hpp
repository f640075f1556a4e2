#pragma once

// Compiles gyre's heavy templates once for a whole program. Define GYRE_SEPARATE_COMPILATION everywhere, and
// include this header in exactly one source file.

#include "gyre/io/instantiate.hpp"
#include "gyre/simd/instantiate.hpp"
