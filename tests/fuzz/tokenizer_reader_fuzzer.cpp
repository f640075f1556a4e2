// Any bytes either are refused as a tokenizer.json, or give a tokenizer that works.
// Seed it with the tokenizers in tests/fixtures/tokenizers.
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "gyre/text/tokenizer/tokenizer.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    const auto tokenizer = gyre::Tokenizer::from_json({reinterpret_cast<const char*>(data), size});
    for (const bool special : {false, true}) {
      auto tokens =
          tokenizer.encode("<s> a ab  I'M 123\r\ne\u0301\u4e16</s>\u2581b", {.special_tokens = special});
      for (gyre::Token token = 0; token < 16; ++token) tokens.push_back(token);
      const std::string text = tokenizer.decode(tokens, {.special_tokens = special});
      if (gyre::detail::valid_length(text) != text.size()) std::abort();
    }
  } catch (const gyre::Error&) {
  }
  try {  // and the same bytes as a tokenizer_config.json
    const auto config = gyre::detail::parse_settings({reinterpret_cast<const char*>(data), size});
    listed_token_entries(gyre::detail::JsonNode(config));
    special_token_entries(gyre::detail::JsonNode(config));
  } catch (const gyre::Error&) {
  }
  return 0;
}
