#pragma once

#include <algorithm>
#include <cctype>
#include <cmath>
#include <format>
#include <functional>
#include <iostream>
#include <optional>
#include <string>

#include "gyre/train.hpp"
#include "options.hpp"
#include "output.hpp"

#ifdef GYRE_HAS_TEXT
#include "gyre/train/text.hpp"
#endif

namespace gyre::cli {

inline TrainableOptions trainable_options(const RunOptions& run, ThreadPool& pool) {
  require(run.weights == Weights::stored,
          "--weights {} has no backward pass; train the weights as they are stored", run.weights_name());
  require(run.cache == CacheFormat::full, "--cache {} has no backward pass", run.cache_name());
  require(!run.context_length, "--context-length is for running a model; in training, give --context");
  return {.pool = &pool, .arithmetic = run.arithmetic, .adapter = run.adapter};
}

inline Trainable<float> load_trainable(const Path& path, TrainableOptions options) {
  ProgressBar bar("loading");
  options.progress = std::ref(bar);
  return Trainable<float>(path, options);
}

/// The options that `train` and `compare --train` share.
struct TrainingOptions {
  TrainOptions run;
  std::optional<Index> context;
  Index micro_batch = TrainableOptions().micro_batch;

  void declare(CLI::App& app) {
    add_number(app, "--steps", run.steps, 1, "Optimizer steps");
    add_number(app, "--batch", run.batch, 1, "Examples in a step");
    add_optional(app, "--context", context, 1, "Tokens in an example at most (default 256, for chats 1024)");
    add_optional(app, "--learning-rate", run.optimizer.learning_rate, 0,
                 "At its peak (default 2e-3 from a config, 5e-4 for an adapter, else 5e-5)");
    add_optional(app, "--warmup", run.optimizer.warmup, 0,
                 "Steps up to that peak (default: a tenth, at most 200)");
    add_number(app, "--weight-decay", run.optimizer.weight_decay, 0, "Of matrices");
    add_number(app, "--clip", run.optimizer.clip, 0, "The bound on the gradients' norm; 0 for none");
    add_optional(app, "--held-out", run.held_out, 0,
                 "Examples to validate on (default: a twentieth, at most 256)");
    add_optional(app, "--save-every", run.save_every, 1,
                 "Steps between validations and saves (default: a tenth, at most 500)");
    add_number(app, "--micro-batch", micro_batch, 1, "Tokens that go through the model at once");
    add_number(app, "--seed", run.seed, 0, "Of fresh weights, and of the examples' order");
  }

  [[nodiscard]] TrainableOptions for_model(const RunOptions& running, ThreadPool& pool) const {
    TrainableOptions options = trainable_options(running, pool);
    options.seed = run.seed;
    options.micro_batch = micro_batch;
    return options;
  }

  /// Reads the file by its ending, for the model at `model`, and says on standard error what it found.
  [[nodiscard]] Dataset read(const Path& file, const Path& model, const Config& config) const {
    std::string ending = file.extension().string();
    std::ranges::transform(ending, ending.begin(),
                           [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); });
    const bool chats = ending == ".jsonl" || ending == ".ndjson" || ending == ".json";
    const Index most = config.context_length.value_or(kMaxPositions);
    const Index length = context.value_or((std::min)(Index{chats ? 1024 : 256}, most));
    require(length <= most, "--context is {}, but the model's config allows {}", length, most);

    const bool ids = ending == ".npy" || ending == ".bin";
    const bool bytes = !ids && !chats && !detail::folder_lists(model_folder(model), "tokenizer.json");
    require(!bytes || config.vocab_size >= 256,
            "the model has no tokenizer.json, and its {} tokens are too few for bytes", config.vocab_size);
    for (const char* other : {"tokenizer.model", "vocab.json"}) {
      require(!bytes || !detail::folder_lists(model_folder(model), other),
              "the model has a {}, but gyre reads only tokenizer.json; save its tokenizer with transformers",
              other);
    }
    Dataset data = ids     ? read_token_ids(file, config.vocab_size, length)
                   : bytes ? read_bytes(file, length)
                           : tokenize(file, model, config.vocab_size, length, chats);
    std::cerr << std::format("gyre: read {} as {}: {} examples of up to {} tokens, with {} to predict\n",
                             short_name(file),
                             ids     ? "token ids"
                             : bytes ? "bytes"
                             : chats ? "chats"
                                     : "text",
                             grouped(data.size), length, grouped(data.targets));
    if (data.cut > 0)
      std::cerr << std::format("gyre: conversations cut short by --context: {}\n", grouped(data.cut));
    if (data.skipped > 0)
      std::cerr << std::format("gyre: conversations left with no reply, and skipped: {}\n",
                               grouped(data.skipped));
    return data;
  }

 private:
#ifdef GYRE_HAS_TEXT
  static Dataset tokenize(const Path& file, const Path& model, Index vocab_size, Index length, bool chats) {
    const Path folder = model_folder(model);
    return chats ? read_chats(file, ChatTemplate::load(folder), vocab_size, length)
                 : read_tokenized(file, Tokenizer::load(folder), vocab_size, length);
  }
#else
  static Dataset tokenize(const Path&, const Path&, Index, Index, bool) {
    fail("this gyre was built without its tokenizer; give token ids as .npy or .bin");
  }
#endif
};

/// A bar over some steps, with their loss, their speed and the time left.
class TrainingBar {
 public:
  explicit TrainingBar(Index steps) : steps_(steps) {}

  /// `done` of all the steps.
  void show(Index done, const StepRecord& record) {
    const double weight = 1 / static_cast<double>((std::min)(++seen_, Index{20}));  // a running mean
    loss_ = std::lerp(loss_, record.loss.cross_entropy, weight);
    tokens_ += static_cast<double>(record.loss.tokens);
    seconds_ += record.seconds;
    const auto left =
        std::llround(stopwatch_.seconds() * static_cast<double>(steps_ - done) / static_cast<double>(seen_));
    note_ = std::format("loss {:.3f}  {} tokens/s  {}:{:02}:{:02} left", loss_,
                        grouped(std::llround(tokens_ / seconds_)), left / 3600, left / 60 % 60, left % 60);
    bar_(done, steps_, note_);
  }

  /// A line that stays, on a terminal or not.
  void print(const std::string& line) {
    bar_.wipe();
    std::cerr << line << "  " << note_ << '\n';
  }

 private:
  Index steps_;
  ProgressBar bar_{"training", 16};
  Stopwatch stopwatch_;
  Index seen_ = 0;
  double loss_ = 0, tokens_ = 0, seconds_ = 0;
  std::string note_;
};

}  // namespace gyre::cli
