#pragma once

#include <filesystem>
#include <string_view>

#include "gyre/train/data/chats.hpp"

// Training data that needs a tokenizer, and so the target gyre::text.

namespace gyre {

/// A text file in examples of `context` tokens. Special tokens count in it, so that they can part documents.
inline Dataset read_tokenized(const std::filesystem::path& path, const Tokenizer& tokenizer, Index vocab_size,
                              Index context) {
  return detail::read_encoded(path, vocab_size, context, [&](std::string_view piece, bool first) {
    return tokenizer.encode(piece, {.special_tokens = true, .add_bos = first});
  });
}

}  // namespace gyre
