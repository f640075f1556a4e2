// Any bytes either are refused, or give something that works: as a tokenizer.json, as its settings, as a
// vocab.txt and as a charsmap. Seed it with the tokenizers in tests/fixtures/tokenizers, and with the
// vocab.txt and the decoded precompiled_charsmap that they hold.
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/text/tokenizer/tokenizer.hpp"

namespace {

constexpr std::string_view kSample = "<s> a ab  I'M 123\r\ne\u0301\u4e16</s>\u2581b W\ufb01 [SEP]";

void require_valid(std::string_view text) {
  if (gyre::detail::valid_length(text) != text.size()) std::abort();
}

void as_tokenizer_json(std::string_view bytes) {
  const auto tokenizer = gyre::Tokenizer::from_json(bytes);
  for (const bool special : {false, true}) {
    auto tokens = tokenizer.encode(kSample, {.special_tokens = special});
    for (gyre::Token token = 0; token < 16; ++token) tokens.push_back(token);
    require_valid(tokenizer.decode(tokens, {.special_tokens = special}));
  }
  if (tokenizer.encode_pair(kSample, "a", {.max_tokens = 9}).ids.size() > 9) std::abort();
}

/// The settings then change the same bytes, taken as a tokenizer.json.
void as_settings(std::string_view bytes) {
  auto json = gyre::detail::parse_settings(bytes);
  const gyre::detail::JsonNode config(json);
  listed_token_entries(config);
  special_token_entries(config);
  gyre::detail::ClassSettings(config).apply(json);
}

void as_vocab_txt(std::string_view bytes) {
  const auto pipeline = gyre::detail::read_pipeline(gyre::detail::bert_tokenizer_json(bytes, {}));
  std::vector<gyre::Token> tokens;
  gyre::detail::TextEncoder(*pipeline, {}, tokens)
      .encode_uniform(kSample, /*is_plain=*/true, /*lowercase=*/false);
  for (const gyre::Token token : tokens) {
    if (!pipeline->spelling(token)) std::abort();
  }
}

void as_charsmap(std::string_view bytes) {
  std::string text;
  gyre::detail::CharsMap(bytes).append(kSample, text);
  require_valid(text);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  for (const auto read : {as_tokenizer_json, as_settings, as_vocab_txt, as_charsmap}) {
    try {
      read({reinterpret_cast<const char*>(data), size});
    } catch (const gyre::Error&) {
    }
  }
  return 0;
}
