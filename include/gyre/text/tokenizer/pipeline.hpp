#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/text/tokenizer/added_tokens.hpp"
#include "gyre/text/tokenizer/detokenizer.hpp"
#include "gyre/text/tokenizer/frame.hpp"
#include "gyre/text/tokenizer/models/word_model.hpp"
#include "gyre/text/tokenizer/steps/steps.hpp"

namespace gyre::detail {

/// Everything that a tokenizer.json says, in the order in which text passes through it.
struct Pipeline {
  AddedTokenFinder raw_tokens;
  Steps normalizer;
  AddedTokenFinder normalized_tokens;
  Steps pre_tokenizer;
  WordModel model;
  Frames frames;
  TruncationSide truncation_side;
  std::optional<Index> max_length;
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
    return model.vocabulary().spelling(id);
  }
};

}  // namespace gyre::detail
