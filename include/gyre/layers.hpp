#pragma once

// Every kernel and layer. Needs Eigen alone.

#include "gyre/kernels.hpp"
#include "gyre/layers/attention.hpp"
#include "gyre/layers/delta_net.hpp"
#include "gyre/layers/feed_forward.hpp"
#include "gyre/layers/layer_inputs.hpp"
#include "gyre/layers/mixer.hpp"
#include "gyre/layers/norm.hpp"
#include "gyre/layers/short_convolution.hpp"
