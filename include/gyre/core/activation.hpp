#pragma once

namespace gyre {

/// `gelu` is the exact form, with erf; `gelu_tanh` is GPT-2's approximation of it.
enum class Activation { identity, gelu, gelu_tanh, relu, silu, sigmoid, tanh };

}  // namespace gyre
