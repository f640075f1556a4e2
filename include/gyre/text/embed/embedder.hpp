#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "gyre/io/load.hpp"
#include "gyre/text/embed/hidden_states.hpp"
#include "gyre/text/embed/text_input.hpp"

namespace gyre {

/// How texts are embedded.
struct EmbedOptions {
  ThreadPool* pool = nullptr;
  std::string prompt_name = {};  // one of `Embedder::prompts()`; empty: the folder's default, if any
  std::optional<std::string> prompt = {};  // your own, in its place; it stands before each text
  std::optional<Index> max_tokens = {};    // in place of the folder's limit
  bool special_tokens = false;             // whether "[SEP]" and its like in a text become special tokens
};

/// What `Embedder::embed` returns.
struct Embeddings {
  Matrix<float> vectors;         // [texts, width]
  std::vector<Index> truncated;  // the numbers of the texts that were cut, rising
};

/// Texts to vectors, as a folder's sentence-transformers files say. Immutable, cheap to copy, shared between
/// threads. A text's vector does not depend on the others.
class Embedder {
 public:
  /// `path` is as `load` takes it.
  explicit Embedder(const std::filesystem::path& path, const LoadOptions& options = {})
      : parts_(read_parts(path, options)) {}

  [[nodiscard]] Index width() const {
    const Index whole = parts_->stages.empty() ? pooled_width() : parts_->stages.back().width;
    return (std::min)(whole, parts_->settings.most_dimensions);
  }

  /// A longer text is cut. The prompt and the tokenizer's own tokens count.
  [[nodiscard]] Index max_tokens() const { return parts_->input.max_tokens(); }
  [[nodiscard]] const std::map<std::string, std::string>& prompts() const { return parts_->settings.prompts; }
  [[nodiscard]] const Tokenizer& tokenizer() const { return parts_->input.tokenizer(); }
  [[nodiscard]] const Config& config() const { return config_of(parts_->model); }

  template <Texts Range = std::initializer_list<std::string_view>>
  [[nodiscard]] Embeddings embed(Range&& texts, const EmbedOptions& options = {}) const {
    std::vector<float> numbers;
    std::vector<Index> truncated;
    const auto collect = [&](const Embeddings& some) {
      numbers.append_range(std::span(some.vectors.data(), to_size(some.vectors.size())));
      truncated.append_range(some.truncated);
    };
    stream(std::forward<Range>(texts), collect, options);
    return {view_of(numbers.data(), std::ssize(numbers) / width(), width()), std::move(truncated)};
  }

  /// The same in bounded memory: `receive` gets the next few vectors, again and again. Their `truncated`
  /// counts from the first of all texts.
  template <Texts Range>
  void stream(Range&& texts, const std::function<void(const Embeddings&)>& receive,
              const EmbedOptions& options = {}) const {
    const FrameOptions frame = parts_->input.frame(options.max_tokens, options.special_tokens);
    const std::string prompt(prompt_of(options));
    require(options.special_tokens ||
                tokenizer().encode(prompt) == tokenizer().encode(prompt, {.special_tokens = true}),
            "the prompt has a special token; set special_tokens, if you trust the texts");
    const Index first_pooled = parts_->pooling.includes_prompt ? 0 : prompt_tokens(prompt, frame);
    Workspace workspace(options.pool);
    detail::for_each_batch(
        texts, workspace.threads(),
        [&](std::string_view text) { return parts_->input.encode(prompt + std::string(text), frame); },
        [&](const detail::TextBatch& batch) {
          receive({vectors_of(batch, first_pooled, workspace), batch.truncated()});
        });
  }

 private:
  using Model = std::variant<Encoder<float>, Transformer<float>>;

  struct Parts {
    Model model;
    detail::TextInput input;
    detail::SentenceSettings settings;
    detail::PoolingStage pooling;
    std::vector<detail::VectorStage> stages;
  };

  static const Config& config_of(const Model& model) {
    return std::visit([](const auto& either) -> const Config& { return either.config(); }, model);
  }

