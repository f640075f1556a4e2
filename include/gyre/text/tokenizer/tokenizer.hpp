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
#include "gyre/text/tokenizer/readers/pipeline_reader.hpp"
#include "gyre/text/tokenizer/readers/vocab_txt.hpp"
#include "gyre/text/tokenizer/text_encoder.hpp"

namespace gyre {

/// How text becomes tokens.
struct EncodeOptions {
  /// Whether "<|im_end|>" and its like become their special tokens. Leave this off for an end user's words.
  bool special_tokens = false;
  /// Whether the file's post-processor runs, which in Llama's files puts the beginning-of-text token first.
  bool add_bos = true;
};

/// How a text, or a pair, becomes the input of an encoder.
struct FrameOptions {
  /// The most tokens in the result, those of the frame included. The text loses the rest.
  std::optional<Index> max_tokens = {};
  /// Whether "[SEP]" and its like become their special tokens. Leave this off for an end user's words.
  bool special_tokens = false;
  /// Whether the text is put in lower case before the normalizer: sentence-transformers' `do_lower_case`.
  bool lowercase = false;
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

/// Text to tokens and back, as a tokenizer.json describes. Immutable, cheap to copy, shared between threads.
class Tokenizer {
 public:
  static constexpr Index kMaxFileBytes = Index{64} << 20;

  // With these declared a move copies, so a tokenizer that was moved from keeps working.
  Tokenizer(const Tokenizer&) = default;
  Tokenizer& operator=(const Tokenizer&) = default;

  /// `path`: a tokenizer's JSON file, or a model as `gyre::load` takes it, with tokenizer.json or else BERT's
  /// vocab.txt in its folder. The tokenizer_config.json beside those two counts too.
  static Tokenizer load(const std::filesystem::path& path) {
    const std::filesystem::path file = file_for(path);
    const bool is_vocab_txt = file.filename() == "vocab.txt";
    const bool is_of_model = is_vocab_txt || file.filename() == "tokenizer.json";
    const auto config = is_of_model ? detail::TokenizerConfig(file.parent_path()) : detail::TokenizerConfig();
    return detail::within(detail::path_text(file), [&] {
      const std::string text = detail::read_whole_file(file, kMaxFileBytes);
      return Tokenizer(detail::read_pipeline(
          is_vocab_txt ? detail::bert_tokenizer_json(text, config) : detail::parse_tokenizer_json(text),
          config));
    });
  }

  /// From the text of a tokenizer.json.
  static Tokenizer from_json(std::string_view json) {
    require_size(std::ssize(json));
    return Tokenizer(detail::read_pipeline(detail::parse_tokenizer_json(json)));
  }

  /// `text` must be UTF-8.
  [[nodiscard]] std::vector<Token> encode(std::string_view text, const EncodeOptions& options = {}) const {
    const FrameOptions whole{.special_tokens = options.special_tokens};
    return options.add_bos ? encode_framed(text, whole).ids : encode_unframed(text, whole);
  }

  /// The text within the post-processor's tokens, as in "[CLS] text [SEP]", with its type ids.
  [[nodiscard]] Encoding encode_framed(std::string_view text, const FrameOptions& options = {}) const {
    const std::vector<Token> tokens = encode_unframed(text, options);
    return pipeline_->frames.single.around({tokens, {}}, options.max_tokens, pipeline_->truncation_side);
  }

  /// The same for two texts: "[CLS] first [SEP] second [SEP]". The longer is cut first.
  [[nodiscard]] Encoding encode_pair(std::string_view first, std::string_view second,
                                     const FrameOptions& options = {}) const {
    const std::optional<detail::Frame>& frame = pipeline_->frames.pair;
    require(frame.has_value(), "the tokenizer's post_processor has no template for a pair");
    const std::vector<Token> first_tokens = encode_unframed(first, options);
    const std::vector<Token> second_tokens = encode_unframed(second, options);
    return frame->around({first_tokens, second_tokens}, options.max_tokens, pipeline_->truncation_side);
  }

  /// The `model_max_length` of tokenizer_config.json, if that is a real limit.
  [[nodiscard]] std::optional<Index> max_length() const { return pipeline_->max_length; }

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
    detail::TextEncoder(*pipeline_, markers, tokens).encode_mixed(text, plain);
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
  [[nodiscard]] bool is_special(Token token) const { return pipeline_->model.vocabulary().is_special(token); }

  /// One past the largest id.
  [[nodiscard]] Index size() const {
    const Token added_end = pipeline_->added.empty() ? 0 : pipeline_->added.back().id + 1;
    return (std::max)(pipeline_->model.vocabulary().end(), added_end);
  }

 private:
  friend class StreamDecoder;
  explicit Tokenizer(std::shared_ptr<const detail::Pipeline> pipeline) : pipeline_(std::move(pipeline)) {}

  static std::filesystem::path file_for(const std::filesystem::path& path) {
    const std::string name = detail::path_text(path.filename());
    const bool describes_model = name == "config.json" || name.ends_with(".index.json");
    const bool is_tokenizer = (name.ends_with(".json") && !describes_model) || name == "vocab.txt";
    if (is_tokenizer && !detail::is_folder(path)) return path;
    const std::filesystem::path folder = model_folder(path);
    const bool has_only_vocab =
        !detail::folder_lists(folder, "tokenizer.json") && detail::folder_lists(folder, "vocab.txt");
    return detail::path_in(folder, has_only_vocab ? "vocab.txt" : "tokenizer.json");
  }

  /// Nothing is cut yet.
  std::vector<Token> encode_unframed(std::string_view text, const FrameOptions& options) const {
    constexpr std::size_t kTokensOfLine = 64;  // so that a short text allocates once
    detail::require_utf8(text, "the text");
    std::vector<Token> tokens;
    tokens.reserve(kTokensOfLine);
    detail::TextEncoder(*pipeline_, {}, tokens)
        .encode_uniform(text, /*is_plain=*/!options.special_tokens, options.lowercase);
    return tokens;
  }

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
