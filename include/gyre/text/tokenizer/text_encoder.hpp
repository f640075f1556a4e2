#pragma once

#include <algorithm>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "gyre/text/tokenizer/pipeline.hpp"
#include "gyre/text/tokenizer/steps/conversions.hpp"

namespace gyre::detail {

/// For each byte of a text, whether it is plain: part of words that must stay text, and not of markup.
using PlainBytes = std::vector<bool>;

/// A text that keeps track of its plain bytes while a normalizer rewrites it.
struct TracedText {
  std::string text;
  PlainBytes plain;

  /// Unicode's normal forms are applied to markup and plain text apart, so that an accent at the start of a
  /// message cannot fuse with the marker before it.
  TracedText rewritten(const Rewrite& step, bool opens_input) const {
    TracedText out;
    Regex::Scratch scratch;
    if (const auto* prepend = std::get_if<Prepend>(&step.kind)) {
      prepend->append({text, opens_input}, out.text);
      out.plain.resize(out.text.size() - text.size(), false);
      out.plain.append_range(plain);
    } else if (const auto* replace = std::get_if<Replace>(&step.kind)) {
      std::size_t begin = 0;
      replace->pattern.for_each_span(text, scratch, [&](std::size_t end, bool is_match) {
        if (is_match) {
          out.plain.resize((out.text += replace->replacement).size(), any_plain(plain, begin, end));
        } else {
          out.append(*this, begin, end);
        }
        begin = end;
      });
    } else {
      for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end) {
        while (end < text.size() && plain[end] == plain[begin]) ++end;
        step.apply(Piece{text, opens_input}.slice(begin, end), scratch, out.text);
        out.plain.resize(out.text.size(), plain[begin]);
      }
    }
    return out;
  }

  static bool any_plain(const PlainBytes& plain, std::size_t begin, std::size_t end) {
    while (begin < end && !plain[begin]) ++begin;
    return begin < end;
  }

  void append(const TracedText& other, std::size_t begin, std::size_t end) {
    text.append(other.text, begin, end - begin);
    for (std::size_t i = begin; i < end; ++i) plain.push_back(other.plain[i]);
  }
};

/// Takes one text through a pipeline. No special token or marker overlaps a plain byte.
class TextEncoder {
 public:
  /// Appends to `out`. All three must outlive this.
  TextEncoder(const Pipeline& pipeline, const std::set<Token>& markers, std::vector<Token>& out)
      : pipeline_(pipeline), markers_(markers), out_(out) {}

  /// `text` must be valid.
  void encode_mixed(std::string_view text, const PlainBytes& plain) {
    split(pipeline_.raw_tokens, {text, true}, plain, [&](Piece raw) {
      normalize_.run(raw, [&](Piece normal) {
        if (pipeline_.normalized_tokens.empty()) return encode_words(normal);
        const auto first = plain.begin() + (raw.text.data() - text.data());
        encode_traced(raw, PlainBytes(first, first + std::ssize(raw.text)), normal);
      });
    });
  }

  /// The same for a text that is all plain, or all markup. `lowercase` puts that step before the
  /// normalizer's.
  void encode_uniform(std::string_view text, bool is_plain, bool lowercase) {
    std::string lowered;
    split(pipeline_.raw_tokens, {text, true}, is_plain, [&](Piece raw) {
      if (lowercase) {
        lowered.clear();
        append_lowercase(raw.text, lowered);
        raw.text = lowered;
      }
      normalize_.run(raw, [&](Piece normal) { encode_normalized(normal, is_plain); });
    });
  }

 private:
  bool counts_in_markup_only(const AddedToken& token) const {
    return token.special || markers_.contains(token.id);
  }

  void split(const AddedTokenFinder& finder, Piece piece, const PlainBytes& plain, const auto& on_text) {
    const auto allows = [&](const AddedToken& token, std::size_t begin, std::size_t end) {
      return !counts_in_markup_only(token) || !TracedText::any_plain(plain, begin, end);
    };
    finder.split(piece, allows, on_text, out_);
  }

  void split(const AddedTokenFinder& finder, Piece piece, bool is_plain, const auto& on_text) {
    const auto allows = [&](const AddedToken& token, std::size_t /*begin*/, std::size_t /*end*/) {
      return !counts_in_markup_only(token) || !is_plain;
    };
    finder.split(piece, allows, on_text, out_);
  }

  void encode_normalized(Piece normal, bool is_plain) {
    if (pipeline_.normalized_tokens.empty()) return encode_words(normal);
    split(pipeline_.normalized_tokens, normal, is_plain, [&](Piece piece) { encode_words(piece); });
  }

  /// `normal` is what the normalizer made of `raw`, and `plain` belongs to `raw`.
  void encode_traced(Piece raw, PlainBytes plain, Piece normal) {
    if (!std::ranges::contains(plain, !plain[0])) return encode_normalized(normal, plain[0]);
    TracedText traced{std::string(raw.text), std::move(plain)};
    const NormalForm* normal_form = nullptr;
    for (const auto& step : pipeline_.normalizer) {
      const auto& rewrite = std::get<Rewrite>(step);
      traced = traced.rewritten(rewrite, raw.opens_input);
      if (const auto* form = std::get_if<NormalForm>(&rewrite.kind)) normal_form = form;
    }
    const bool has_open_seams = normal_form != nullptr && traced.text != normal.text;
    split(pipeline_.normalized_tokens, {traced.text, raw.opens_input}, traced.plain, [&](Piece piece) {
      if (!has_open_seams) return encode_words(piece);
      std::string fused;  // now that the markers are out, accents may join the letters before them
      normal_form->append(piece.text, fused);
      encode_words({fused, piece.opens_input});
    });
  }

  void encode_words(Piece piece) {
    pre_tokenize_.run(piece, [&](Piece word) {
      const std::size_t count = out_.size();
      pipeline_.model.encode(word.text, scratch_, out_);
      if (has_marker_from(count)) encode_unmerged(word.text, count);
    });
  }

  bool has_marker_from(std::size_t first) const {
    return !markers_.empty() && std::ranges::any_of(std::span(out_).subspan(first), [&](Token token) {
      return markers_.contains(token) && !pipeline_.model.vocabulary().is_special(token);
    });
  }

  /// The model never makes a special token, but it may make another marker. Such a word is encoded
  /// again, a character at a time, in place of the tokens from `first` on.
  void encode_unmerged(std::string_view word, std::size_t first) {
    out_.resize(first);
    for (std::string_view rest = word; !rest.empty(); rest.remove_prefix(first_character(rest).size))
      pipeline_.model.encode(rest.substr(0, first_character(rest).size), scratch_, out_);
    require(!has_marker_from(first), "the tokenizer cannot write {} without a turn marker", in_quotes(word));
  }

  const Pipeline& pipeline_;
  const std::set<Token>& markers_;
  std::vector<Token>& out_;
  StepRunner normalize_{pipeline_.normalizer};
  StepRunner pre_tokenize_{pipeline_.pre_tokenizer};
  WordModel::Scratch scratch_;
};

}  // namespace gyre::detail
