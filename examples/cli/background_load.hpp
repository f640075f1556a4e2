#pragma once

#include <future>
#include <stop_token>
#include <thread>

#include "options.hpp"

namespace gyre::cli {

/// Loads a model while the caller reads its tokenizer, which takes as long as a small quantized model does.
/// Its arguments must outlive it. Destroying it cancels the work.
class BackgroundLoad {
 public:
  BackgroundLoad(const Path& path, const RunOptions& run, ThreadPool& pool) {
    std::packaged_task<Model(std::stop_token)> task([&](const std::stop_token& stop) {
      ProgressBar bar("loading");
      LoadOptions options = run.load(pool, bar);
      options.progress = [&](Index done, Index total) {
        require(!stop.stop_requested(), "loading was cancelled");
        bar(done, total);
      };
      return load(path, options);
    });
    model_ = task.get_future();
    thread_ = std::jthread(std::move(task));
  }

  /// Once.
  Model get() { return model_.get(); }

 private:
  std::future<Model> model_;
  std::jthread thread_;
};

}  // namespace gyre::cli
