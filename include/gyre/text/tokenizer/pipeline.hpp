#pragma once

#include <algorithm>
#include <optional>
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
};

}  // namespace gyre::detail
