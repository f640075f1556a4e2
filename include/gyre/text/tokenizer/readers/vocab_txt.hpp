#pragma once

#include <algorithm>
#include <string_view>
#include <utility>

#include "gyre/text/tokenizer/readers/config_reader.hpp"
#include "gyre/text/tokenizer/readers/tokenizer_file.hpp"
#include "gyre/text/tokenizer/unicode.hpp"

namespace gyre::detail {

/// A vocab.txt has a token on each line, whose number from 0 is its id. White space at the end of a line is
/// no part of its token.
inline ModelEntries read_vocab_txt(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  require_not_utf16(text, "it");
  require_utf8(text, "it");
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  require(!text.empty(), "it is empty");

  ModelEntries entries;
  for (Token id = 0; !text.empty(); ++id) {
    require(id < kMaxModelEntries, "it is over the limit of {} tokens", kMaxModelEntries);
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix((std::min)(line.size() + 1, text.size()));
    while (!line.empty() && is_white_space(last_character(line).code))
      line.remove_suffix(last_character(line).size);
    entries.tokens.add(line);
    entries.ids.push_back(id);
  }
  return entries;
}

/// The tokenizer.json that transformers' BertTokenizer builds around the text of a vocab.txt.
inline TokenizerFile bert_tokenizer_json(std::string_view vocab_txt, const TokenizerConfig& config) {
  require(config.tokenizer_class().may_be_bert(),
          "without a tokenizer.json, the tokenizer_class {} is not supported",
          in_quotes(config.tokenizer_class().name()));
  ModelEntries entries = read_vocab_txt(vocab_txt);
  const std::string_view unknown = config.token_for("unk_token", "[UNK]");
  const std::string_view sep = config.token_for("sep_token", "[SEP]");
  const std::string_view pad = config.token_for("pad_token", "[PAD]");
  const std::string_view cls = config.token_for("cls_token", "[CLS]");
  const std::string_view mask = config.token_for("mask_token", "[MASK]");
  const auto with_id = [&](std::string_view token) {
    Index id = entries.tokens.size() - 1;
    while (id >= 0 && entries.tokens[id] != token) --id;
    require(id >= 0, "it lacks the token {}", in_quotes(token));
    return Json::array({token, id});
  };
  Json file = {{"normalizer", {{"type", "BertNormalizer"}}},
               {"pre_tokenizer", {{"type", "BertPreTokenizer"}}},
               {"model", {{"type", "WordPiece"}, {"unk_token", unknown}, {"vocab", Json::object()}}},
               {"post_processor", {{"type", "BertProcessing"}, {"cls", with_id(cls)}, {"sep", with_id(sep)}}},
               {"decoder", {{"type", "WordPiece"}}}};
  for (const std::string_view token : {unknown, sep, pad, cls, mask})
    file["added_tokens"].push_back({{"content", token}, {"special", true}});
  return {std::move(file), std::move(entries)};
}

}  // namespace gyre::detail
