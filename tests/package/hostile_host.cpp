// A host with -ffast-math, -fno-rtti, row-major Eigen, windows.h's macros and a German locale, all at once.
#include <bits/stdc++.h>  // libstdc++ itself does not survive the macros

#include "support/catch.hpp"

#define min(a, b) ((a) < (b) ? (a) : (b))  // NOLINT(readability-identifier-naming)
#define max(a, b) ((a) > (b) ? (a) : (b))  // NOLINT(readability-identifier-naming)
#define near                               // NOLINT(readability-identifier-naming)
#define far                                // NOLINT(readability-identifier-naming)

#include <gyre/gyre.hpp>
#ifdef GYRE_HAS_TEXT
#include <gyre/text.hpp>
#include <gyre/text/constraint/compiler.hpp>
#endif

#include "support/fixtures.hpp"
#include "support/instruction_sets.hpp"

namespace gyre::test {
namespace {

namespace fs = std::filesystem;

struct GermanLocale {
  std::locale previous = std::locale::global(std::locale("de_DE.UTF-8"));  // sets C's locale too
  ~GermanLocale() { std::locale::global(previous); }
};

/// Under -ffast-math a NaN may pass any comparison, so its bits are looked at first.
template <class Scalar>
void check_close(const Matrix<Scalar>& actual, const Matrix<Scalar>& expected, double tolerance) {
  REQUIRE(actual.size() == expected.size());
  REQUIRE(all_finite(kFormatOf<Scalar>, actual.data(), actual.size()));
  CHECK((actual - expected).cwiseAbs().maxCoeff() <= tolerance);
}

fs::path copy_to_non_ascii_folder(const fs::path& model) {
  fs::path folder = u8"modèle 模型";
  fs::remove_all(folder);
  fs::copy(model, folder);
  return folder;
}

float from_bits(std::uint32_t bits) {
  const volatile std::uint32_t opaque = bits;
  return std::bit_cast<float>(std::uint32_t{opaque});
}

TEMPLATE_TEST_CASE("SiLU is right at +-100 and beyond", "", float, double) {
  const Matrix<TestType> one = Matrix<TestType>::Ones(1, 1);
  const Matrix<TestType> x{{100}, {-100}, {1000}, {-1000}};
  const Matrix<TestType> silu_times_x{{1e4}, {0}, {1e6}, {0}};
  on_each_instruction_set([&] {
    const Matrix<TestType> y = swiglu(x, one, one, one);
    check_close<TestType>(y.array() / x.array().square(), silu_times_x.array() / x.array().square(), 1e-6);
  });
}

TEMPLATE_TEST_CASE("Softmax and RoPE keep the fractions that rounding takes off", "", float, double) {
  const Matrix<TestType> x{{0, 0.25}, {-1.5, 2}};
  on_each_instruction_set([&] {
    check_close<TestType>(softmax(x), reference::softmax(x), 1e-6);
    check_close<TestType>(rope(x, 2, 10), reference::rope(x, 2, 10), 1e-5);
  });
}

TEST_CASE("A checkpoint gives PyTorch's logits, with and without padding") {
  const nlohmann::json sample = fixture("files/native/sample");
  const TokenMatrix ids = matrix_from<Token>(sample["input_ids"]).topRows(1);
  const Matrix<float> expected = matrix_from<float>(sample["logits"][0]);
  const GermanLocale locale;
  const auto model = load(copy_to_non_ascii_folder(GYRE_FIXTURES "/files/native") / "model.safetensors");

  // The first row has three pads in front; the second is all padding.
  TokenMatrix padded = TokenMatrix::Zero(2, 3 + ids.cols());
  Mask mask = padded;
  padded.topRightCorner(1, ids.cols()) = ids;
  mask.topRightCorner(1, ids.cols()).setOnes();
  Matrix<float> expected_padded = Matrix<float>::Zero(padded.size(), expected.cols());
  expected_padded.middleRows(3, ids.cols()) = expected;

  on_each_instruction_set([&] {
    check_close(model.forward(ids).logits, expected, 1e-4);
    check_close(model.forward(padded, {.mask = mask}).logits, expected_padded, 1e-4);
  });
}

TEST_CASE("Minus infinity bans a token, and NaN is refused") {
  SamplingOptions options{.temperature = GENERATE(0.0, 1.0), .top_p = GENERATE(0.9, 1.0)};
  options.edit_logits = [](std::span<float> logits, std::span<const Token>) {
    std::fill(logits.begin(), logits.end() - 1, from_bits(0xFF80'0000));
  };
  Session session(load(GYRE_DEMO_MODEL));
  session.feed({'A'});
  for (const Token token : session.generate({.max_tokens = 4, .sampling = options})) CHECK(token == 255);
  CHECK(session.length() == 5);
  CHECK_ERROR(validate(SamplingOptions{.top_p = from_bits(0x7FC0'0000)}), "nan");
}

TEST_CASE("Messages and pictures have decimal points and no digit groups") {
  const ExpertLoad counts = expert_load(load(GYRE_DEMO_MODEL), std::vector<Token>(1001, 'a'));
  const std::string picture = heat_map_svg(counts);
  const GermanLocale locale;
  CHECK(heat_map_svg(counts) == picture);
  CHECK_ERROR(validate(SamplingOptions{.top_p = 1234.5}), "1234.5");
}

#ifdef GYRE_HAS_TEXT
TEST_CASE("The demo model writes English on two threads") {
  const GermanLocale locale;
  const fs::path folder = copy_to_non_ascii_folder(GYRE_DEMO_MODEL);
  const auto tokenizer = Tokenizer::load(folder);
  ThreadPool pool(2);
  for (const Weights weights : {Weights::stored, Weights::q8, Weights::q4}) {
    on_each_instruction_set([&] {
      Session session(load(folder, {.weights = weights}),
                      {.pool = &pool, .cache = {.format = CacheFormat::f16}});
      session.feed(tokenizer.encode("And Moses spake unto the children of Is"));
      CHECK(generate_text(session, tokenizer, {.max_tokens = 4}).finish() == "rael");
    });
  }
}
#endif

}  // namespace
}  // namespace gyre::test
