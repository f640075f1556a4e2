#pragma once

#include "gyre/core/toolchain.hpp"  // first: an older compiler lacks some of the standard headers

// All of gyre but what is in gyre/text.hpp, gyre/train.hpp, gyre/quantize.hpp and gyre/io/verify.hpp.

#include "gyre/analysis/architecture.hpp"
#include "gyre/analysis/expert_load.hpp"
#include "gyre/analysis/heat_map.hpp"
#include "gyre/analysis/score.hpp"
#include "gyre/analysis/throughput.hpp"
#include "gyre/generate/batch.hpp"
#include "gyre/generate/session.hpp"
#include "gyre/io/load.hpp"
#include "gyre/layers.hpp"
#include "gyre/model/encoder/encoder.hpp"
#include "gyre/model/transformer.hpp"
