#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/io/load.hpp"
#include "gyre/text/embed/text_batches.hpp"
#include "gyre/text/embed/text_input.hpp"

namespace gyre {

/// How texts are classified.
struct ClassifyOptions {
  ThreadPool* pool = nullptr;
  std::optional<Index> max_tokens = {};  // in place of the model's limit
  bool special_tokens = false;           // whether "[SEP]" and its like in a text become special tokens
};

/// What a Classifier makes of one text or pair.
struct Prediction {
  std::string label;          // the one with the highest score
  float score = 0;            // that label's
  std::vector<float> scores;  // of all `labels()`: probabilities, or for a regression the logits
  std::vector<float> logits;
  bool truncated = false;
};

/// A document's place in a ranking.
struct Ranked {
  Index index = 0;  // among the documents
  float score = 0;  // the model's logit
  bool truncated = false;
};

using TextPair = std::pair<std::string_view, std::string_view>;

/// An encoder with a head for sequence classification, and its tokenizer. Immutable, cheap to copy, shared
/// between threads. A text's result does not depend on the others.
class Classifier {
 public:
  /// `path` is as `load` takes it.
  explicit Classifier(const std::filesystem::path& path, const LoadOptions& options = {})
      : Classifier(path, open(path, options), options) {}

  [[nodiscard]] const std::vector<std::string>& labels() const { return head_of(model_.config()).labels; }

  /// A longer text or pair is cut. The tokenizer's own tokens count.
  [[nodiscard]] Index max_tokens() const { return input_.max_tokens(); }

  template <Texts Range = std::initializer_list<std::string_view>>
  [[nodiscard]] std::vector<Prediction> classify(Range&& texts, const ClassifyOptions& options = {}) const {
    const FrameOptions frame = input_.frame(options.max_tokens, options.special_tokens);
    return predict(texts, options.pool, [&](std::string_view text) { return input_.encode(text, frame); });
  }

  /// `pairs` is a range of pairs or tuples of strings.
  template <std::ranges::input_range Range = std::initializer_list<TextPair>>
  [[nodiscard]] std::vector<Prediction> classify_pairs(Range&& pairs,
                                                       const ClassifyOptions& options = {}) const {
    const FrameOptions frame = input_.frame(options.max_tokens, options.special_tokens);
    return predict(pairs, options.pool, [&](const auto& pair) {
      return input_.encode(std::get<0>(pair), std::get<1>(pair), frame);
    });
  }

  /// All the documents, the most relevant first. Equal scores keep their order.
  template <Texts Range = std::initializer_list<std::string_view>>
  [[nodiscard]] std::vector<Ranked> rerank(std::string_view query, Range&& documents,
                                           const ClassifyOptions& options = {}) const {
    require(labels().size() == 1, "a model that reranks has one label; this one has {}", labels().size());
    const FrameOptions frame = input_.frame(options.max_tokens, options.special_tokens);
    const auto encode = [&](std::string_view document) { return input_.encode(query, document, frame); };
    std::vector<Ranked> ranking;
    for (const Prediction& each : predict(documents, options.pool, encode))
      ranking.push_back({std::ssize(ranking), each.logits.front(), each.truncated});
    std::ranges::stable_sort(ranking, std::greater(), &Ranked::score);
    return ranking;
  }

 private:
  Classifier(const std::filesystem::path& path, const Checkpoint& checkpoint, const LoadOptions& options)
      : input_(path, checkpoint.config(), "sequence-classification"),
        model_(load_encoder(checkpoint, options)) {}

  static const ClassifierConfig& head_of(const Config& config) {
    const std::optional<ClassifierConfig>& head = encoder_of(config).classifier;
    if (!head)
      fail(R"(the model has no labels: its "architectures" has no class for sequence classification)");
    return *head;
  }

  /// Refuses what is no classifier, before the weights are read.
  static Checkpoint open(const std::filesystem::path& path, const LoadOptions& options) {
    const Checkpoint checkpoint(path, options, detail::Head::unread);
    head_of(checkpoint.config());
    const std::filesystem::path folder = model_folder(path);
    detail::read_modules(folder, detail::require_model_alone);
    require(detail::read_sentence_settings(folder, "CrossEncoder").default_prompt.empty(),
            "the model has a default_prompt_name; gyre puts no prompt before a pair");
    return checkpoint;
  }

  template <class Items, class Encode>
  std::vector<Prediction> predict(Items& items, ThreadPool* pool, const Encode& encode) const {
    std::vector<Prediction> predictions;
    Workspace workspace(pool);
    detail::for_each_batch(items, workspace.threads(), encode, [&](const detail::TextBatch& batch) {
      predictions.append_range(predictions_of(batch, workspace));
    });
    return predictions;
  }

  std::vector<Prediction> predictions_of(const detail::TextBatch& batch, Workspace& workspace) const {
    Matrix<float> logits(std::ssize(batch.texts), std::ssize(labels()));
    model_.encode(batch.inputs(), workspace, [&](Index text, View<const float> hidden) {
      model_.classify(hidden, view_of(logits).slice(text, 1), workspace);
    });
    detail::require_finite_rows(logits, batch.first);
    const Problem problem = head_of(model_.config()).problem;
    const Matrix<float> scores = problem == Problem::single_label  ? softmax(logits)
                                 : problem == Problem::multi_label ? activate(logits, Activation::sigmoid)
                                                                   : logits;
    std::vector<Prediction> predictions;
    for (Index row = 0; row < logits.rows(); ++row) {
      const auto numbers = [&](const Matrix<float>& all) {
        return std::vector(all.row(row).begin(), all.row(row).end());
      };
      Index best = 0;
      logits.row(row).maxCoeff(&best);
      predictions.push_back({labels()[to_size(best)], scores(row, best), numbers(scores), numbers(logits),
                             batch.texts[to_size(row)].truncated});
    }
    return predictions;
  }

  detail::TextInput input_;
  Encoder<float> model_;
};

}  // namespace gyre
