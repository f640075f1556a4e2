#pragma once

#include "gyre/core/toolchain.hpp"  // first: an older compiler lacks some of the standard headers

// Texts to vectors, labels and rankings. Link gyre::text.
#include "gyre/io/npy_writer.hpp"
#include "gyre/text/embed/classifier.hpp"
#include "gyre/text/embed/embedder.hpp"
