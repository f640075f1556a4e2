#include <gyre/kernels/rms_norm.hpp>

int main() {
  const Eigen::MatrixXf x{{3, -3}};
  const Eigen::MatrixXf y = gyre::rms_norm(x, Eigen::RowVector2f(1, 2));
  return y.isApprox(Eigen::RowVector2f(1, -2)) ? 0 : 1;
}
