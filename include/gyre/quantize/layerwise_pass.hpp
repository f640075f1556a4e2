#pragma once

#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "gyre/model/parameters.hpp"
#include "gyre/quantize/texts.hpp"

namespace gyre::detail {

/// Takes whole sequences through a decoder or an encoder, all of them through one layer before the next is
/// read. It holds their hidden states, the model's two ends, and one layer.
class LayerwisePass {
 public:
  /// Embeds the sequences. The config must outlive it.
  LayerwisePass(const Config& config, const TensorSource& source, const Sequences& sequences,
                ThreadPool* pool)
      : config_(config), pool_(pool), workspace_(pool) {
    WeightReader<float> weights(without_blocks(source), {.pool = pool});
    if (config.encoder)
      encoder_ = read_encoder_layers(config, weights);
    else
      decoder_ = read_layers(config, weights);
    for (const std::vector<Token>& tokens : sequences) embed(tokens);
  }

  [[nodiscard]] const Config& config() const { return config_; }

  /// Each sequence's [tokens, d_model].
  [[nodiscard]] auto hidden_states() const { return states_ | std::views::transform(&State::x); }

  /// The next layer, with this source's weights.
  void advance(const TensorSource& source, const ProductWatcher* watcher = nullptr) {
    WeightReader<float> weights(source, {.pool = pool_});
    const Block<float> block = read_block(config_, layer_, weights);
    const Index owner = block.cache_layer().value_or(layer_);
    const bool is_read_later =
        decoder_ && std::ranges::contains(decoder_->blocks, layer_, &Block<float>::cache_layer);
    workspace_.watch(watcher);
    for (auto& [x, layer_inputs, caches] : states_) {
      const std::array lengths{x.rows()};
      if (encoder_) {
        block.apply(x, {}, workspace_, nullptr,
                    {.lengths = lengths, .position_bias = encoder_->position_bias});
        continue;
      }
      if (owner == layer_) caches[owner] = block.make_cache();
      const Index width = config_.layer_input_width;
      block.apply(x, std::array{Run{&caches.at(owner), x.rows()}}, workspace_, nullptr,
                  {.layer_input = view_of(layer_inputs).columns(layer_ * width, width)});
      if (!is_read_later) caches.erase(layer_);
    }
    workspace_.watch(nullptr);
    ++layer_;
  }

  /// The final norm.
  void finish() {
    for (State& state : states_) {
      if (decoder_) decoder_->norm.apply(state.x, state.x, workspace_);
      if (encoder_ && encoder_->norm) encoder_->norm->apply(state.x, state.x, workspace_);
      require(all_finite(Format::f32, state.x.data(), state.x.size()),
              "the model's activations are not finite");
    }
  }

  /// Of a decoder.
  void predict(View<const float> hidden, View<float> logits, Workspace& workspace) const {
    if (decoder_) decoder_->predict(config_, hidden, logits, workspace);
  }

 private:
  struct State {
    Matrix<float> x;
    Matrix<float> layer_inputs;
    std::map<Index, BlockCache> caches = {};  // of the layers whose keys a later one reads
  };

  /// The blocks' matrices come without weights.
  static TensorSource without_blocks(const TensorSource& source) {
    return [source](const std::string& name, const std::vector<Index>& shape) {
      TensorReader tensor = source(name, shape);
      if (name.starts_with("blocks."))
        tensor.pack = [](const Packing& /*asked*/, Arena& /*arena*/) { return Packed(); };
      return tensor;
    };
  }

  void embed(std::span<const Token> tokens) {
    const Index rows = std::ssize(tokens);
    State& state = states_.emplace_back(Matrix<float>(rows, config_.d_model),
                                        Matrix<float>(rows, config_.layers() * config_.layer_input_width));
    std::vector<Token> places(tokens.size());
    std::ranges::iota(places, 0);
    if (encoder_) encoder_->embed(config_, std::array{EncoderInput{tokens}}, state.x, workspace_);
    if (decoder_) decoder_->embed(config_, tokens, places, state.x, state.layer_inputs, workspace_);
  }

  const Config& config_;
  ThreadPool* pool_;
  Workspace workspace_;
  std::optional<ModelLayers<float>> decoder_;
  std::optional<EncoderLayers<float>> encoder_;
  std::vector<State> states_;
  Index layer_ = 0;
};

/// From start to finish.
inline LayerwisePass whole_pass(const Config& config, const TensorSource& source, const Sequences& sequences,
                                ThreadPool* pool) {
  LayerwisePass pass(config, source, sequences, pool);
  for (Index layer = 0; layer < config.layers(); ++layer) pass.advance(source);
  pass.finish();
  return pass;
}

}  // namespace gyre::detail
