#include <algorithm>
#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "generate/sessions.hpp"
#include "gyre/generate/batch.hpp"
#include "support/catch.hpp"
#include "support/failing.hpp"

namespace gyre::test {
namespace {

/// A text with one of `slots[i]` in place i, which is complete after `least` tokens.
class Slots : public ConstraintState {
 public:
  Slots(std::vector<Tokens> slots, std::size_t least) : slots_(std::move(slots)), least_(least) {}

  TokenMask allowed() override {
    word_ = 0;
    for (const Token token : slots_.at(place_)) word_ |= std::uint64_t{1} << token;
    return {{&word_, 1}};
  }
  std::span<const Token> forced() override {
    forced_.clear();
    for (std::size_t i = place_; i < least_ && slots_[i].size() == 1; ++i) forced_.push_back(slots_[i][0]);
    return forced_;
  }
  void accept(Token token) override {
    require(allowed().allows(token), "{} is not allowed", token);
    ++place_;
  }
  [[nodiscard]] bool is_complete() const override { return place_ >= least_; }
  [[nodiscard]] bool is_finished() const override { return place_ == slots_.size(); }

 private:
  std::vector<Tokens> slots_;
  std::size_t least_;
  std::size_t place_ = 0;
  std::uint64_t word_ = 0;
  Tokens forced_;
};

GenerateOptions held_to(const std::vector<Tokens>& slots, std::size_t least) {
  return {.sampling = {.temperature = 5}, .constraint = Constraint([=](bool /*continues*/) {
                                            return std::make_unique<Slots>(slots, least);
                                          })};
}

const std::vector<Tokens> kRecord{{1}, {2}, {3}, {4, 5, 6}, {7}, {1}, {2}, {3}, {4, 5, 6}, {7, 8}, {9}};

TEST_CASE("constrained tokens fit, and are the same with drafts, with log-probabilities and in a batch") {
  const auto model = tiny_model();
  GenerateOptions options = held_to(kRecord, kRecord.size());
  options.sampling.seed = GENERATE(1U, 2U, 3U);
  options.drafting = false;
  const Tokens prompt{1, 2, 3, 4, 7, 1, 2, 3, 5, 7};
  const Tokens plain = continuation(model, prompt, options);
  REQUIRE(plain.size() == kRecord.size());
  for (std::size_t i = 0; i < plain.size(); ++i) CHECK(std::ranges::contains(kRecord[i], plain[i]));

  options.drafting = true;
  if (GENERATE(false, true)) options.top_logprobs = 0;
  const bool in_batch = GENERATE(false, true);
  Session session(model);
  session.feed(prompt);
  std::array generations{session.generate(options)};
  Batch<float> batch;
  while (in_batch ? batch.next(generations)[0] : generations[0].next()) continue;
  CHECK(copy_of(session.tokens().subspan(prompt.size())) == plain);
  CHECK(generations[0].stop_reason() == StopReason::complete);
  CHECK(matches_its_tokens(session));
  session.rewind(std::ssize(prompt));
  if (options.top_logprobs) CHECK(generations[0].logprobs()[5].chosen.logprob == session.logprobs(plain)[5]);
}

TEST_CASE("a forced continuation is computed in one pass, and may be left anywhere") {
  Session session(tiny_model());
  session.feed({1});
  std::vector<Tokens> slots{{2, 3}};
  for (Token token = 10; token < 30; ++token) slots.push_back({token});
  std::array generations{session.generate(held_to(slots, slots.size()))};
  CHECK((GENERATE(false, true) ? Batch<float>().next(generations)[0].has_value()
                               : generations[0].next().has_value()));
  for (Token token = 10; token < 30; ++token) {
    CHECK(session.has_guessed(token));
    if (token == 20) {
      auto child = session.fork();
      CHECK(child.length() == 12);
      CHECK(matches_its_tokens(child));
    }
    CHECK(generations[0].next() == token);
  }
  CHECK(matches_its_tokens(session));
}

TEST_CASE("a constrained text stops only where it is complete, or says that it ran out of tokens") {
  Session session(tiny_model(), {.context_length = 6});
  const auto run = [&](std::size_t least, Index max_tokens) {
    session.rewind(0);
    session.feed({1});
    GenerateOptions options = held_to({{2, 30}, {3}, {4}, {5, 30}, {6}, {7}, {8}}, least);
    options.max_tokens = max_tokens;
    options.stop_tokens = Tokens{30, 999};
    options.sampling.edit_logits = [](std::span<float> logits, std::span<const Token> /*history*/) {
      logits[30] = 1e6F;
      logits[31] = 1e7F;
    };
    auto generation = session.generate(options);
    const Tokens tokens = drain(generation);
    return std::pair(tokens, generation.stop_reason());
  };
  CHECK((run(3, 9) == std::pair(Tokens{2, 3, 4}, StopReason::complete)));
  CHECK((run(7, 2) == std::pair(Tokens{2, 3}, StopReason::max_tokens)));
  CHECK((run(7, 9) == std::pair(Tokens{2, 3, 4, 5, 6}, StopReason::context_full)));
}

TEST_CASE("whichever allocation fails, a constrained generation resumes") {
  const auto model = tiny_model();
  const GenerateOptions options = held_to(kRecord, kRecord.size());
  const Tokens expected = continuation(model, {9}, options);
  const auto trial = [&](const auto& starved) {
    Session session(model);
    session.feed({9});
    auto generation = session.generate(options);
    starved([&] {
      while (generation.next()) continue;
    });
    drain(generation);
    CHECK(copy_of(session.tokens().subspan(1)) == expected);
  };
  CHECK(fail_each_allocation(trial) > 5);
}

}  // namespace
}  // namespace gyre::test
