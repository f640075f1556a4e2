#pragma once

#include <map>
#include <optional>
#include <string>

#include "gyre/io/hub_names.hpp"
#include "gyre/io/parameter_reader.hpp"

namespace gyre::detail {

/// Where in the files each of a config's parameters lies. Every tensor has a place, and the right shape.
class Placement {
 public:
  Placement(const Config& config, const TensorTable& tensors, bool hub_names, Index file_bytes) {
    refuse_quantized(tensors);
    TensorPicker picker(tensors);
    const auto add = [&](const std::string& name, TensorPieces pieces) {
      bytes_ += readers_.emplace(name, std::move(pieces)).first->second.bytes();
      require(bytes_ / kMaxExpansion <= file_bytes,
              "its tensors repeat their storage more often than the limit, ", kMaxExpansion);
    };

    const std::string embedding = hub_names ? "model.embed_tokens.weight" : "embedding.weight";
    const std::string head = hub_names ? "lm_head.weight" : "head.weight";
    const std::vector<Index> table{config.vocab_size, config.d_model};
    if (config.tied_head) {
      add("embedding.weight", {picker.take({embedding, head}, table)});
      if (picker.has({head})) tied_copy_ = picker.take({head}, table);
    } else {
      add("embedding.weight", {picker.take({embedding}, table)});
      require(picker.has({head}), "the tensor ", in_quotes(head),
              R"( is missing; if the head is the embedding, set "tie_word_embeddings" to true)");
      add("head.weight", {picker.take({head}, table)});
    }
    for (std::size_t layer = 0; layer < config.blocks.size(); ++layer) {
      const std::string prefix = "blocks." + std::to_string(layer) + '.';
      const HubBlock hub{picker, config.blocks[layer].ffn, "model.layers." + std::to_string(layer) + '.'};
      for_each_parameter(config.blocks[layer], config.d_model, "", [&](const Parameter& parameter) {
        const std::string name = prefix + parameter.name;
        add(name, hub_names ? hub.take(parameter) : TensorPieces{picker.take({name}, parameter.shape)});
      });
    }
    add("norm.weight", {picker.take({hub_names ? "model.norm.weight" : "norm.weight"}, {config.d_model})});
    picker.require_all_taken();
  }

  /// Of all parameters, as they are stored.
  [[nodiscard]] Index bytes() const { return bytes_; }

  [[nodiscard]] const ParameterReader& reader_of(const std::string& name) const {
    const auto found = readers_.find(name);
    if (found == readers_.end()) fail("the checkpoint has no parameter ", in_quotes(name));
    return found->second;
  }

  /// Reads both if the files hold a tied head twice.
  void require_tied_head_is_embedding() const {
    const StoredTensor& embedding = reader_of("embedding.weight").first_piece();
    if (!tied_copy_ || same_values(embedding, *tied_copy_)) return;
    fail("the config ties the head to the embedding, but ", tied_copy_->origin(), " differs from ",
         in_quotes(embedding.name), R"(; to use both, set "tie_word_embeddings" to false)");
  }

 private:
  /// Older quantized models do not say so in config.json.
  static void refuse_quantized(const TensorTable& tensors) {
    for (const auto& entry : tensors) {
      if (!entry.first.ends_with(".qweight")) continue;
      fail(in_quotes(entry.first), " is quantized by GPTQ or AWQ", kUseOriginalModel);
    }
  }

  std::map<std::string, ParameterReader> readers_;
  std::optional<StoredTensor> tied_copy_;
  Index bytes_ = 0;
};

}  // namespace gyre::detail
