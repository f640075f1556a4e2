#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "gyre/text/added_tokens.hpp"
#include "gyre/text/bpe.hpp"
#include "gyre/text/detokenizer.hpp"
#include "gyre/text/steps.hpp"

namespace gyre::detail {

/// The tokens that a post-processor puts around a text.
struct Frame {
  std::vector<Token> before;
  std::vector<Token> after;
};

/// Bytes [begin, end) of a text.
struct TextRange {
  std::size_t begin;
  std::size_t end;
};

/// Everything that a tokenizer.json says, in the order in which text passes through it.
struct Pipeline {
  AddedTokenFinder raw_tokens;
  Steps normalizer;
  AddedTokenFinder normalized_tokens;
  Steps pre_tokenizer;
  Bpe model;
  Frame frame;
  std::unordered_map<Token, AddedToken> added;  // by id
  DecodeRules decoder;

  /// Appends the tokens of the valid `text` to `out`. No special token overlaps a range of `plain`, which
  /// are in order and not empty.
  void encode(std::string_view text, std::span<const TextRange> plain, std::vector<Token>& out) const {
    StepRunner normalize(normalizer);
    StepRunner pre_tokenize(pre_tokenizer);
    MergeRun run;

    const auto is_markup = [&](std::string_view part) {
      const auto begin = static_cast<std::size_t>(part.data() - text.data());
      const auto next =
          std::partition_point(plain.begin(), plain.end(), [&](auto r) { return r.end <= begin; });
      return next == plain.end() || next->begin >= begin + part.size();
    };
    const auto on_token = [&](Token token) { out.push_back(token); };
    const auto on_normalized_text = [&](Piece piece) {
      pre_tokenize.run(piece, [&](Piece word) { model.encode(word.text, run, out); });
    };
    raw_tokens.split({text, true}, is_markup, on_token, [&](Piece raw) {
      normalize.run(raw, [&](Piece normal) {
        if (normal.text == raw.text)
          return normalized_tokens.split(raw, is_markup, on_token, on_normalized_text);
        // Positions have shifted, so the piece is judged as a whole.
        const bool markup = is_markup(raw.text);
        normalized_tokens.split(
            normal, [=](std::string_view) { return markup; }, on_token, on_normalized_text);
      });
    });
  }
};

}  // namespace gyre::detail
