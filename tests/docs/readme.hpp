// The names that the code blocks of README.md assume.
#pragma once

#include <gyre/gyre.hpp>
#include <gyre/text/embed.hpp>

namespace docs::readme {

extern Eigen::MatrixXf x, w_gate, w_value, w_out, q, k, v;
extern gyre::Index head_dim;

}  // namespace docs::readme