  /// All that can refuse the folder comes before the weights.
  static Parts read_parts(const std::filesystem::path& path, const LoadOptions& options) {
    const std::filesystem::path folder = model_folder(path);
    const std::vector<detail::SentenceModule> modules =
        detail::read_modules(folder, detail::require_embedding_stages);
    const std::filesystem::path& model_path =
        modules.empty() || modules[0].folder == folder ? path : modules[0].folder;
    const Checkpoint checkpoint(model_path, options, detail::Head::unread);
    const Config& config = checkpoint.config();
    const detail::TextInput input(model_path, config, "feature-extraction");
    const auto settings = detail::read_sentence_settings(folder, "SentenceTransformer");
    const detail::JsonNode keys(checkpoint.keys());
    const bool generates = detail::has_architecture(keys, "ForCausalLM");
    const detail::PoolingStage pooling =
        modules.empty() ? detail::PoolingStage{{generates ? Pooling::last : Pooling::mean}}
                        : detail::read_pooling_in(modules[1].folder);
    if (!config.encoder) refuse_disguised_encoder(keys, pooling);
    const auto stages = detail::read_vector_stages(modules, std::ssize(pooling.modes) * config.d_model);
    const Model model =
        config.encoder ? Model(load_encoder(checkpoint, options)) : Model(load(checkpoint, options));
    return {model, input, settings, pooling, stages};
  }

  /// Some embedders keep a decoder's "model_type", and lift its causal mask in code of their own.
  static void refuse_disguised_encoder(const detail::JsonNode& keys, const detail::PoolingStage& pooling) {
    require(keys["auto_map"]["AutoModel"].is_null(),
            "auto_map names the model's own code, which gyre cannot run");
    require(!std::ranges::contains(pooling.modes, Pooling::first),
            "the pooling is cls, but in a decoder the first token sees nothing of the text");
  }

  [[nodiscard]] Index pooled_width() const { return std::ssize(parts_->pooling.modes) * config().d_model; }

  [[nodiscard]] std::string_view prompt_of(const EmbedOptions& options) const {
    require(!options.prompt || options.prompt_name.empty(), "give a prompt or the name of one, not both");
    if (options.prompt) return *options.prompt;
    if (options.prompt_name.empty()) return parts_->settings.default_prompt;
    const auto found = prompts().find(options.prompt_name);
    require(found != prompts().end(), "the model has no prompt named {}; it has {}",
            detail::in_quotes(options.prompt_name), prompts() | std::views::keys);
    return found->second;
  }

  /// The prompt's tokens and those before it, as sentence-transformers counts them.
  [[nodiscard]] Index prompt_tokens(std::string_view prompt, const FrameOptions& frame) const {
    if (prompt.empty()) return 0;
    const std::vector<Token> ids = tokenizer().encode_framed(prompt, frame).ids;
    return std::ssize(ids) - (!ids.empty() && tokenizer().is_special(ids.back()) ? 1 : 0);
  }

  Matrix<float> vectors_of(const detail::TextBatch& batch, Index first_pooled, Workspace& workspace) const {
    Matrix<float> vectors(std::ssize(batch.texts), pooled_width());
    const auto pool = [&](Index text, View<const float> hidden) {
      for (Index column = 0; const Pooling mode : parts_->pooling.modes) {
        pool_rows(hidden, mode, vectors.block(text, column, 1, hidden.cols()), first_pooled);
        column += hidden.cols();
      }
    };
    std::visit([&](const auto& model) { detail::visit_hidden_states(model, batch, workspace, pool); },
               parts_->model);
    for (const detail::VectorStage& stage : parts_->stages) {
      Matrix<float> next(vectors.rows(), stage.width);
      stage.apply(vectors, next, workspace);
      vectors = std::move(next);
    }
    detail::require_finite_rows(vectors, batch.first);
    return vectors.leftCols(width());
  }

  detail::Shared<Parts> parts_;
};

}  // namespace gyre
