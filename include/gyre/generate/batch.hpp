#pragma once

#include <algorithm>
#include <exception>
#include <format>
#include <initializer_list>
#include <new>
#include <optional>
#include <ranges>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "gyre/generate/session.hpp"

namespace gyre {

/// One generation of a batch has failed. What it threw is nested in this, for `std::rethrow_if_nested`.
class BatchError : public Error, public std::nested_exception {
 public:
  BatchError(Index index, std::string_view cause)
      : Error(std::format("generation {} of the batch has stopped: {}", index, cause)), index_(index) {}

  /// Its place in the call, from 0.
  [[nodiscard]] Index index() const { return index_; }

 private:
  Index index_;
};

namespace detail {

/// The TextGeneration or Reply that a range holds, or points to.
template <class T>
using StreamOf = std::remove_pointer_t<std::ranges::range_value_t<T>>;

}  // namespace detail

/// Advances several sessions of one model in one pass over its weights. Each gets exactly what it would get
/// alone. A batch holds only scratch, so sessions join and leave by being passed to a call or not.
template <class Scalar>
class Batch {
 public:
  /// Tokens for one session.
  struct Feed {
    Session<Scalar>* session;
    std::span<const Token> tokens;
  };

  explicit Batch(ThreadPool* pool = nullptr) : workspace_(pool) {}

  /// Appends tokens to each session. If it throws, it has appended none.
  void feed(std::span<const Feed> feeds) {
    // The tokens may be another session's own, which move when that one grows.
    copies_.clear();
    for (const Feed& each : feeds) copies_.insert(copies_.end(), each.tokens.begin(), each.tokens.end());
    jobs_.clear();
    std::span<const Token> rest = copies_;
    for (const auto& [session, tokens] : feeds) {
      if (tokens.empty()) continue;
      require(session != nullptr, "a batch was given a null session");
      jobs_.push_back({&*detail::SessionLink(*session), rest.first(tokens.size())});
      rest = rest.subspan(tokens.size());
    }
    check_jobs();
    compute_ahead();
    for (const auto& [sequence, tokens] : jobs_) sequence->accept(std::ssize(tokens));
  }
  void feed(std::initializer_list<Feed> feeds) { feed(std::span(feeds.begin(), feeds.size())); }

  /// What `next()` would give for each generation, in order. Valid until the next call.
  /// If one fails, it stops and a BatchError names it. None has advanced then, and the next call goes on with
  /// the others.
  std::span<const std::optional<Token>> next(std::span<Generation<Scalar>> generations) {
    tokens_.resize(generations.size());
    generations_.clear();
    for (Generation<Scalar>& generation : generations) generations_.push_back(&generation);
    prepare_generations();
    for (std::size_t i = 0; i < generations.size(); ++i) tokens_[i] = generations[i].next();
    return tokens_;
  }

  /// The same for TextGenerations or a chat's Replies, or pointers to them: takes one token for each, and
  /// gives the piece that it completes, which may be empty. A stream that has ended gives nothing.
  template <std::ranges::forward_range Streams, class Piece = typename detail::StreamOf<Streams>::Piece>
  std::vector<std::optional<Piece>> next(Streams&& streams) {
    std::vector<std::optional<Piece>> pieces;
    pieces.reserve(to_size(std::ranges::distance(streams)));
    generations_.clear();
    for (auto&& stream : streams) generations_.push_back(dereference(stream).running_generation());
    prepare_generations();
    // No piece is taken while something can still throw, so none is lost.
    for (auto&& stream : streams) dereference(stream).step();
    for (auto&& stream : streams) pieces.push_back(dereference(stream).take());
    return pieces;
  }

 private:
  struct Job {
    detail::Sequence<Scalar>* sequence;
    std::span<const Token> tokens;
  };

  template <class Stream>
  static Stream& dereference(Stream& stream) {
    return stream;
  }
  template <class Stream>
  static Stream& dereference(Stream* stream) {
    require(stream != nullptr, "a batch was given a null stream");
    return *stream;
  }

  /// Chooses each generation's next token and computes it ahead, so that its `next()` has nothing left to do.
  void prepare_generations() {
    jobs_.clear();
    for_each_generation([&](Generation<Scalar>& generation) {
      if (!generation.choose()) return;
      const bool is_computed = generation.session_->has_guessed(generation.chosen_.front());
      jobs_.push_back(
          {&*generation.session_, is_computed ? std::span<const Token>() : generation.begin_pass()});
    });
    check_jobs();
    std::erase_if(jobs_, [](const Job& job) { return job.tokens.empty(); });
    try {
      compute_ahead();
    } catch (const Error&) {
      // A pass of its own for each shows whose fault it is.
      for_each_generation([](Generation<Scalar>& generation) {
        if (generation.choose()) generation.compute();
      });
    }
  }

  /// If `work` throws, stops that generation and names it. Lack of memory is no one's fault, and may pass.
  template <class Work>
  void for_each_generation(const Work& work) {
    for (Index index = 0; index < std::ssize(generations_); ++index) {
      Generation<Scalar>* generation = generations_[to_size(index)];
      try {
        if (generation != nullptr) work(*generation);
      } catch (const std::bad_alloc&) {
        throw;
      } catch (const std::exception& error) {
        generation->stop_reason_ = StopReason::error;
        throw BatchError(index, error.what());
      } catch (...) {
        generation->stop_reason_ = StopReason::error;
        throw BatchError(index, "it threw something that is no std::exception");
      }
    }
  }

  void check_jobs() const {
    for (auto job = jobs_.begin(); job != jobs_.end(); ++job) {
      require(&job->sequence->model().config() == &jobs_.front().sequence->model().config(),
              "the sessions of a batch must share one model");
      require(!std::ranges::contains(jobs_.begin(), job, job->sequence, &Job::sequence),
              "a session is in the batch twice");
    }
  }

  void compute_ahead() {
    if (jobs_.empty()) return;
    segments_.clear();
    for (const auto& [sequence, tokens] : jobs_) {
      sequence->stage(tokens);
      segments_.push_back(sequence->segment(sequence->length() + std::ssize(tokens), 1));
    }
    const Transformer<Scalar>& model = jobs_.front().sequence->model();
    const Index vocab_size = model.config().vocab_size;
    logits_.resize(jobs_.size() * to_size(vocab_size));
    model.step(segments_, view_of(logits_.data(), std::ssize(jobs_), vocab_size), workspace_);
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
      jobs_[i].sequence->set_computed(
          std::span(logits_).subspan(i * to_size(vocab_size), to_size(vocab_size)));
    }
  }

  Workspace workspace_;
  std::vector<Generation<Scalar>*> generations_;  // null for a stream that has ended
  std::vector<Job> jobs_;
  std::vector<Token> copies_;
  std::vector<Segment<Scalar>> segments_;
  std::vector<Scalar> logits_;  // [jobs, vocab]
  std::vector<std::optional<Token>> tokens_;
};

}  // namespace gyre
