#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "gyre/text/pipeline.hpp"
#include "gyre/text/step_reader.hpp"
#include "gyre/text/tokenizer_json.hpp"

namespace gyre::detail {

inline BpeOptions read_bpe_options(const FileNode& model) {
  model["type"].require_off("BPE");  // old files have none
  model["dropout"].require_off(0);
  model["continuing_subword_prefix"].require_off("");
  model["end_of_word_suffix"].require_off("");
  model["merges"].expect(model["merges"].items().empty(), "a list");
  BpeOptions options{.ignore_merges = model["ignore_merges"].flag(),
                     .byte_fallback = model["byte_fallback"].flag(),
                     .fuse_unknown = model["fuse_unk"].flag()};
  if (!model["unk_token"].is_null()) options.unknown = model["unk_token"].text();
  return options;
}

/// Numbers added tokens as `tokenizers` does, whatever ids the file gives: one that the model has keeps its
/// id, and the others count on from the model's size.
inline std::vector<AddedToken> read_added_tokens(const FileNode& list, const Vocabulary& vocabulary,
                                                 const Steps& normalizer) {
  if (list.is_null()) return {};
  std::map<std::string, AddedToken> by_content;
  Token next_id = vocabulary.count();
  StepRunner normalize(normalizer);
  for (const FileNode& item : list.items()) {
    const std::string& content = item["content"].text();
    if (content.empty()) continue;
    const auto [entry, is_new] = by_content.try_emplace(content);
    AddedToken& token = entry->second;
    if (is_new) token.id = vocabulary.find(content);
    if (token.id == kNoToken) token.id = next_id++;
    token.special |= item["special"].flag();
    token.normalized = item["normalized"].flag(!token.special);
    token.single_word = item["single_word"].flag();
    token.strip_left = item["lstrip"].flag();
    token.strip_right = item["rstrip"].flag();
    token.content = token.pattern = content;

    constexpr std::size_t kLimit = AddedTokenFinder::kMaxTokenBytes;
    if (token.normalized && content.size() <= kLimit) {
      token.pattern.clear();
      normalize.run({content, true}, [&](Piece piece) { token.pattern = piece.text; });
    }
    require(token.pattern.size() <= kLimit, item.path(), " is longer than ", kLimit, " bytes");
  }
  std::vector<AddedToken> tokens;
  tokens.reserve(by_content.size());
  for (auto& entry : by_content) tokens.push_back(std::move(entry.second));
  return tokens;
}

inline Frame read_template(const FileNode& step) {
  constexpr std::size_t kMaxTokens = 64;
  Frame frame;
  int texts = 0;
  for (const FileNode& item : step["single"].items()) {
    if (item["SpecialToken"].is_null()) {
      item["Sequence"]["id"].require_off("A");
      ++texts;
      continue;
    }
    std::vector<Token>& side = texts == 0 ? frame.before : frame.after;
    const std::string& name = item["SpecialToken"]["id"].text();
    for (const FileNode& id : step["special_tokens"][name]["ids"].items()) side.push_back(id.count());
    require(side.size() <= kMaxTokens, step.path(), " adds more than ", kMaxTokens, " tokens on a side");
  }
  require(texts == 1, step.path(), " must place the text once, not ", texts, " times");
  return frame;
}

inline Frame read_post_processor(const FileNode& stage) {
  Frame frame;
  bool has_template = false;
  for (const FileNode& step : steps_of(stage, "processors")) {
    const std::string& type = step["type"].text();
    if (type == "TemplateProcessing") {
      require(!std::exchange(has_template, true), step.path(),
              " is a second template, which is not supported");
      frame = read_template(step);
    } else if (type != "ByteLevel") {  // which changes no ids
      step["type"].refuse();
    }
  }
  return frame;
}

inline DecodeRules read_decoder(const FileNode& stage) {
  constexpr std::size_t kMaxReplacementBytes = 64;
  stage.expect(!stage.is_null(), "given");
  // Steps can be streamed in this order, each at most once.
  enum class Phase { start, replaced, bytes, fused, stripped } phase = Phase::start;
  DecodeRules rules;
  for (const FileNode& step : steps_of(stage, "decoders")) {
    const std::string& type = step["type"].text();
    const auto advance = [&](bool fits, Phase next) {
      require(fits, step.path(), " is ", type, ", which is not supported at that place in the decoder");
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
      step["stop"].require_off(0);
      rules.strip = one_character(step["content"]);
      rules.strip_count = step["start"].count();
    } else {
      step["type"].refuse();
    }
  }
  return rules;
}

/// Reads the text of a tokenizer.json. Its `truncation` and `padding` are for batches in training: ignored.
inline Pipeline read_pipeline(std::string_view text) {
  TokenizerJson json = TokenizerJsonParser::parse(text);
  const FileNode file(json.rest);
  BpeOptions options = read_bpe_options(file["model"]);
  require(!json.vocabulary.empty(), "model.vocab must be an object that holds tokens");
  Vocabulary vocabulary(std::move(json.vocabulary));

  StepReader reader;
  Steps normalizer = reader.normalizer(file["normalizer"]);
  const std::vector<AddedToken> added = read_added_tokens(file["added_tokens"], vocabulary, normalizer);
  std::vector<Token> special;
  std::unordered_map<Token, AddedToken> added_by_id;
  for (const AddedToken& token : added) {
    if (token.special) special.push_back(token.id);
    added_by_id.emplace(token.id, token);
  }
  return {.raw_tokens = AddedTokenFinder(added, false),
          .normalizer = std::move(normalizer),
          .normalized_tokens = AddedTokenFinder(added, true),
          .pre_tokenizer = reader.pre_tokenizer(file["pre_tokenizer"]),
          .model = Bpe(std::move(vocabulary), json.merges, std::move(special), std::move(options)),
          .frame = read_post_processor(file["post_processor"]),
          .added = std::move(added_by_id),
          .decoder = read_decoder(file["decoder"])};
}

}  // namespace gyre::detail
