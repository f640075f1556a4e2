#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "gyre/io/json/parse.hpp"
#include "gyre/text/tokenizer/pipeline.hpp"
#include "gyre/text/tokenizer/readers/config_reader.hpp"
#include "gyre/text/tokenizer/readers/decoder_reader.hpp"
#include "gyre/text/tokenizer/readers/frame_reader.hpp"
#include "gyre/text/tokenizer/readers/model_reader.hpp"
#include "gyre/text/tokenizer/readers/step_reader.hpp"

namespace gyre::detail {

/// Numbers added tokens as `tokenizers` does, whatever ids the file gives: one that the model has keeps its
/// id, and the others count on from the model's size. Returns them by rising id.
inline std::vector<AddedToken> read_added_tokens(const JsonNode& list, const Vocabulary& vocabulary,
                                                 const Steps& normalizer) {
  constexpr Index kMostTokens = 400'000;
  constexpr std::size_t kLimit = PrefixTrie::kMaxKeyBytes;
  if (list.is_null()) return {};
  std::vector<AddedToken> tokens;
  std::unordered_map<std::string_view, std::size_t> by_content;
  Token next_id = vocabulary.count();
  StepRunner normalize(normalizer);
  for (const JsonNode& item : list.items()) {
    const std::string_view content = item["content"].text();
    if (content.empty()) continue;
    const auto [place, is_new] = by_content.try_emplace(content, tokens.size());
    if (is_new) {
      require(std::ssize(tokens) < kMostTokens, "it has more than {} added tokens", kMostTokens);
      const Token id = vocabulary.find(content);
      tokens.emplace_back().id = id != kNoToken ? id : next_id++;
    }
    AddedToken& token = tokens[place->second];
    token.special |= item["special"].flag_or(false);
    token.normalized = item["normalized"].flag_or(!token.special);
    token.single_word = item["single_word"].flag_or(false);
    token.strip_left = item["lstrip"].flag_or(false);
    token.strip_right = item["rstrip"].flag_or(false);
    token.content = token.pattern = content;
    if (token.normalized && content.size() <= kLimit) {
      token.pattern.clear();
      normalize.run({content, true}, [&](Piece piece) { token.pattern = piece.text; });
    }
    require(token.pattern.size() <= kLimit, "{} is longer than {} bytes", item.path(), kLimit);
  }
  std::ranges::stable_sort(tokens, {}, &AddedToken::id);
  return tokens;
}

/// The lengths in the file's `truncation` and `padding` are left over from the last batch that was encoded
/// before it was saved, and so are ignored.
inline std::shared_ptr<const Pipeline> read_pipeline(TokenizerFile parsed,
                                                     const TokenizerConfig& config = {}) {
  config.apply(parsed.json);
  const JsonNode file(parsed.json);
  Vocabulary vocabulary = read_vocabulary(file["model"], parsed.entries);

  StepReader reader;
  Steps normalizer = reader.normalizer(file["normalizer"]);
  std::vector<AddedToken> added = read_added_tokens(file["added_tokens"], vocabulary, normalizer);
  AddedTokenFinder raw_tokens(added, /*normalized=*/false);
  AddedTokenFinder normalized_tokens(added, /*normalized=*/true);
  std::vector<Token> special;
  for (const AddedToken& token : added) {
    if (token.special) special.push_back(token.id);
  }
  vocabulary.set_special(std::move(special));

  const bool cuts_left = file["truncation"]["direction"].text_or("Right") == "Left";
  return std::make_shared<const Pipeline>(
      Pipeline{.raw_tokens = std::move(raw_tokens),
               .normalizer = std::move(normalizer),
               .normalized_tokens = std::move(normalized_tokens),
               .pre_tokenizer = reader.pre_tokenizer(file["pre_tokenizer"]),
               .model = read_word_model(file["model"], parsed.entries, std::move(vocabulary)),
               .frames = read_post_processor(file["post_processor"]),
               .truncation_side = cuts_left ? TruncationSide::left : TruncationSide::right,
               .max_length = config.max_length(),
               .added = std::move(added),
               .decoder = read_decoder(file["decoder"])});
}

}  // namespace gyre::detail
