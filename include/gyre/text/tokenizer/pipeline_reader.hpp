#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "gyre/io/json/parse.hpp"
#include "gyre/text/tokenizer/config_reader.hpp"
#include "gyre/text/tokenizer/model_reader.hpp"
#include "gyre/text/tokenizer/pipeline.hpp"
#include "gyre/text/tokenizer/step_reader.hpp"

namespace gyre::detail {

/// Numbers added tokens as `tokenizers` does, whatever ids the file gives: one that the model has keeps its
/// id, and the others count on from the model's size. Returns them by rising id.
inline std::vector<AddedToken> read_added_tokens(const JsonNode& list, const Vocabulary& vocabulary,
                                                 const Steps& normalizer) {
  constexpr Index kMostTokens = 400'000;
  constexpr std::size_t kLimit = AddedTokenFinder::kMaxTokenBytes;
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

inline void read_template(const JsonNode& step, Frame& frame) {
  constexpr Index kMaxTokens = 64;
  int texts = 0;
  require(step["single"].size() <= 2 * kMaxTokens + 1, "{} has more than {} parts", step.path(),
          2 * kMaxTokens + 1);
  for (const JsonNode& item : step["single"].items()) {
    if (item["SpecialToken"].is_null()) {
      if (item["Sequence"]["id"].text() != "A") item["Sequence"]["id"].refuse();
      ++texts;
      continue;
    }
    std::vector<Token>& side = texts == 0 ? frame.before : frame.after;
    for (const JsonNode& id : step["special_tokens"][item["SpecialToken"]["id"].text()]["ids"].items())
      side.push_back(read_count(id));
    require(std::ssize(side) <= kMaxTokens, "{} adds more than {} tokens on a side", step.path(), kMaxTokens);
  }
  require(texts == 1, "{} must place the text once, not {} times", step.path(), texts);
}

inline Frame read_post_processor(const JsonNode& stage) {
  Frame frame;
  bool has_template = false;
  for_each_step(stage, "processors", [&](const JsonNode& step) {
    const std::string_view type = step["type"].text();
    if (type == "TemplateProcessing") {
      require(!std::exchange(has_template, true), "{} is a second template, which is not supported",
              step.path());
      read_template(step, frame);
    } else if (type != "ByteLevel") {  // which changes no ids
      step["type"].refuse();
    }
  });
  return frame;
}

inline DecodeRules read_decoder(const JsonNode& stage) {
  constexpr std::size_t kMaxReplacementBytes = 64;
  stage.expect(!stage.is_null(), "given");
  // Steps can be streamed in this order, each at most once.
  enum class Phase { start, replaced, bytes, fused, stripped } phase = Phase::start;
  DecodeRules rules;
  for_each_step(stage, "decoders", [&](const JsonNode& step) {
    const std::string_view type = step["type"].text();
    const auto advance = [&](bool fits, Phase next) {
      require(fits, "{} is {}, which is not supported at that place in the decoder", step.path(), type);
      phase = next;
    };
    if (type == "Replace") {
      advance(phase == Phase::start, Phase::replaced);
      rules.replace = replaced_text(step);
      rules.replacement = step["content"].text();
      if (rules.replacement.size() > kMaxReplacementBytes) step["content"].refuse();
    } else if (type == "Metaspace") {
      advance(phase == Phase::start, Phase::replaced);
      rules.replace = one_character(step["replacement"]);
      rules.replacement = " ";
      rules.drop_in_first_token = metaspace_prefix(step) != Prefix::never;
    } else if (type == "ByteFallback") {
      advance(phase < Phase::bytes, Phase::bytes);
      rules.bytes = DecodeRules::Bytes::fallback;
    } else if (type == "ByteLevel") {
      advance(phase < Phase::bytes, Phase::fused);
      rules.bytes = DecodeRules::Bytes::alphabet;
    } else if (type == "Fuse") {
      advance(phase <= Phase::fused, Phase::fused);
    } else if (type == "Strip") {
      advance(phase == Phase::fused, Phase::stripped);
      require_null_or_zero(step["stop"]);
      rules.strip = one_character(step["content"]);
      rules.strip_count = read_count(step["start"]);
    } else {
      step["type"].refuse();
    }
  });
  return rules;
}

/// Reads the text of a tokenizer.json. Its `truncation` and `padding` are for batches in training: ignored.
inline std::shared_ptr<const Pipeline> read_pipeline(std::string_view text,
                                                     const TokenizerConfig& config = {}) {
  Json json = parse_json_object(text, {.bytes = std::ssize(text),
                                       .values = 4 * kMaxModelEntries + kMaxJsonValues,
                                       .items = kMaxModelEntries});
  config.apply(json);
  const JsonNode file(json);
  const JsonNode model = file["model"];
  BpeOptions options = read_bpe_options(model);
  Vocabulary vocabulary = read_vocabulary(model["vocab"]);

  StepReader reader;
  const Steps normalizer = reader.normalizer(file["normalizer"]);
  std::vector<AddedToken> added = read_added_tokens(file["added_tokens"], vocabulary, normalizer);
  AddedTokenFinder raw_tokens(added, /*normalized=*/false);
  AddedTokenFinder normalized_tokens(added, /*normalized=*/true);
  std::vector<Token> special;
  for (const AddedToken& token : added) {
    if (token.special) special.push_back(token.id);
  }
  return std::make_shared<const Pipeline>(Pipeline{
      .raw_tokens = std::move(raw_tokens),
      .normalizer = normalizer,
      .normalized_tokens = std::move(normalized_tokens),
      .pre_tokenizer = reader.pre_tokenizer(file["pre_tokenizer"]),
      .model = read_model(model["merges"], std::move(vocabulary), std::move(special), std::move(options)),
      .frame = read_post_processor(file["post_processor"]),
      .added = std::move(added),
      .decoder = read_decoder(file["decoder"])});
}

}  // namespace gyre::detail
