#include "gyre/io/instantiate.hpp"
