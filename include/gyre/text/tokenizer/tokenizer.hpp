#pragma once

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/io/folder.hpp"
#include "gyre/text/tokenizer/encoder.hpp"
#include "gyre/text/tokenizer/pipeline_reader.hpp"

namespace gyre {

/// How text becomes tokens.
struct EncodeOptions {
  /// Whether "<|im_end|>" and its like become their special tokens. Leave this off for an end user's words.
  bool special_tokens = false;
  /// Whether the file's post-processor runs, which in Llama's files puts the beginning-of-text token first.
  bool add_bos = true;
};

/// How tokens become text.
struct DecodeOptions {
  /// Whether special tokens are spelled out, or left out.
  bool special_tokens = true;
  /// The tokens follow earlier text, so a leading space is real and not the one that encoding put there.
  bool continues = false;
};

/// A part of a prompt: the program's own markup, where special tokens count, or words that stay text.
struct TextPart {
  std::string text;
  bool special_tokens = false;
};

/// Text to tokens and back, as a BPE tokenizer.json describes. Immutable, cheap to copy, shared between
/// threads.
class Tokenizer {
 public:
  static constexpr Index kMaxFileBytes = Index{64} << 20;

  // With these declared a move copies, so a tokenizer that was moved from keeps working.
  Tokenizer(const Tokenizer&) = default;
  Tokenizer& operator=(const Tokenizer&) = default;

  /// `path`: a tokenizer's JSON file, or a model as `gyre::load` takes it, with tokenizer.json in its folder.
  /// The tokenizer_config.json beside a tokenizer.json counts too.
  static Tokenizer load(const std::filesystem::path& path) {
    const std::string name = detail::path_text(path.filename());
    const bool describes_model = name == "config.json" || name.ends_with(".index.json");
    const bool is_file = name.ends_with(".json") && !describes_model && !detail::is_folder(path);
    const std::filesystem::path file = is_file ? path : detail::path_in(model_folder(path), "tokenizer.json");
    const bool is_of_model = file.filename() == "tokenizer.json";
    const auto config = is_of_model ? detail::TokenizerConfig(file.parent_path()) : detail::TokenizerConfig();
    return detail::within(detail::path_text(file), [&] {
      return Tokenizer(detail::read_pipeline(detail::read_whole_file(file, kMaxFileBytes), config));
    });
  }

  /// From the text of a tokenizer.json.
  static Tokenizer from_json(std::string_view json) {
    require_size(std::ssize(json));
    return Tokenizer(detail::read_pipeline(json));
  }

  /// `text` must be UTF-8.
  [[nodiscard]] std::vector<Token> encode(std::string_view text, const EncodeOptions& options = {}) const {
    detail::require_utf8(text, "the text");
    std::vector<Token> tokens = options.add_bos ? pipeline_->frame.before : std::vector<Token>();
    const detail::PlainBytes plain(text.size(), !options.special_tokens);
    detail::Encoder(*pipeline_, {}, tokens).encode(text, plain);
    if (options.add_bos) tokens.append_range(pipeline_->frame.after);
    return tokens;
  }

  /// Encodes the parts as one text, so that words merge across them as they did in training. Adds no BOS.
  /// `markers` are added tokens that, like the special ones, count in markup only.
  [[nodiscard]] std::vector<Token> encode_parts(std::span<const TextPart> parts,
                                                const std::set<Token>& markers = {}) const {
    std::string text;
    detail::PlainBytes plain;
    for (const TextPart& part : parts) {
      detail::require_utf8(part.text, "the text");
      text += part.text;
      plain.resize(text.size(), !part.special_tokens);
    }
    std::vector<Token> tokens;
    detail::Encoder(*pipeline_, markers, tokens).encode(text, plain);
    return tokens;
  }
  [[nodiscard]] std::vector<Token> encode_parts(std::initializer_list<TextPart> parts,
                                                const std::set<Token>& markers = {}) const {
    return encode_parts(std::span(parts), markers);
  }

  /// Always valid UTF-8: stray bytes become U+FFFD. An id that the tokenizer lacks, as in a model's padded
  /// vocabulary, gives nothing.
  [[nodiscard]] std::string decode(std::span<const Token> tokens, const DecodeOptions& options = {}) const;
  [[nodiscard]] std::string decode(std::initializer_list<Token> tokens,
                                   const DecodeOptions& options = {}) const {
    return decode(std::span(tokens), options);
  }

  /// The bytes that a token adds in the middle of a text, which may be part of a character. A special token
  /// gives its spelling, and an id that the tokenizer lacks gives nothing.
  [[nodiscard]] std::string token_bytes(Token token) const {
    return pipeline_->decoder.bytes_of(pipeline_->spelling(token).value_or(""));
  }

  /// The token that the file spells so: "<|im_end|>", or "Ġthe" in a byte-level vocabulary.
  [[nodiscard]] std::optional<Token> find(std::string_view spelling) const {
    for (const detail::AddedToken& token : pipeline_->added) {
      if (token.content == spelling) return token.id;
    }
    const Token id = pipeline_->model.vocabulary().find(spelling);
    return id == detail::kNoToken ? std::nullopt : std::optional(id);
  }

  /// Whether it is one of the file's added tokens, which are found whole before a text is cut into words.
  [[nodiscard]] bool is_added(Token token) const { return pipeline_->added_token(token) != nullptr; }

  /// Whether the file flags the token as special.
  [[nodiscard]] bool is_special(Token token) const { return pipeline_->model.is_special(token); }

  /// One past the largest id.
  [[nodiscard]] Index size() const {
    const Token added_end = pipeline_->added.empty() ? 0 : pipeline_->added.back().id + 1;
    return (std::max)(pipeline_->model.vocabulary().end(), added_end);
  }

 private:
  friend class StreamDecoder;
  explicit Tokenizer(std::shared_ptr<const detail::Pipeline> pipeline) : pipeline_(std::move(pipeline)) {}

  static void require_size(Index bytes) {
    require(bytes <= kMaxFileBytes, "its JSON has {} bytes; the limit is {}", bytes, kMaxFileBytes);
  }

  std::shared_ptr<const detail::Pipeline> pipeline_;
};

/// Decodes a token at a time. Each piece is valid UTF-8, and together they equal `Tokenizer::decode`. A call
/// that throws has changed nothing, and may be repeated.
class StreamDecoder {
 public:
  explicit StreamDecoder(const Tokenizer& tokenizer, const DecodeOptions& options = {})
      : tokenizer_(tokenizer),
        detokenizer_(tokenizer.pipeline_->decoder, options.continues),
        special_tokens_(options.special_tokens) {}

  /// The text that `token` completes; empty while a character is unfinished.
  [[nodiscard]] std::string push(Token token) {
    const std::optional<std::string_view> spelling = tokenizer_.pipeline_->spelling(token);
    if (!spelling || (!special_tokens_ && tokenizer_.is_special(token))) return {};
    return detokenizer_.push(*spelling);
  }

  /// What is still held back. Call it after the last token.
  [[nodiscard]] std::string finish() { return detokenizer_.finish(); }

 private:
  Tokenizer tokenizer_;  // owns the rules that `detokenizer_` points to
  detail::Detokenizer detokenizer_;
  bool special_tokens_;
};

inline std::string Tokenizer::decode(std::span<const Token> tokens, const DecodeOptions& options) const {
  StreamDecoder decoder(*this, options);
  std::string text;
  for (const Token token : tokens) text += decoder.push(token);
  return text += decoder.finish();
}

}  // namespace gyre
