#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "gyre/generate/drafter.hpp"
#include "gyre/model/transformer.hpp"

namespace gyre {

/// Hears how many of a job's tokens are done. Returning false cancels the rest.
using TokenProgress = std::function<bool(Index done, Index total)>;

/// Where a session computes, and how much it holds.
struct SessionOptions {
  ThreadPool* pool = nullptr;  // must outlive the session; none: the caller's thread alone
  CacheOptions cache = {};
  std::optional<Index> context_length = {};  // the most tokens held; if not given, the model's own limit
};

namespace detail {

/// The state behind a Session, which documents the calls that it passes on. Tokens join in two moves: they
/// are computed ahead, which may throw and which no user sees, and then accepted, which cannot fail.
template <class Scalar>
class Sequence {
 public:
  static constexpr Index kDraftRows = 1 + Drafter::kMaxDraft;
  static_assert(kDraftRows <= RecurrentCache<Scalar>::kRevocableRows);

  Sequence(Transformer<Scalar> model, const SessionOptions& options)
      : model_(std::move(model)),
        options_(options),
        context_length_(context_length_of(model_.config(), options)),
        reserved_(options.cache.capacity),
        cache_(model_.make_sequence_cache(options.cache)),
        workspace_(options.pool) {
    require(context_length_ > 0, "the context length must be positive, not {}", context_length_);
  }

  /// A fork, with no room to spare and no scratch.
  Sequence(const Sequence& parent)
      : model_(parent.model_),
        options_(parent.options_),
        context_length_(parent.context_length_),
        cache_(parent.cache_),
        rewinds_exactly_(parent.rewinds_exactly_),
        workspace_(options_.pool),
        tokens_(parent.tokens_.begin(), parent.tokens_.begin() + parent.computed_),
        length_(parent.length_),
        computed_(parent.computed_),
        rows_((std::min)(parent.rows_, computed_ - length_ + 1)) {
    const auto end = parent.logits_.begin() + parent.rows_ * vocab_size();
    logits_.assign(end - rows_ * vocab_size(), end);
  }
  Sequence& operator=(const Sequence&) = delete;

  [[nodiscard]] const Transformer<Scalar>& model() const { return model_; }
  [[nodiscard]] Index vocab_size() const { return model_.config().vocab_size; }
  [[nodiscard]] Index length() const { return length_; }
  [[nodiscard]] Index context_length() const { return context_length_; }
  [[nodiscard]] Index reserved() const { return reserved_; }
  [[nodiscard]] std::span<const Token> tokens() const { return std::span(tokens_).first(to_size(length_)); }
  /// Changes whenever the tokens do.
  [[nodiscard]] std::uint64_t revision() const { return revision_; }

  bool feed(std::span<const Token> tokens, const TokenProgress& progress) {
    constexpr Index kProgressChunk = 240;  // tokens between two reports; whole tiles of rows
    const Index total = std::ssize(tokens);
    if (total == 0) return true;
    stage(tokens);
    if (reserved_ > 0) reserve_logits(kDraftRows);
    if (length_ == 0 && (total < kDraftRows || reserved_ > 0)) warm_up(tokens_.front());
    for (Index done = 0; done < total;) {
      const Index count = progress ? (std::min)(kProgressChunk, total - done) : total;
      done += count;
      compute(length_ + count, done == total ? 1 : 0);
      accept(count);
      if (progress && !progress(done, total)) return false;
    }
    return true;
  }

  /// Computes `tokens` and as many `guesses` as there is room for, with logits from the last of `tokens` on.
  void compute_ahead(std::span<const Token> tokens, std::span<const Token> guesses = {}) {
    const Index end = length_ + std::ssize(tokens);
    const Index fitting = (std::min)(std::ssize(guesses), room_after(std::ssize(tokens)));
    stage(tokens);
    if (fitting > 0) {
      put(guesses.first(to_size(fitting)), end);
      try {
        return compute(end + fitting, 1 + fitting);
      } catch (const Error&) {
        discard_ahead();  // a mere guess, say one outside the vocabulary, must not fail the step
      }
    }
    compute(end, 1);
  }

