#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/core/sort.hpp"
#include "gyre/io/json.hpp"
#include "gyre/text/tokenizer/model_reader.hpp"
#include "gyre/text/tokenizer/pipeline.hpp"
#include "gyre/text/tokenizer/step_reader.hpp"

namespace gyre::detail {

/// Numbers added tokens as `tokenizers` does, whatever ids the file gives: one that the model has keeps its
/// id, and the others count on from the model's size. Returns them by rising id.
inline std::vector<AddedToken> read_added_tokens(const FileNode& list, const Vocabulary& vocabulary,
                                                 const Steps& normalizer) {
  constexpr Index kMostTokens = 400'000;
  constexpr std::size_t kLimit = AddedTokenFinder::kMaxTokenBytes;
  if (list.is_null()) return {};
  require(list.value().size() <= kMostTokens, "it has more than {} added tokens", kMostTokens);
  std::vector<AddedToken> tokens(to_size(list.value().size()));
  std::vector<std::int64_t> order;  // an id in the high 32 bits, and its place in `tokens`
  NameIndex by_content;
  Token next_id = vocabulary.count();
  StepRunner normalize(normalizer);
  for (const FileNode item : list) {
    const std::string_view content = item["content"].text();
    if (content.empty()) continue;
    const Index unused = std::ssize(order);
    const Index place = number_of(by_content, content, unused);
    AddedToken& token = tokens[to_size(place)];
    if (place == unused) {
      token.id = vocabulary.find(content);
      if (token.id == kNoToken) token.id = next_id++;
      order.push_back(std::int64_t{token.id} << 32 | place);
    }
    token.special |= item["special"].flag();
    token.normalized = item["normalized"].flag(!token.special);
    token.single_word = item["single_word"].flag();
    token.strip_left = item["lstrip"].flag();
    token.strip_right = item["rstrip"].flag();
    token.content = token.pattern = content;
    if (token.normalized && content.size() <= kLimit) {
      token.pattern.clear();
      normalize.run({content, true}, [&](Piece piece) { token.pattern = piece.text; });
    }
    require(token.pattern.size() <= kLimit, "{} is longer than {} bytes", item, kLimit);
  }
  sort_keys(order);
  std::vector<AddedToken> by_id(order.size());
  for (std::size_t i = 0; i < order.size(); ++i)
    by_id[i] = std::move(tokens[static_cast<std::uint32_t>(order[i])]);
  return by_id;
}

inline void read_template(const FileNode& step, Frame& frame) {
  constexpr Index kMaxTokens = 64;
  int texts = 0;
  require(step["single"].value().size() <= 2 * kMaxTokens + 1, "{} has more than {} parts", step,
          2 * kMaxTokens + 1);
  for (const FileNode item : step["single"]) {
    if (item["SpecialToken"].is_null()) {
      item["Sequence"]["id"].require_null_or("A");
      ++texts;
      continue;
    }
    std::vector<Token>& side = texts == 0 ? frame.before : frame.after;
    for (const FileNode id : step["special_tokens"][item["SpecialToken"]["id"].text()]["ids"])
      side.push_back(id.count());
    require(std::ssize(side) <= kMaxTokens, "{} adds more than {} tokens on a side", step, kMaxTokens);
  }
  require(texts == 1, "{} must place the text once, not {} times", step, texts);
}

inline Frame read_post_processor(const FileNode& stage) {
  Frame frame;
  bool has_template = false;
  for_each_step(stage, "processors", [&](const FileNode& step) {
    const FileNode type = step["type"];
    if (type.says("TemplateProcessing")) {
      require(!std::exchange(has_template, true), "{} is a second template, which is not supported", step);
      read_template(step, frame);
    } else if (!type.says("ByteLevel")) {  // which changes no ids
      type.refuse();
    }
  });
  return frame;
}

inline DecodeRules read_decoder(const FileNode& stage) {
  constexpr std::size_t kMaxReplacementBytes = 64;
  stage.expect(!stage.is_null(), "given");
  // Steps can be streamed in this order, each at most once.
  enum class Phase { start, replaced, bytes, fused, stripped } phase = Phase::start;
  DecodeRules rules;
  for_each_step(stage, "decoders", [&](const FileNode& step) {
    const FileNode type = step["type"];
    const auto advance = [&](bool fits, Phase next) {
      require(fits, "{} is {}, which is not supported at that place in the decoder", step, type.text());
      phase = next;
    };
    if (type.says("Replace")) {
      advance(phase == Phase::start, Phase::replaced);
      rules.replace = replaced_text(step);
      rules.replacement = step["content"].text();
      if (rules.replacement.size() > kMaxReplacementBytes) step["content"].refuse();
    } else if (type.says("Metaspace")) {
      advance(phase == Phase::start, Phase::replaced);
      rules.replace = one_character(step["replacement"]);
      rules.replacement = " ";
      rules.drop_in_first_token = metaspace_prefix(step) != Prefix::never;
    } else if (type.says("ByteFallback")) {
      advance(phase < Phase::bytes, Phase::bytes);
      rules.bytes = DecodeRules::Bytes::fallback;
    } else if (type.says("ByteLevel")) {
      advance(phase < Phase::bytes, Phase::fused);
      rules.bytes = DecodeRules::Bytes::alphabet;
    } else if (type.says("Fuse")) {
      advance(phase <= Phase::fused, Phase::fused);
    } else if (type.says("Strip")) {
      advance(phase == Phase::fused, Phase::stripped);
      step["stop"].require_null_or_zero();
      rules.strip = one_character(step["content"]);
      rules.strip_count = step["start"].count();
    } else {
      type.refuse();
    }
  });
  return rules;
}

/// Reads the text of a tokenizer.json. Its `truncation` and `padding` are for batches in training: ignored.
inline std::shared_ptr<const Pipeline> read_pipeline(std::string_view text) {
  const JsonDocument json = parse_json_object(text, 4 * kMaxModelEntries + kMaxJsonValues);
  const FileNode file(json.root());
  const FileNode model = file["model"];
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
  // NOLINTNEXTLINE(modernize-make-shared): built in place, where make_shared would move its 20 KB
  return std::shared_ptr<const Pipeline>(new const Pipeline{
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
