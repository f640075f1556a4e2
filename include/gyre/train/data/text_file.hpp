#pragma once

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <functional>
#include <memory>
#include <ranges>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "gyre/io/json/builder.hpp"
#include "gyre/kernels/embedding.hpp"
#include "gyre/text/tokenizer/byte_alphabet.hpp"
#include "gyre/train/data/spool.hpp"

namespace gyre {
namespace detail {

/// Where to cut a long text so that no token would have spanned the cut: at the start of a line, or else
/// before a space, or at least between characters.
inline std::size_t last_seam(std::string_view text) {
  const auto is_blank = [](char letter) { return byte_of(letter) <= ' '; };
  const auto last = [&](const auto& is_seam) {
    std::size_t at = text.size() - 1;
    while (at > text.size() / 2 && !is_seam(text[at - 1], text[at])) --at;
    return at > text.size() / 2 ? at : 0;
  };
  std::size_t seam = last([&](char before, char after) { return before == '\n' && !is_blank(after); });
  if (seam == 0) seam = last([&](char before, char after) { return !is_blank(before) && after == ' '; });
  if (seam == 0)
    seam = last([](char before, char after) { return before != '\r' && !is_continuation(after); });
  return seam > 0 ? seam : text.size();
}

/// Calls `visit` with consecutive pieces of a UTF-8 file, less a byte-order mark, and with LF for each CRLF.
inline void for_each_piece_of_text(const std::filesystem::path& path,
                                   const std::function<void(std::string_view)>& visit) {
  constexpr std::size_t kPiece = std::size_t{1} << 20;
  require(!std::filesystem::is_directory(path), "it is a folder, not a file");
  std::ifstream file(path, std::ios::binary);
  require(file.is_open(), "it cannot be opened: {}", std::generic_category().message(errno));
  std::string text;
  for (std::size_t done = 0; file.good();) {
    const std::size_t held = text.size();
    text.resize(kPiece);
    text.resize(held + to_size(file.read(text.data() + held, static_cast<Index>(kPiece - held)).gcount()));
    require(!file.bad(), "reading it failed");
    if (done == 0) require_not_utf16(text, "it");
    std::string_view piece = std::string_view(text).substr(0, file.good() ? last_seam(text) : text.size());
    const std::size_t size = piece.size();
    require(valid_length(piece) == size, "it is not valid UTF-8 at byte {}; save it as UTF-8",
            done + valid_length(piece));
    if (done == 0 && piece.starts_with("\xEF\xBB\xBF")) piece.remove_prefix(3);
    std::string lines;
    append_replacing(piece, "\r\n", "\n", lines);
    visit(lines);
    text.erase(0, size);
    done += size;
  }
}

/// A text file in examples. `encode` is given each piece, and told of the first.
inline Dataset read_encoded(
    const std::filesystem::path& path, Index vocab_size, Index context,
    const std::function<std::vector<Token>(std::string_view piece, bool first)>& encode) {
  const auto spool = std::make_shared<Spool>(vocab_size <= 1 << 8 ? 1 : vocab_size <= 1 << 16 ? 2 : 4);
  return within(path_text(path), [&] {
    for_each_piece_of_text(path, [&](std::string_view piece) {
      const std::vector<Token> tokens = encode(piece, spool->size() == 0);
      require_in_vocabulary(tokens, vocab_size);
      spool->add(tokens);
    });
    return windows_of(std::bind_front(&Spool::read, spool), 1, spool->size(), context, spool->checksum());
  });
}

/// The tokenizer.json in which a token's id is its byte.
inline std::string byte_tokenizer_json() {
  Json vocabulary = Json::object();
  for (int byte = 0; byte < 256; ++byte) {
    std::string spelling;
    ByteAlphabet().spell(std::string(1, static_cast<char>(byte)), spelling);
    vocabulary[spelling] = byte;
  }
  const Json level{
      {"type", "ByteLevel"}, {"add_prefix_space", false}, {"trim_offsets", true}, {"use_regex", false}};
  return Json{{"version", "1.0"},
              {"added_tokens", Json::array()},
              {"pre_tokenizer", level},
              {"decoder", level},
              {"model", {{"type", "BPE"}, {"vocab", vocabulary}, {"merges", Json::array()}}}}
      .dump();
}

}  // namespace detail

/// A text file for a model whose tokens are bytes, in examples of `context`.
inline Dataset read_bytes(const std::filesystem::path& path, Index context) {
  Dataset data = detail::read_encoded(path, 256, context, [](std::string_view piece, bool /*first*/) {
    return std::vector<Token>(std::from_range, piece | std::views::transform(detail::byte_of));
  });
  data.tokenizer = detail::byte_tokenizer_json();
  return data;
}

}  // namespace gyre