  /// Whether `token` is the next of those computed ahead.
  [[nodiscard]] bool has_guessed(Token token) const {
    return length_ < computed_ && tokens_[to_size(length_)] == token;
  }

  /// Appends the next `count` of the tokens computed ahead.
  void accept(Index count) {
    length_ += count;
    ++revision_;
  }

  /// How many tokens fit after `count` more, without growing the cache or passing the context's end.
  [[nodiscard]] Index room_after(Index count) const {
    const Index end = (std::min)({context_length_, cache_.capacity(), std::ssize(tokens_)});
    return (std::max)(end - length_ - count, Index{0});
  }

  /// Drops the guesses that are left, and says how long a draft after one more token may be. None is worth
  /// the risk if a miss takes the cache further back than the guesses.
  Index room_for_draft() {
    discard_ahead();
    return rewinds_exactly_ ? room_after(1) : 0;
  }

  std::span<const Scalar> logits() {
    require(length_ > 0, "an empty session has no logits: feed it at least one token");
    if (computed_ - length_ >= rows_) {
      discard_ahead();
      cache_.truncate((std::min)(cache_.length(), length_ - 1));
      compute(length_, 1);
    }
    const Index row = rows_ - 1 - (computed_ - length_);
    return std::span(logits_).subspan(to_size(row * vocab_size()), to_size(vocab_size()));
  }

  void rewind(Index length) {
    require_in_range(length, 0, length_, "the length to rewind to");
    if (length == length_) return;
    length_ = length;
    ++revision_;
    cache_.truncate((std::min)(cache_.length(), length));
    discard_ahead();
    if (reserved_ == 0) return;
    back_to_next_write();
    cache_.reserve(reserved_);
    catch_up();
  }

  void reserve(Index positions) {
    require_in_range(positions, 0, kMaxPositions, "the length to reserve");
    positions = (std::min)(positions, context_length_);
    back_to_next_write();
    make_room(positions);
    reserve_logits(kDraftRows);
    catch_up();
    warm_up(length_ > 0 ? tokens_.front() : 0);
    reserved_ = (std::max)(reserved_, positions);
  }

  void reserve_logits(Index rows) {
    logits_.resize((std::max)(logits_.size(), to_size(rows * vocab_size())));
  }

  /// Grows the cache, and the list of tokens with it. Returns the old list if that was outgrown.
  std::vector<Token> make_room(Index end) {
    // In the steps of a KvCache, but from 16, so that even a short text can draft.
    const Index step = std::clamp(static_cast<Index>(std::bit_ceil(to_size(end))), Index{16}, Index{256});
    const Index room = end <= reserved_ ? reserved_ : round_up(end, step);
    cache_.reserve(room);
    if (room <= std::ssize(tokens_)) return {};
    const std::size_t size = std::bit_ceil(to_size(room));
    std::vector<Token> larger(size);
    std::ranges::copy(tokens_, larger.begin());
    return std::exchange(tokens_, std::move(larger));
  }

  void check_fit(std::span<const Token> tokens) const {
    require(std::ssize(tokens) <= context_length_ - length_,
            "cannot feed {} tokens to a session that holds {}: its context length is {}", tokens.size(),
            length_, context_length_);
    require_in_vocabulary(tokens, vocab_size());
  }

  // A batch computes ahead with the next three, in place of `compute_ahead`.

  /// Puts `tokens` after the sequence's own, to be computed. They may be part of its own.
  void stage(std::span<const Token> tokens) {
    check_fit(tokens);
    discard_ahead();
    reserve_logits(1);
    const std::vector<Token> outgrown = make_room(length_ + std::ssize(tokens));  // keeps `tokens` alive
    put(tokens, length_);
  }

