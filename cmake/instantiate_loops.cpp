#include "gyre/simd/instantiate.hpp"
