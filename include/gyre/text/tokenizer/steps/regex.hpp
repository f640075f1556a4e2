#pragma once

// The names below carry their width, so any width that the host has chosen will do.
#ifndef PCRE2_CODE_UNIT_WIDTH
#define PCRE2_CODE_UNIT_WIDTH 8
#endif
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <string_view>

#include "gyre/io/messages.hpp"
#include "gyre/text/tokenizer/steps/regex_dialect.hpp"
#include "gyre/text/utf8.hpp"

namespace gyre::detail {

/// A compiled pattern over UTF-8. Immutable, so threads share it; each brings its own Scratch.
class Regex {
 public:
  static constexpr std::size_t kMaxPatternBytes = 1 << 14;

  class Scratch {
   public:
    Scratch() = default;
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() {
      pcre2_match_data_free_8(match_);
      pcre2_match_context_free_8(limits_);
    }

   private:
    friend Regex;
    // Made by the first search, so that a short text that needs none does not pay for them.
    pcre2_match_data_8* match_ = nullptr;
    pcre2_match_context_8* limits_ = nullptr;
  };

  static Regex literal(std::string_view text) { return Regex(text); }

  /// In the syntax of a tokenizer.json.
  static Regex pattern(std::string_view pattern) { return pcre2(RegexDialect::to_pcre2(pattern)); }

  /// In PCRE2's own syntax.
  static Regex pcre2(std::string_view pattern) {
    Regex regex(pattern);
    regex.compile();
    return regex;
  }

  /// Calls `visit(end, is_match)` for the matches and the gaps between them, which tile the valid `text`.
  /// A match may be empty. `visit` may use the scratch itself.
  template <class Visit>
  void for_each_span(std::string_view text, Scratch& scratch, const Visit& visit) const {
    std::size_t done = 0;
    for (std::size_t from = 0; from < text.size();) {
      const std::optional<Match> match = code_ ? search(text, from, scratch) : find_literal(text, from);
      if (!match) break;
      const auto [begin, end] = *match;
      if (begin > done) visit(begin, false);
      if (end > done || end == 0) visit(end, true);  // an empty match right after another does not count
      from = end > begin || end == text.size() ? end : end + first_character(text.substr(end)).size;
      done = end;
    }
    if (done < text.size()) visit(text.size(), false);
  }

 private:
  struct Match {
    std::size_t begin;
    std::size_t end;
  };

  explicit Regex(std::string_view pattern) : source_(pattern) {
    require(!pattern.empty(), "a pattern is empty");
    require(pattern.size() <= kMaxPatternBytes, "a pattern is longer than {} bytes", kMaxPatternBytes);
  }

  void compile() {
    constexpr std::uint32_t kOptions = PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE;
    int error = 0;
    PCRE2_SIZE offset = 0;
    code_.reset(pcre2_compile_8(units_of(source_), source_.size(), kOptions, &error, &offset, nullptr),
                pcre2_code_free_8);
    if (!code_) fail("the pattern {} is malformed: {}", in_quotes(source_), describe(error));
    pcre2_jit_compile_8(code_.get(), PCRE2_JIT_COMPLETE);  // where this fails, PCRE2 interprets
  }

  std::optional<Match> find_literal(std::string_view text, std::size_t from) const {
    const std::size_t begin = text.find(source_, from);
    return begin == std::string_view::npos ? std::nullopt
                                           : std::optional(Match{begin, begin + source_.size()});
  }

  std::optional<Match> search(std::string_view text, std::size_t from, Scratch& scratch) const {
    if (scratch.match_ == nullptr) scratch.match_ = pcre2_match_data_create_8(1, nullptr);
    if (scratch.limits_ == nullptr) scratch.limits_ = pcre2_match_context_create_8(nullptr);
    if (scratch.match_ == nullptr || scratch.limits_ == nullptr) throw std::bad_alloc();
    // A sound pattern goes over the text a few times; one that backtracks without end must stop.
    const std::uint64_t steps = 100'000 + 16 * std::uint64_t{text.size() - from};
    pcre2_set_match_limit_8(scratch.limits_,
                            static_cast<std::uint32_t>(std::min<std::uint64_t>(steps, UINT32_MAX)));
    const int result = pcre2_match_8(code_.get(), units_of(text), text.size(), from, PCRE2_NO_UTF_CHECK,
                                     scratch.match_, scratch.limits_);
    if (result < PCRE2_ERROR_NOMATCH)
      fail("the tokenizer's pattern gave up on this text: {}", describe(result));
    if (result < 0) return std::nullopt;
    const PCRE2_SIZE* offsets = pcre2_get_ovector_pointer_8(scratch.match_);
    return Match{offsets[0], offsets[1]};
  }

  static PCRE2_SPTR8 units_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR8>(text.data()); }

  static std::string describe(int error) {
    std::array<PCRE2_UCHAR8, 256> message{};
    pcre2_get_error_message_8(error, message.data(), message.size());
    return reinterpret_cast<const char*>(message.data());
  }

  std::string source_;
  std::shared_ptr<pcre2_code_8> code_;  // null for a literal
};

}  // namespace gyre::detail