  /// What the cache lacks of the tokens before `end`.
  Segment<Scalar> segment(Index end, Index outputs) {
    return {&cache_, std::span(tokens_).first(to_size(end)).subspan(to_size(cache_.length())), outputs};
  }

  /// After a step over `segment(end, 1)`: `row` [vocab] is its output.
  void set_computed(std::span<const Scalar> row) {
    std::ranges::copy(row, logits_.begin());
    computed_ = cache_.length();
    rows_ = 1;
  }

 private:
  /// No option can lengthen a table of learned positions.
  static Index context_length_of(const Config& config, const SessionOptions& options) {
    const Index length =
        options.context_length.value_or(config.context_length.value_or((std::numeric_limits<Index>::max)()));
    return config.learned_positions > 0 ? (std::min)(length, config.learned_positions) : length;
  }

  /// Takes the cache back to where the next step will write, so that reserving unshares the right page.
  void back_to_next_write() {
    rows_ = (std::max)(rows_ - (computed_ - length_), Index{0});
    computed_ = length_;
    const Index next = rows_ == 0 && length_ > 0 ? length_ - 1 : length_;  // missing logits take a step
    cache_.truncate((std::min)(cache_.length(), next));
  }

  /// Computes now what a recurrent state has lost, since that may take more scratch than decoding does.
  void catch_up() {
    const Segment<Scalar> nothing{&cache_, {}, 0};
    if (cache_.computed() < cache_.length())
      model_.step({&nothing, 1}, View<Scalar>(nullptr, 0, vocab_size(), 0), workspace_);
  }

  /// Drops the logits, and whatever the cache holds past the sequence's own tokens.
  void discard_ahead() {
    rows_ = 0;
    computed_ = length_;
    if (cache_.length() <= length_) return;
    const bool could_be_draft = cache_.length() - length_ < kDraftRows;
    cache_.truncate(length_);
    if (could_be_draft && cache_.computed() < length_) rewinds_exactly_ = false;
  }

  void put(std::span<const Token> tokens, Index position) {
    std::memmove(&tokens_[to_size(position)], tokens.data(), tokens.size_bytes());
  }

  /// Brings the cache up to `end`, and keeps the logits of the last `rows` tokens.
  void compute(Index end, Index rows) {
    reserve_logits(rows);
    const Segment<Scalar> work = segment(end, rows);
    model_.step({&work, 1}, view_of(logits_.data(), rows, vocab_size()), workspace_);
    computed_ = end;
    rows_ = rows;
  }

  /// Grows the scratch to what the widest decoding step needs, by running one on a cache that is thrown away.
  void warm_up(Token token) {
    if (is_warm_) return;
    std::array<Token, kDraftRows> tokens{};
    tokens.fill(token);
    SequenceCache<Scalar> cache = model_.make_sequence_cache({.format = options_.cache.format});
    Matrix<Scalar> logits(kDraftRows, vocab_size());
    const Segment<Scalar> work{&cache, tokens, kDraftRows};
    try {
      model_.step({&work, 1}, logits, workspace_);
    } catch (const Error&) {
      return;  // these are not the user's tokens, so nor is their overflow the user's error
    }
    is_warm_ = true;
  }

  Transformer<Scalar> model_;
  SessionOptions options_;
  Index context_length_;
  Index reserved_ = 0;  // positions
  SequenceCache<Scalar> cache_;
  bool rewinds_exactly_ = true;  // as far as is known
  Workspace workspace_;
  bool is_warm_ = false;
  std::vector<Token> tokens_;  // the sequence's own, then those computed ahead
  Index length_ = 0;
  Index computed_ = 0;          // at least `length_`
  std::vector<Scalar> logits_;  // [rows_, vocab]: what follows each of the last tokens before `computed_`
  Index rows_ = 0;
  std::uint64_t revision_ = 0;
};

}  // namespace detail
}  // namespace gyre
