#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "gyre/io/tensors/layout.hpp"
#include "gyre/io/tensors/parameter_reader.hpp"
#include "gyre/io/tensors/tensor_picker.hpp"

namespace gyre::detail {

/// Where in the files each of a config's parameters lies. Every tensor has a place, and the right shape.
class Placement {
 public:
  Placement(const Config& config, TensorTable& tensors, const TensorNames& names, Index file_bytes)
      : file_bytes_(file_bytes) {
    refuse_quantized(tensors);
    const TensorFinder finder(names, config, tensors);
    TensorPicker picker(tensors);
    for (const std::string& name : finder.ignored()) picker.ignore(name);

    layout_ = {{}, finder.base(), names.bases};
    plan_tensors(config, finder, [&](TensorPlan plan) {
      const Parameter& parameter = plan.first_parameter();
      require(parameter.name != kHead || picker.has(plan.name), "the tensor {}{}", in_quotes(plan.name),
              R"( is missing; if the head is the embedding, set "tie_word_embeddings" to true)");
      const bool tied = parameter.name == kEmbedding && config.tied_head;
      const std::string tensor =
          tied ? choose_tied(plan, finder.choose(finder.candidates(kHead)).tensor, picker) : plan.name;
      for_each_piece(plan, tensor, picker, std::bind_front(&Placement::add, this));
      layout_.tensors.push_back(std::move(plan));
    });
    picker.require_all_taken();
  }

  /// Of all parameters, as they are stored.
  [[nodiscard]] Index bytes() const { return bytes_; }

  [[nodiscard]] const CheckpointLayout& layout() const { return layout_; }

  [[nodiscard]] ParameterReader reader_of(const std::string& name) const {
    const auto found = pieces_.find(name);
    require(found != pieces_.end(), "the checkpoint has no parameter {}", in_quotes(name));
    return ParameterReader(found->second);
  }

  /// Reads both if the files hold a tied head twice.
  void require_tied_head_is_embedding() const {
    const StoredTensor& embedding = pieces_.at(std::string(kEmbedding)).front();
    if (tied_copy_.file == nullptr || same_values(embedding, tied_copy_)) return;
    fail("the config ties the head to the embedding, but {} differs from {}{}", tied_copy_.origin(),
         in_quotes(embedding.name), R"(; to use both, set "tie_word_embeddings" to false)");
  }

 private:
  /// A tied head may be stored as the embedding, as the head or as both.
  std::string choose_tied(const TensorPlan& embedding, const std::string& head, TensorPicker& picker) {
    if (!picker.has(head)) return embedding.name;
    if (!picker.has(embedding.name)) return head;
    picker.take(embedding.name, embedding.shape());  // if both are misshapen, the error names this one
    tied_copy_ = picker.take(head, embedding.shape());
    return embedding.name;
  }

  void add(const ParameterRows& piece, const StoredTensor& rows) {
    std::vector<StoredTensor>& pieces = pieces_[piece.parameter.name];
    if (piece.first_row == 0 && !pieces.empty()) return;  // two layers share it
    if (!pieces.empty()) bytes_ -= ParameterReader(pieces).bytes();
    pieces.push_back(rows);
    bytes_ += ParameterReader(pieces).bytes();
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

  std::map<std::string, std::vector<StoredTensor>> pieces_;  // of each parameter, from the top down
  StoredTensor tied_copy_;                                   // of no file unless a tied head is stored twice
  CheckpointLayout layout_;
  Index file_bytes_;
  Index bytes_ = 0;
};

}  // namespace gyre::detail
