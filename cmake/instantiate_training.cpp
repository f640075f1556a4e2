#include "gyre/train/instantiate.hpp"
