#pragma once

#include "gyre/core/toolchain.hpp"  // first: an older compiler lacks some of the standard headers

// Every kernel. Needs Eigen alone.

#include "gyre/kernels/attention.hpp"
#include "gyre/kernels/cross_entropy.hpp"
#include "gyre/kernels/elementwise.hpp"
#include "gyre/kernels/embedding.hpp"
#include "gyre/kernels/experts.hpp"
#include "gyre/kernels/layer_norm.hpp"
#include "gyre/kernels/linear.hpp"
#include "gyre/kernels/mlp.hpp"
#include "gyre/kernels/pooling.hpp"
#include "gyre/kernels/projections.hpp"
#include "gyre/kernels/recurrent/convolution.hpp"
#include "gyre/kernels/recurrent/delta_rule.hpp"
#include "gyre/kernels/rms_norm.hpp"
#include "gyre/kernels/rope.hpp"
#include "gyre/kernels/route.hpp"
#include "gyre/kernels/soft_cap.hpp"
#include "gyre/kernels/softmax.hpp"
#include "gyre/kernels/swiglu.hpp"
#include "gyre/kernels/varlen_attention.hpp"
#include "gyre/kernels/weights/sources.hpp"
#include "gyre/kernels/weights/weight_reader.hpp"
