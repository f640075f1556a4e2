#pragma once

#include "gyre/core/toolchain.hpp"  // first: an older compiler lacks some of the standard headers

// Calibrated rounding, and saving what was rounded. To open such a model, gyre/io/load.hpp is enough.

#include "gyre/quantize/quantize.hpp"
