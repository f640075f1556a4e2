#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "gyre/generate/session.hpp"

namespace gyre {

/// Advances several sessions of one model in one pass over its weights. Each gets exactly what it would get
/// alone. A batch holds only scratch, so sessions join and leave by being passed to a call or not.
template <class Scalar>
class Batch {
 public:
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
    feeds_.clear();
    std::span<const Token> rest = copies_;
    for (const auto& [session, tokens] : feeds) {
      feeds_.push_back({session, rest.first(tokens.size())});
      rest = rest.subspan(tokens.size());
    }
    run();
  }
  void feed(std::initializer_list<Feed> feeds) { feed(std::span(feeds.begin(), feeds.size())); }

  /// What `next()` would give for each generation, in order. Valid until the next call.
  std::span<const std::optional<Token>> next(std::span<Generation<Scalar>> generations) {
    tokens_.resize(generations.size());
    feeds_.clear();
    for (Generation<Scalar>& generation : generations) {
      if (generation.choose()) feeds_.push_back({generation.session_, {&*generation.chosen_, 1}});
    }
    run();
    for (std::size_t i = 0; i < generations.size(); ++i) tokens_[i] = generations[i].hand_over();
    return tokens_;
  }

 private:
  void run() {
    std::erase_if(feeds_, [](const Feed& feed) { return feed.tokens.empty(); });
    if (feeds_.empty()) return;
    check_sessions();
    segments_.clear();
    for (const auto& [session, tokens] : feeds_) {
      session->stage(tokens);
      session->reserve_logits(1);
      segments_.push_back(session->segment(session->length_ + std::ssize(tokens), 1));
    }
    const Transformer<Scalar>& model = feeds_.front().session->model();
    const Index vocab_size = model.config().vocab_size;
    logits_.resize(feeds_.size() * to_size(vocab_size));
    model.step(segments_, view_of(logits_.data(), std::ssize(feeds_), vocab_size), workspace_);
    const Scalar* row = logits_.data();
    for (const auto& [session, tokens] : feeds_) {
      std::copy_n(row, vocab_size, session->logits_.data());
      session->rows_ = 1;
      session->length_ += std::ssize(tokens);
      row += vocab_size;
    }
  }

  void check_sessions() const {
    for (auto feed = feeds_.begin(); feed != feeds_.end(); ++feed) {
      require(feed->session != nullptr, "a batch was given a null session");
      require(&feed->session->model().config() == &feeds_.front().session->model().config(),
              "the sessions of a batch must share one model");
      const auto same_session = [&](const Feed& other) { return other.session == feed->session; };
      require(std::none_of(feeds_.begin(), feed, same_session), "a session is in the batch twice");
    }
  }

  Workspace workspace_;
  std::vector<Feed> feeds_;
  std::vector<Token> copies_;
  std::vector<Segment<Scalar>> segments_;
  std::vector<Scalar> logits_;  // [sessions, vocab]
  std::vector<std::optional<Token>> tokens_;
};

}  // namespace gyre
