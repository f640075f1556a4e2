#include <array>
#include <string>

#include "generate/sessions.hpp"
#include "gyre/generate/batch.hpp"
#include "gyre/gyre.hpp"
#include "support/catch.hpp"

namespace gyre::test {
namespace {

/// The sum of all rows so far. It cannot go back but to the start.
class RunningSum {
 public:
  struct Cache {
    Matrix<float> sum;
    Index positions = 0;
    [[nodiscard]] Index length() const { return positions; }
    void truncate(Index length) { positions = length < positions ? 0 : positions; }
  };

  RunningSum(Index* rows_seen, Index /*width*/, WeightReader<float>& /*weights*/,
             const std::string& /*prefix*/)
      : rows_seen_(rows_seen) {}

  [[nodiscard]] Cache make_cache(const CacheOptions& /*options*/) const { return {}; }

  void apply(View<const float> x, Runs<Cache> runs, const Target<float>& out,
             Workspace& /*workspace*/) const {
    *rows_seen_ += x.rows();
    View<float> result = out.view;
    for (Index row = 0; const auto& [cache, rows] : runs) {
      for (const Index end = row + rows; row < end; ++row) {
        if (cache->positions++ == 0) cache->sum.setZero(1, x.cols());
        cache->sum += x.row(row);
        if (!out.accumulate) result.row(row).setZero();
        result.row(row) += out.scale * cache->sum;
      }
    }
  }

 private:
  Index* rows_seen_;
};

Transformer<float> recurrent_model(Index& rows_seen) {
  Config config = tiny_model().config();
  config.blocks[0].branches[0] = {.name = "sum", .mixer = custom_mixer<RunningSum>(&rows_seen)};
  return {config, 1};
}

TEST_CASE("a session computes again what a recurrent state lost, alone or in a batch") {
  Index rows_seen = 0;
  Session session(recurrent_model(rows_seen));
  session.feed(some_tokens(12));
  session.rewind(9);
  SECTION("for its logits") {}
  SECTION("when it is fed") { session.feed({1, 2}); }
  SECTION("when a batch feeds it") { Batch<float>().feed({{&session, some_tokens(2)}}); }
  SECTION("after a wrong guess") {
    session.advance(1, Tokens{2, 3});
    std::array generations{session.generate({.sampling = {.edit_logits = count_up}})};
    for (int step = 0; step < 2; ++step) generations[0].next();
    CHECK(Batch<float>().next(generations)[0] == 4);
    session.advance(5, Tokens{2, 3});
    CHECK(Batch<float>().next(generations)[0] == 6);
  }
  CHECK(matches_its_tokens(session));
}

TEST_CASE("drafting ends once a miss has cost a recurrent state") {
  Index rows_seen = 0;
  Session session(recurrent_model(rows_seen));
  session.feed(Tokens(20, 1));
  rows_seen = 0;
  const auto mostly_ones = [](std::span<float> logits, std::span<const Token> history) {
    logits[history.size() % 10 == 1 ? history.size() / 10 : 1] = 1e6F;
  };
  auto generation = session.generate({.max_tokens = 100, .sampling = {.edit_logits = mostly_ones}});
  drain(generation);
  CHECK(generation.draft_counts().proposed == 5);
  CHECK(rows_seen == 100 + 5 + 21);
}

}  // namespace
}  // namespace gyre::test
