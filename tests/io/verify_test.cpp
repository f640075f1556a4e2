#include "io/checkpoints.hpp"

namespace gyre::test {

TEST_CASE("verify accepts PyTorch's logits and tries nothing else") {
  const Verification result = verify(Checkpoint(kNative), sample_in("native"));
  CHECK(result.matches);
  CHECK(result.error < kLogitTolerance * result.largest_logit);
  CHECK(result.settings_tried == 0);
}

TEST_CASE("the walk in docs/checkpoints.md brings over a ReLU variant under other names") {
  const Path folder = GYRE_FIXTURES "/files/relu_variant";
  const Sample sample = sample_in("relu_variant");
  CHECK_ERROR(load(folder), R"("blocks.0.ffn.router.weight" is missing; not yet placed are "blocks.0.moe.)");

  const std::string names =
      R"("tensor_names": {"moe": "ffn", "moe.gate": "ffn.router", "fc1": "up", "fc2": "down"})";
  const Verification first = verify(Checkpoint(folder, {.config_json = '{' + names + '}'}), sample);
  CHECK_FALSE(first.matches);
  REQUIRE(first.keys == R"("activation": "relu", "renormalize": false)");

  const Verification second =
      verify(Checkpoint(folder, {.config_json = '{' + names + ", " + first.keys + '}'}), sample);
  CHECK(second.matches);
  CHECK(second.error == first.error_with_keys);
}

TEST_CASE("verify finds its way back from any wrong settings") {
  const std::string wrong = R"({"ffn": "shared", "activation": "gelu_tanh", "shared_gate": "none"})";
  CHECK(verify(Checkpoint(kNative, {.config_json = wrong}), sample_in("native")).keys ==
        R"("activation": "gelu", "experts_per_token": 2, "renormalize": true, "shared_expert": false)");
}

TEST_CASE("verify offers no keys for another model's logits") {
  const Verification result = verify(Checkpoint(kNative), sample_in("relu_variant"));
  CHECK((!result.matches && result.keys.empty() && result.settings_tried > 0));
  CHECK(verify(Checkpoint(kFamilyFolders / "mixtral"), sample_in("native")).settings_tried == 0);
}

TEST_CASE("verify skips padding, and checks the sample's shape") {
  const Checkpoint checkpoint(kNative);
  Sample sample = sample_in("native");
  sample.logits.bottomRows(1).setConstant(1e6F);
  CHECK_FALSE(verify(checkpoint, sample).matches);
  sample.mask.setOnes(sample.ids.rows(), sample.ids.cols());
  sample.mask.bottomRightCorner(1, 1).setZero();
  CHECK(verify(checkpoint, sample).matches);
  sample.mask.setZero();
  CHECK_ERROR(verify(checkpoint, sample), "hides every token");
  sample.logits.setZero(24, 10);
  CHECK_ERROR(verify(checkpoint, sample), "24 rows of 10 logits");
}

}  // namespace gyre::test
