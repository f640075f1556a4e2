// Calls that must not compile. wrong_types.cmake checks that each gives one error, which names what was
// needed.
#include <gyre/model/transformer.hpp>
#include <vector>

void call_wrongly([[maybe_unused]] const gyre::Linear<float>& layer,
                  [[maybe_unused]] const Eigen::MatrixXf& x, [[maybe_unused]] gyre::Workspace& workspace) {
#ifdef WRONG_TYPES
  [[maybe_unused]] const gyre::Linear<int>* integers = nullptr;  // Real
  gyre::linear(Eigen::MatrixXi(2, 2), Eigen::MatrixXi(2, 2));    // Real
  gyre::rms_norm(std::vector<float>(2), x);                      // Dense
  layer.apply(x, x, workspace);                                  // Writable
  gyre::custom_mixer<std::vector<float>>(1);                     // a mixer has
#endif
}
