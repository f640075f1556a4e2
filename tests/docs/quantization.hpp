// The names that the code blocks of docs/quantization.md assume.
#pragma once

#include <gyre/quantize.hpp>
#include <iostream>

namespace docs::quantization {

extern gyre::ThreadPool pool;

}  // namespace docs::quantization
