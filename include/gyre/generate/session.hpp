#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <initializer_list>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "gyre/generate/generation.hpp"
#include "gyre/model/transformer.hpp"

namespace gyre {

/// Hears how many of a job's tokens are done. Returning false cancels the rest.
using TokenProgress = std::function<bool(Index done, Index total)>;

struct SessionOptions {
  ThreadPool* pool = nullptr;  // must outlive the session; none: the caller's thread alone
  CacheOptions cache = {};
  std::optional<Index> context_length = {};  // the most tokens held; if not given, the model's own limit
};

inline void require_in_vocabulary(std::span<const Token> tokens, Index vocab_size) {
  for (const Token token : tokens) require_in_range(token, 0, vocab_size - 1, "a token id");
}

/// One sequence on a model: its tokens, their cache, and the logits for what comes next.
/// Sessions on different threads may share a model; one session is for one thread at a time.
/// Whatever is cancelled or throws, a session goes on exactly as if it had been fed just its `tokens()`.
template <class Scalar>
class Session {
 public:
  explicit Session(Transformer<Scalar> model, const SessionOptions& options = {})
      : model_(std::move(model)),
        pool_(options.pool),
        context_length_(options.context_length.value_or(
            model_.config().context_length.value_or((std::numeric_limits<Index>::max)()))),
        cache_(model_.make_sequence_cache(options.cache)),
        workspace_(pool_) {
    require(context_length_ > 0, "the context length must be positive, not {}", context_length_);
  }
  Session(Session&&) noexcept = default;  // `fork` is the way to copy one
  Session& operator=(Session&&) noexcept = default;

  [[nodiscard]] const Transformer<Scalar>& model() const { return model_; }
  [[nodiscard]] Index length() const { return length_; }
  [[nodiscard]] Index context_length() const { return context_length_; }
  /// Valid until the session is next fed.
  [[nodiscard]] std::span<const Token> tokens() const { return std::span(tokens_).first(to_size(length_)); }

  /// Appends tokens; bad ids, or more than the context has room for, are refused before any is fed.
  /// `progress` is called after each chunk. Returns false if it cancelled; the chunks done stay.
  bool feed(std::span<const Token> tokens, const TokenProgress& progress = {}) {
    const Index total = std::ssize(tokens);
    if (total > 0) stage(tokens);
    for (Index done = 0; done < total;) {
      const Index count = progress ? (std::min)(kProgressChunk, total - done) : total;
      done += count;
      if (done < total) {
        compute(length_ + count, 0);
      } else {
        compute_ahead(count, filler_for(count));
      }
      length_ += count;
      if (progress && !progress(done, total)) return done == total;
    }
    return true;
  }
  void feed(std::initializer_list<Token> tokens) { feed(std::span(tokens.begin(), tokens.size())); }

  /// Appends one token, and in the same pass works ahead through `guesses` at what follows it.
  /// Advancing by a token that was guessed rightly then costs nothing. Wrong guesses leave no trace.
  void advance(Token token, std::span<const Token> guesses = {}) {
    if (has_guessed(token)) {
      ++row_;
    } else {
      const auto fitting = guesses.first((std::min)(guesses.size(), room_for_guesses(1)));
      stage({&token, 1});
      compute_ahead(1, fitting);
    }
    ++length_;
  }

  /// Whether the logits that follow `token` are already computed.
  [[nodiscard]] bool has_guessed(Token token) const {
    return row_ + 1 < rows_ && tokens_[to_size(length_)] == token;
  }

  /// [vocab] scores for the next token, valid until the session changes. Costs a step after a rewind.
  std::span<const Scalar> logits() {
    require(length_ > 0, "an empty session has no logits: feed it at least one token");
    if (rows_ == 0) {
      cache_.truncate(length_ - 1);
      compute(length_, 1);
    }
    return std::span(logits_).subspan(to_size(row_ * vocab_size()), to_size(vocab_size()));
  }

  [[nodiscard]] Generation<Scalar> generate(GenerateOptions options = {}) & {
    if (options.drafting) reserve_logits(kDraftRows);
    return {*this, std::move(options)};
  }

  /// Keeps the first `length` tokens.
  void rewind(Index length) {
    require_in_range(length, 0, length_, "the length to rewind to");
    if (length == length_) return;
    length_ = length;
    forget_logits();
  }

  /// An independent session with the same tokens. Copies the cache and computes nothing.
  [[nodiscard]] Session fork() const { return Session(*this, Fork{}); }

