#include "gyre/analysis/score.hpp"

#include <cmath>

#include "generate/sessions.hpp"
#include "support/catch.hpp"

using namespace gyre;
using namespace gyre::test;

namespace {

/// [tokens - 1, vocab] from whole forward passes, one for each window.
Eigen::ArrayXXd log_probabilities(const Transformer<float>& model, const Tokens& tokens, Index window) {
  Eigen::ArrayXXd logits(std::ssize(tokens) - 1, model.config().vocab_size);
  for (Index start = 0; start < logits.rows(); start += window) {
    const Index count = std::min(window, logits.rows() - start);
    logits.middleRows(start, count) =
        model.forward(view_of(&tokens[to_size(start)], 1, count)).logits.cast<double>();
  }
  return logits.colwise() - logits.exp().rowwise().sum().log();
}

double mean_loss(const Eigen::ArrayXXd& log_p, const Tokens& tokens) {
  double sum = 0;
  for (Index row = 0; row < log_p.rows(); ++row) sum -= log_p(row, tokens[to_size(row + 1)]);
  return sum / static_cast<double>(log_p.rows());
}

}  // namespace

TEST_CASE("loss and divergence equal their definitions on all logits at once") {
  Config config = tiny_model().config();
  config.vocab_size = 301;
  const Transformer<float> model(config, 1);
  const Transformer<float> other(config, 1, {.weights = Weights::q4});
  const Tokens tokens = some_tokens(130);
  const Index window = GENERATE(1, 50, 100, 1000);
  const Eigen::ArrayXXd log_p = log_probabilities(model, tokens, window);
  const Eigen::ArrayXXd log_q = log_probabilities(other, tokens, window);
  double agreeing = 0;
  for (Index row = 0; row < log_p.rows(); ++row) {
    Index likeliest = 0;
    log_p.row(row).maxCoeff(&likeliest);
    agreeing += log_q(row, likeliest) == log_q.row(row).maxCoeff() ? 1 : 0;
  }
  const double kl = (log_p.exp() * (log_p - log_q)).sum() / 129;
  REQUIRE(kl > 1e-3);

  ThreadPool pool(2);
  const Score result = score(other, tokens, {.window = window, .pool = &pool}, &model);
  CHECK(result.predictions == 129);
  CHECK(std::abs(result.perplexity() / std::exp(mean_loss(log_q, tokens)) - 1) < 1e-6);
  const Divergence divergence = result.divergence.value_or(Divergence{});
  CHECK(std::abs(divergence.kl - kl) < 1e-6);
  CHECK(std::abs(divergence.reference_loss - mean_loss(log_p, tokens)) < 1e-6);
  CHECK(std::abs(divergence.agreement - agreeing / 129) < 1e-12);
}

TEST_CASE("the standard error and bits per byte equal their definitions") {
  const auto model = tiny_model();
  const Tokens tokens = some_tokens(130);
  const Eigen::ArrayXXd log_p = log_probabilities(model, tokens, 50);
  const Eigen::ArrayXd losses =
      Eigen::ArrayXd::NullaryExpr(129, [&](Index row) { return -log_p(row, tokens[to_size(row + 1)]); });
  const double error = std::sqrt((losses - losses.mean()).square().sum() / 128 / 129);
  REQUIRE(error > 0.01);

  const Score result = score(model, tokens, {.window = 50});
  CHECK(std::abs(result.loss_error - error) < 1e-6);
  CHECK(std::abs(result.perplexity_error() / std::exp(losses.mean()) - error) < 1e-6);
  CHECK(std::abs(result.bits_per_byte(400) - losses.sum() / std::log(2) / 400) < 1e-6);
  CHECK(std::abs(result.bits_per_byte_error(400) - 129 * error / std::log(2) / 400) < 1e-6);
  CHECK_ERROR(result.bits_per_byte(0), "not 0");
  CHECK(score(model, Tokens{1, 2}).loss_error == 0);
}

TEST_CASE("a text is scored in windows of the model's context") {
  Config config = tiny_model().config();
  config.context_length = 16;
  const Transformer<float> model(config, 1);
  const Tokens tokens = some_tokens(60);
  const Score result = score(model, tokens);
  CHECK(result.window == 16);
  CHECK(std::abs(result.loss - mean_loss(log_probabilities(model, tokens, 16), tokens)) < 1e-6);
}

TEST_CASE("a model does not diverge from itself") {
  const auto model = tiny_model<double>();
  const Divergence divergence = score(model, some_tokens(20), {}, &model).divergence.value_or(Divergence{});
  CHECK(divergence.kl < 1e-12);
  CHECK(divergence.agreement == 1);
  CHECK(!score(model, some_tokens(20)).divergence);
}

TEST_CASE("a cancelled score covers the tokens read") {
  const auto model = tiny_model();
  const Score part = score(model, some_tokens(200), {.progress = [](Index, Index) { return false; }});
  REQUIRE(part.predictions < 199);
  CHECK(std::abs(part.loss - score(model, some_tokens(part.predictions + 1)).loss) < 1e-6);
}

TEST_CASE("scoring refuses what it cannot score") {
  const auto model = tiny_model();
  CHECK_ERROR(score(model, Tokens{1}), "at least 2 tokens");
  CHECK_ERROR(score(model, Tokens{1, 37}), "is 37");
  CHECK_ERROR(score(model, Tokens{1, 2}, {.window = 0}), "window");
  Config config = model.config();
  config.vocab_size = 40;
  const Transformer<float> wider(config, 1);
  CHECK_ERROR(score(model, Tokens{1, 2}, {}, &wider), "vocabulary of 40");
}
