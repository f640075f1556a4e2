#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/generate/constraint.hpp"
#include "gyre/text/constraint/matching/mask_builder.hpp"
#include "gyre/text/constraint/matching/vocabulary_index.hpp"

namespace gyre::detail {

/// One generation under a grammar. All that changes is in here, so threads share the rest without locks.
class GrammarState final : public ConstraintState {
 public:
  GrammarState(std::shared_ptr<const Grammar> grammar, std::shared_ptr<const VocabularyIndex> vocabulary,
               bool continues)
      : grammar_(std::move(grammar)),
        vocabulary_(std::move(vocabulary)),
        matcher_(*grammar_),
        masks_(vocabulary_->tokens, matcher_) {
    forced_text_.reserve(kMostForcedBytes);
    if (continues || !vocabulary_->opening_tokens) return;
    opening_mask_ = MaskBuilder(*vocabulary_->opening_tokens, matcher_).build();
    if (can_go_on(matcher_.current())) {
      for (const Token token : vocabulary_->silent_openers) opening_mask_->add(token);
    }
  }
  GrammarState(const GrammarState&) = delete;
  GrammarState& operator=(const GrammarState&) = delete;

  TokenMask allowed() override {
    if (opening_mask_) return opening_mask_->mask();
    if (allowed_ == nullptr) allowed_ = &masks_.build();
    return allowed_->mask();
  }

  std::span<const Token> forced() override {
    if (opening_mask_) return {};
    const Matcher::Trial trial(matcher_);
    const Frame end = read_forced_text();
    if (forced_text_.empty()) return {};
    forced_ = vocabulary_->encode(forced_text_);

    // A token that could reach past the forced text, as `":` can become `":"`, is for the model to choose.
    std::string_view rest = forced_text_;
    std::size_t count = 0;
    for (; count < forced_.size() && !may_be_extended(rest, end); ++count)
      rest.remove_prefix(vocabulary_->tokens.text(forced_[count]).size());
    return std::span(forced_).first(count);
  }

  void accept(Token token) override {
    const std::string_view text =
        (opening_mask_ ? *vocabulary_->opening_tokens : vocabulary_->tokens).text(token);
    std::optional at = matcher_.current();
    if (opening_mask_ ? !opening_mask_->mask().allows(token) : text.empty()) at.reset();
    for (std::size_t i = 0; at && i < text.size(); ++i) at = matcher_.step(*at, byte_of(text[i]));
    matcher_.commit(at.value_or(matcher_.current()));
    require(at.has_value(), "the constraint does not allow token {} here", token);
    allowed_ = nullptr;
    opening_mask_.reset();
  }

  [[nodiscard]] bool is_complete() const override { return matcher_.is_complete(matcher_.current()); }
  [[nodiscard]] bool is_finished() const override { return is_complete() && !can_go_on(matcher_.current()); }

 private:
  using Frame = Matcher::Frame;

  static constexpr std::size_t kMostForcedBytes = 1024;  // in one call

  /// The least range that holds every next byte that is a token; nothing if there is none.
  std::optional<CodeRange> next_bytes(Frame at) const {
    std::optional<CodeRange> all;
    matcher_.for_each_next(at, [&](CodeRange bytes) {
      const ByteSet& known = vocabulary_->tokens.single_bytes();
      while (bytes.first <= bytes.last && !known[bytes.first]) ++bytes.first;
      if (bytes.first > bytes.last) return;
      all = all ? CodeRange{(std::min)(all->first, bytes.first), (std::max)(all->last, bytes.last)} : bytes;
    });
    return all;
  }

  bool can_go_on(Frame at) const { return next_bytes(at).has_value(); }

  /// Fills `forced_text_` with whole characters, as long as there is no choice. Returns the point after them.
  Frame read_forced_text() {
    forced_text_.clear();
    Frame at = matcher_.current();
    Frame after_character = at;
    std::size_t whole = 0;
    while (forced_text_.size() < kMostForcedBytes && !matcher_.is_complete(at)) {
      const std::optional<CodeRange> bytes = next_bytes(at);
      if (!bytes || bytes->first != bytes->last) break;
      at = matcher_.step(at, bytes->first).value();
      forced_text_ += static_cast<char>(bytes->first);
      if (first_character(std::string_view(forced_text_).substr(whole)).state != Character::State::whole)
        continue;
      whole = forced_text_.size();
      after_character = at;
    }
    forced_text_.resize(whole);
    return after_character;
  }

  /// Whether a token starts with `text` and has a further byte that can be read from `after`.
  bool may_be_extended(std::string_view text, Frame after) {
    const TokenTrie::Node* node = vocabulary_->tokens.find(text);
    return node != nullptr &&
           std::ranges::any_of(vocabulary_->tokens.children(*node), [&](const auto& child) {
             return matcher_.step(after, child.byte).has_value();
           });
  }

  std::shared_ptr<const Grammar> grammar_;
  std::shared_ptr<const VocabularyIndex> vocabulary_;
  mutable Matcher matcher_;  // a question tries bytes, and takes them back
  MaskBuilder masks_;
  const TokenSet* allowed_ = nullptr;     // once it has been asked for
  std::optional<TokenSet> opening_mask_;  // before the first token, if the decoder will strip that
  std::string forced_text_;
  std::vector<Token> forced_;
};

}  // namespace gyre::detail
