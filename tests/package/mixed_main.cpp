// Creates, uses and destroys one model in every combination of a plain and an -mavx2 source file.
#include <algorithm>
#include <cmath>
#include <iostream>

#include "gyre/simd/instruction_set.hpp"
#include "mixed_side.hpp"

namespace {

using gyre::test::Side;

gyre::Matrix<float> run(const Side& creator, const Side& user, const Side& destroyer) {
  gyre::test::Shared* shared = creator.create();
  gyre::Matrix<float> result = user.use(*shared);
  destroyer.destroy(shared);
  return result;
}

bool agree(const gyre::Matrix<float>& a, const gyre::Matrix<float>& b) {
  return a.size() > 0 && std::equal(a.data(), a.data() + a.size(), b.data(), b.data() + b.size(),
                                    [](float x, float y) { return std::abs(x - y) < 1e-4F; });
}

}  // namespace

int main() {
  constexpr int kSkipped = 77;
  if (!__builtin_cpu_supports("avx2")) return kSkipped;
  const Side sides[] = {gyre::test::plain_side(), gyre::test::avx2_side()};
  const gyre::Matrix<float> expected = run(sides[0], sides[0], sides[0]);
  for (const gyre::InstructionSet set : gyre::kInstructionSets) {
    if (!gyre::is_available(set)) continue;
    gyre::set_instruction_set(set);
    for (int choice = 0; choice < 8; ++choice) {
      std::cout << gyre::name_of(set) << ", combination " << choice << std::endl;
      if (!agree(run(sides[choice % 2], sides[choice / 2 % 2], sides[choice / 4]), expected)) return 1;
    }
  }
}
