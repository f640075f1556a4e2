// The names that the code blocks of docs/kernels.md assume.
#pragma once

#include <gyre/kernels.hpp>

namespace docs::kernels {

extern Eigen::MatrixXf x, weight, w_gate, w_value, w_out, q, k, v, out;
extern Eigen::RowVectorXf bias;
extern gyre::Index head_dim, kv_heads, first_position;
extern gyre::KvCache<float> cache, other_cache;
extern gyre::Linear<float> w_q, w_up, w_gating, w_down;
extern gyre::Matrix<float> queries, hidden, residual;
extern gyre::Workspace workspace;

}  // namespace docs::kernels
