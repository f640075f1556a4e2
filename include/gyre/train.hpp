#pragma once

#include "gyre/core/toolchain.hpp"  // first: an older compiler lacks some of the standard headers

// Training: gradients, AdamW, LoRA, data and whole runs. Data that needs a tokenizer is in
// gyre/train/text.hpp.

#include "gyre/train/adamw.hpp"
#include "gyre/train/data/batches.hpp"
#include "gyre/train/data/text_file.hpp"
#include "gyre/train/data/token_ids.hpp"
#include "gyre/train/run/compare.hpp"
#include "gyre/train/run/throughput.hpp"
#include "gyre/train/run/train.hpp"
#include "gyre/train/save.hpp"
#include "gyre/train/trainable.hpp"