 private:
  friend class Batch<Scalar>;
  static constexpr Index kProgressChunk = 240;  // tokens between two reports; whole tiles of rows
  static constexpr Index kDraftRows = 1 + detail::Drafter::kMaxDraft;

  struct Fork {};
  Session(const Session& parent, Fork /*tag*/)
      : model_(parent.model_),
        pool_(parent.pool_),
        context_length_(parent.context_length_),
        cache_(parent.cache_),
        workspace_(pool_),
        tokens_(parent.tokens_),
        length_(parent.length_),
        logits_(parent.logits_),
        rows_(parent.rows_),
        row_(parent.row_) {
    tokens_.reserve(parent.tokens_.capacity());
  }

  [[nodiscard]] Index vocab_size() const { return model_.config().vocab_size; }

  /// Drops the logits, and whatever the cache holds past the session's own tokens.
  void forget_logits() {
    rows_ = row_ = 0;
    cache_.truncate((std::min)(cache_.length(), length_));
  }

  void reserve_logits(Index rows) {
    logits_.resize((std::max)(logits_.size(), to_size(rows * vocab_size())));
  }

  /// Checks `tokens` and puts them after the session's own, to be computed. They may be part of its own.
  void stage(std::span<const Token> tokens) {
    const Index count = std::ssize(tokens);
    require(count <= context_length_ - length_,
            "cannot feed {} tokens to a session that holds {}: its context length is {}", count, length_,
            context_length_);
    require_in_vocabulary(tokens, vocab_size());
    forget_logits();
    std::vector<Token> outgrown;  // keeps `tokens` alive
    if (to_size(length_ + count) > tokens_.capacity()) {
      cache_.reserve(length_ + count);
      // The list grows only when the cache does. A model of no layers has a cache that never fills.
      outgrown.reserve(to_size(cache_.layers().empty() ? 2 * (length_ + count) : cache_.capacity()));
      outgrown.swap(tokens_);
      if (!outgrown.empty()) put(outgrown, 0);
    }
    put(tokens, length_);
  }

  void put(std::span<const Token> tokens, Index position) {
    tokens_.resize((std::max)(tokens_.size(), to_size(position) + tokens.size()));
    std::memmove(&tokens_[to_size(position)], tokens.data(), tokens.size_bytes());
  }

  /// After `count` more tokens, without growing the cache or passing the context's end.
  [[nodiscard]] std::size_t room_for_guesses(Index count) const {
    const Index end = (std::min)(context_length_, static_cast<Index>(tokens_.capacity()));
    return to_size((std::max)(end - length_ - count, Index{0}));
  }

  /// Guesses that make a short first prompt as wide as a draft, so that no later step has to grow the
  /// scratch.
  [[nodiscard]] std::span<const Token> filler_for(Index count) const {
    static constexpr std::array<Token, kDraftRows> kZeros{};
    if (length_ > 0 || count >= kDraftRows) return {};
    return std::span(kZeros).first((std::min)(to_size(kDraftRows - count), room_for_guesses(count)));
  }

  /// What the cache lacks of the tokens before `end`.
  Segment<Scalar> segment(Index end, Index outputs) {
    return {&cache_, std::span(tokens_).first(to_size(end)).subspan(to_size(cache_.length())), outputs};
  }

  /// Brings the cache up to `end`, and keeps the logits of the last `rows` tokens.
  void compute(Index end, Index rows) {
    reserve_logits(rows);
    const Segment<Scalar> work = segment(end, rows);
    model_.step({&work, 1}, view_of(logits_.data(), rows, vocab_size()), workspace_);
    rows_ = rows;
  }

  /// Computes `count` staged tokens and then `guesses`, with logits from the last staged token on.
  void compute_ahead(Index count, std::span<const Token> guesses) {
    const Index end = length_ + count;
    if (!guesses.empty()) {
      put(guesses, end);
      try {
        return compute(end + std::ssize(guesses), 1 + std::ssize(guesses));
      } catch (const Error&) {
        forget_logits();  // a mere guess, say one outside the vocabulary, must not fail the step
      }
    }
    compute(end, 1);
  }

  Transformer<Scalar> model_;
  ThreadPool* pool_;
  Index context_length_;
  SequenceCache<Scalar> cache_;
  Workspace workspace_;
  std::vector<Token> tokens_;  // the session's own `length_`, then any that are staged or guessed
  Index length_ = 0;
  std::vector<Scalar> logits_;  // [rows_, vocab]: row `row_` follows the last token, later rows each guess
  Index rows_ = 0;
  Index row_ = 0;
};

}  // namespace gyre
