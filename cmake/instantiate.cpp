#include <gyre/instantiate.hpp>
