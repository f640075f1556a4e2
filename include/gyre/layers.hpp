#pragma once

// Every kernel and layer. Needs Eigen alone.

#include "gyre/kernels.hpp"
#include "gyre/layers/attention.hpp"
#include "gyre/layers/feed_forward.hpp"
#include "gyre/layers/mixer.hpp"
#include "gyre/layers/norm.hpp"
