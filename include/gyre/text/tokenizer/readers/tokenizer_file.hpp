#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/io/json/parse.hpp"
#include "gyre/text/tokenizer/models/text_list.hpp"

// Parses a tokenizer.json. Its vocabulary and merges go straight into flat lists: as a tree of JSON they
// would take longer to build than a small model takes to load.

namespace gyre::detail {

inline constexpr Index kMaxModelEntries = 2'000'000;  // tokens, and also merges

/// The "vocab" and "merges" of a model, in written order.
struct ModelEntries {
  TextList tokens;
  std::vector<Token> ids;                 // if "vocab" maps spellings to ids
  std::vector<double> scores;             // if it lists [spelling, score] by id, as a Unigram's does
  TextList merged;                        // what each merge spells
  std::vector<std::uint32_t> left_sizes;  // how many of those bytes are its left token

  void add_token(const std::optional<std::string>& key, const Json& value) {
    if (key) {
      tokens.add(*key);
      const bool is_plain = value.is_number_unsigned() && value.get<std::uint64_t>() <= INT32_MAX;
      ids.push_back(static_cast<Token>(  // a node's path is too costly to spell for every token
          is_plain ? value.get<Index>()
                   : JsonNode(value, "model.vocab." + printable(*key)).integer(0, INT32_MAX)));
      return;
    }
    require(value.is_array() && value.size() == 2 && value[0].is_string() && value[1].is_number(),
            "model.vocab[{}] is not a token and its score", tokens.size());
    tokens.add(text_of(value[0]));
    scores.push_back(value[1].get<double>());
  }

  /// A merge is "left right" or ["left", "right"].
  void add_merge(const std::optional<std::string>& /*key*/, const Json& merge) {
    std::string_view left;
    std::string_view right;
    bool is_pair = false;
    if (merge.is_string()) {
      const std::string_view text = text_of(merge);
      if (text.starts_with("#version")) return;
      const std::size_t space = text.find(' ');
      is_pair = space != std::string_view::npos && space == text.rfind(' ');
      left = text.substr(0, space);
      right = text.substr(space + 1);
    } else if (merge.is_array() && merge.size() == 2 && merge[0].is_string() && merge[1].is_string()) {
      is_pair = true;
      left = text_of(merge[0]);
      right = text_of(merge[1]);
    }
    require(is_pair, "merge {}{}", merged.size(), R"( is neither "a b" nor ["a", "b"])");
    merged.add(left, right);
    left_sizes.push_back(static_cast<std::uint32_t>(left.size()));
  }

 private:
  static std::string_view text_of(const Json& json) { return json.get_ref<const std::string&>(); }
};

struct TokenizerFile {
  Json json;  // in which the model's "vocab" and "merges" are empty
  ModelEntries entries;
};

inline TokenizerFile parse_tokenizer_json(std::string_view text) {
  TokenizerFile file;
  file.json = parse_json_object(
      text,
      {.bytes = std::ssize(text), .values = 4 * kMaxModelEntries + kMaxJsonValues, .items = kMaxModelEntries},
      {{{"model", "vocab"}, std::bind_front(&ModelEntries::add_token, &file.entries)},
       {{"model", "merges"}, std::bind_front(&ModelEntries::add_merge, &file.entries)}});
  return file;
}

}  // namespace gyre::detail
