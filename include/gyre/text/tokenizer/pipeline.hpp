#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/text/tokenizer/added_tokens.hpp"
#include "gyre/text/tokenizer/bpe.hpp"
#include "gyre/text/tokenizer/detokenizer.hpp"
#include "gyre/text/tokenizer/steps.hpp"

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
  std::vector<AddedToken> added;  // by rising id; the finders point into it, so a Pipeline is never copied
  DecodeRules decoder;

  /// Null for any other token.
  const AddedToken* added_token(Token id) const {
    const AddedToken* end = added.data() + added.size();
    const AddedToken* found =
        std::partition_point(added.data(), end, [=](const AddedToken& token) { return token.id < id; });
    return found != end && found->id == id ? found : nullptr;
  }

  /// What the decoder is given for a token; nothing if no token has this id.
  std::optional<std::string_view> spelling(Token id) const {
    require(id >= 0, "cannot decode the negative token id {}", id);
    if (const AddedToken* token = added_token(id)) return token->pattern;
    const std::string_view* found = model.vocabulary().spelling(id);
    return found == nullptr ? std::nullopt : std::optional(*found);
  }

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
    const auto on_normalized_text = [&](Piece piece) {
      pre_tokenize.run(piece, [&](Piece word) { model.encode(word.text, run, out); });
    };
    const auto on_raw_text = [&](Piece raw) {
      normalize.run(raw, [&](Piece normal) {
        // Where positions have shifted, the piece is judged as a whole.
        const bool same = normal.text == raw.text;
        const auto allows = [&](std::string_view part) { return is_markup(same ? part : raw.text); };
        normalized_tokens.split(same ? raw : normal, allows, on_normalized_text, out);
      });
    };
    raw_tokens.split({text, true}, is_markup, on_raw_text, out);
  }
};

}  // namespace gyre::detail
