#pragma once

#include <span>
#include <utility>
#include <vector>

#include "gyre/generate/session.hpp"
#include "gyre/model/presets.hpp"

namespace gyre::test {

inline constexpr Token kScriptEnd = 511;

/// A session on fresh weights, with room for the ids of every tokenizer fixture.
inline Session<float> text_session(Index context_length = 1000) {
  Config config = make_config(
      {.vocab_size = 512, .d_model = 8, .layers = 1, .heads = 2, .hidden = 8, .ffn = FfnKind::dense});
  config.stop_tokens = {kScriptEnd};
  return Session(Transformer<float>(config, 1), {.context_length = context_length});
}

/// Options under which a model says `script`, and then its stop token.
inline GenerateOptions saying(std::vector<Token> script) {
  script.push_back(kScriptEnd);
  GenerateOptions options;
  options.sampling.edit_logits = [script = std::move(script), next = std::size_t{0}](
                                     std::span<float> logits, std::span<const Token>) mutable {
    logits[to_size(script.at(next++))] = 1e9F;
  };
  return options;
}

}  // namespace gyre::test
