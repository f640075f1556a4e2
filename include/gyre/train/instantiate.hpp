#pragma once

// As gyre/instantiate.hpp, for the backward passes. Define GYRE_SEPARATE_TRAINING everywhere, and include
// this header in exactly one source file.

#include "gyre/train/loss_pass.hpp"

template class gyre::detail::Recording<float>;
template class gyre::detail::Recording<double>;
template class gyre::detail::LossPass<float>;
template class gyre::detail::LossPass<double>;
