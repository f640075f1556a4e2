#if __has_include(<gyre/instantiate.hpp>)
#include <gyre/instantiate.hpp>
#endif
