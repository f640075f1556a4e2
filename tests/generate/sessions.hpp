#pragma once

#include <span>
#include <vector>

#include "gyre/generate/session.hpp"
#include "gyre/model/presets.hpp"

namespace gyre::test {

using Tokens = std::vector<Token>;

inline constexpr Index kTinyVocabulary = 37;

/// Fresh weights, with logits made sharp enough that what is sampled depends on the context.
template <class Scalar = float>
Transformer<Scalar> tiny_model(FfnKind ffn = FfnKind::top2, std::uint64_t seed = 1) {
  Config config = make_config(
      {.vocab_size = kTinyVocabulary, .d_model = 20, .layers = 2, .heads = 2, .hidden = 30, .ffn = ffn});
  config.embedding_scale = 0.1;
  config.logit_scale = 20;
  return {config, seed};
}

/// A model whose activations overflow at `token`, and only there.
inline Transformer<float> model_that_overflows_at(Token token) {
  Config config = tiny_model().config();
  config.tied_head = false;
  config.embedding_scale = 1e10;
  NamedMatrices<float> matrices;
  for (const Parameter& each : parameters(config)) {
    Matrix<float>& matrix = matrices[each.name] = Matrix<float>::Constant(each.rows(), each.cols(), 0.1F);
    if (each.part == Part::embedding) matrix.row(token).setConstant(1e30F);
  }
  return {config, matrices};
}

inline Tokens some_tokens(Index count, Index first = 0) {
  Tokens tokens;
  for (Index i = first; i < first + count; ++i)
    tokens.push_back(static_cast<Token>((i * i + i / 3) % kTinyVocabulary));
  return tokens;
}

/// For `edit_logits`: each token is one more than the last.
inline void count_up(std::span<float> logits, std::span<const Token> history) {
  logits[to_size(history.back() + 1)] = 1e6F;
}

template <class T>
std::vector<T> copy_of(std::span<const T> values) {
  return {values.begin(), values.end()};
}

template <class Scalar>
Tokens drain(Generation<Scalar>& generation) {
  Tokens tokens;
  for (const Token token : generation) tokens.push_back(token);
  return tokens;
}

template <class Scalar>
Tokens continuation(const Transformer<Scalar>& model, const Tokens& prompt, const GenerateOptions& options,
                    const SessionOptions& session_options = {}) {
  Session session(model, session_options);
  session.feed(prompt);
  auto generation = session.generate(options);
  return drain(generation);
}

/// Whether a session predicts, bit for bit, what one forward pass over its tokens does.
template <class Scalar>
bool matches_its_tokens(Session<Scalar>& session) {
  const auto tokens = session.tokens();
  const TokenMatrix ids = view_of(tokens.data(), 1, std::ssize(tokens));
  const Matrix<Scalar> expected = session.model().forward(ids, {.last_only = true}).logits;
  return copy_of(session.logits()) == std::vector(expected.data(), expected.data() + expected.size());
}

}  // namespace gyre::test
