#pragma once

#include <string>
#include <string_view>

#include "gyre/io/tensors/hub_names.hpp"
#include "gyre/io/tensors/parameter_reader.hpp"

namespace gyre::detail {

/// Where in the files each of a config's parameters lies. Every tensor has a place, and the right shape.
class Placement {
 public:
  Placement(const Config& config, TensorTable& tensors, bool hub_names, Index file_bytes)
      : file_bytes_(file_bytes) {
    refuse_quantized(tensors);
    TensorPicker picker(tensors);
    // A transformers model that is saved without its head has no "model." in its names.
    const bool bare = tensors.contains("norm.weight") && !tensors.contains("model.norm.weight");
    const std::string base = hub_names && !bare ? "model." : "";
    const std::string embedding = hub_names ? base + "embed_tokens.weight" : "embedding.weight";
    const std::string_view head = hub_names ? "lm_head.weight" : "head.weight";
    const std::vector<Index> table{config.vocab_size, config.d_model};
    add("embedding.weight", picker.take({"", {embedding, config.tied_head ? head : embedding}}, table));
    if (!config.tied_head) {
      require(picker.has({"", {head}}), "the tensor {}{}", in_quotes(head),
              R"( is missing; if the head is the embedding, set "tie_word_embeddings" to true)");
      add("head.weight", picker.take({"", {head}}, table));
    } else if (picker.has({"", {head}})) {
      tied_copy_ = picker.take({"", {head}}, table);
    }
    for_each_parameter(config, [&](const Parameter& parameter) {
      const std::string& name = parameter.name;
      if (parameters_.contains(name) || name == "norm.weight") return;
      if (!hub_names || !name.starts_with("blocks."))
        return add(name, picker.take({"", {name}}, parameter.shape));
      std::size_t layer = 0;
      const char* rest =
          std::from_chars(name.data() + name.find('.') + 1, name.data() + name.size(), layer).ptr + 1;
      const FfnConfig& ffn = config.blocks[layer].ffn();
      const HubBlock hub{picker, ffn, std::format("{}layers.{}.", base, layer)};
      const StoredTensor tensor = hub.take({rest, parameter.shape, parameter.part});
      if (parameter.part == Part::router && ffn.shared_expert)
        add_tensor(last_rows_, name, hub.take_shared_gate(config.d_model));
      add(name, tensor);
    });
    add("norm.weight", picker.take({base, {"norm.weight"}}, {config.d_model}));
    picker.require_all_taken();
  }

  /// Of all parameters, as they are stored.
  [[nodiscard]] Index bytes() const { return bytes_; }

  [[nodiscard]] ParameterReader reader_of(const std::string& name) const {
    const auto found = parameters_.find(name);
    require(found != parameters_.end(), "the checkpoint has no parameter {}", in_quotes(name));
    const auto below = last_rows_.find(name);
    return ParameterReader(found->second, below != last_rows_.end() ? &below->second : nullptr);
  }

  /// Reads both if the files hold a tied head twice.
  void require_tied_head_is_embedding() const {
    const StoredTensor& embedding = parameters_.find("embedding.weight")->second;
    if (tied_copy_.file == nullptr || same_values(embedding, tied_copy_)) return;
    fail("the config ties the head to the embedding, but {} differs from {}{}", tied_copy_.origin(),
         in_quotes(embedding.name), R"(; to use both, set "tie_word_embeddings" to false)");
  }

 private:
  void add(std::string_view name, const StoredTensor& tensor) {
    const auto entry = parameters_.try_emplace(std::string(name), StoredTensor(tensor)).first;
    bytes_ += reader_of(entry->first).bytes();
    require(bytes_ / kMaxExpansion <= file_bytes_,
            "its tensors repeat their storage more often than the limit, {}", kMaxExpansion);
  }

  /// Older quantized models do not say so in config.json.
  static void refuse_quantized(const TensorTable& tensors) {
    for (const auto& entry : tensors) {
      if (!entry.first.ends_with(".qweight")) continue;
      fail("{} is quantized by GPTQ or AWQ{}", in_quotes(entry.first), kUseOriginalModel);
    }
  }

  TensorTable parameters_;
  TensorTable last_rows_;   // of the parameters that lie in two tensors
  StoredTensor tied_copy_;  // of no file unless a tied head is stored twice
  Index file_bytes_;
  Index bytes_ = 0;
};

}  // namespace gyre::detail
