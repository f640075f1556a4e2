#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "gyre/io/tensors/parameter_reader.hpp"
#include "gyre/io/tensors/tensor_finder.hpp"
#include "gyre/io/tensors/tensor_picker.hpp"
#include "gyre/model/parameters.hpp"

namespace gyre::detail {

/// Where in the files each of a config's parameters lies. Every tensor has a place, and the right shape.
class Placement {
 public:
  Placement(const Config& config, TensorTable& tensors, const TensorNames& names, Index file_bytes)
      : file_bytes_(file_bytes) {
    refuse_quantized(tensors);
    const TensorFinder finder(names, config, tensors);
    TensorPicker picker(tensors);
    for (const std::string& name : finder.ignored()) picker.drop(name);

    // A fused tensor's shape is known once its block has declared all that it holds.
    std::map<std::string, Holding> fused;
    const BlockConfig* block = nullptr;
    const auto finish_block = [&] {
      for (const auto& [name, holding] : std::exchange(fused, {})) place(name, holding, picker);
    };
    for_each_parameter(config, [&](const Parameter& parameter) {
      const Candidates found = finder.candidates(parameter.name);
      if (std::exchange(block, found.site.block) != found.site.block) finish_block();
      Candidate chosen = finder.choose(found);
      if (parameter.name == kEmbedding && config.tied_head) {
        chosen = choose_tied(chosen, finder.choose(finder.candidates(kHead)), parameter, picker);
      }
      require(parameter.name != kHead || picker.has(chosen.tensor), "the tensor {}{}",
              in_quotes(chosen.tensor),
              R"( is missing; if the head is the embedding, set "tie_word_embeddings" to true)");
      const Share share{parameter, chosen.rule, found.last_row};
      if (chosen.rule->storage == Storage::whole) return place(chosen.tensor, {{0, {share}}}, picker);
      picker.take(chosen.tensor);
      std::vector<Share>& shares = fused[chosen.tensor][found.site.expert];
      shares.insert(std::ranges::upper_bound(shares, share.rule, {}, &Share::rule), share);
    });
    finish_block();
    picker.require_all_taken();
  }

  /// Of all parameters, as they are stored.
  [[nodiscard]] Index bytes() const { return bytes_; }

  [[nodiscard]] ParameterReader reader_of(const std::string& name) const {
    const auto found = pieces_.find(name);
    require(found != pieces_.end(), "the checkpoint has no parameter {}", in_quotes(name));
    return ParameterReader(found->second);
  }

  /// Reads both if the files hold a tied head twice.
  void require_tied_head_is_embedding() const {
    const StoredTensor& embedding = pieces_.at(kEmbedding).front();
    if (tied_copy_.file == nullptr || same_values(embedding, tied_copy_)) return;
    fail("the config ties the head to the embedding, but {} differs from {}{}", tied_copy_.origin(),
         in_quotes(embedding.name), R"(; to use both, set "tie_word_embeddings" to false)");
  }

 private:
  static constexpr const char* kEmbedding = "embedding.weight";
  static constexpr const char* kHead = "head.weight";

  /// A parameter's rows in a tensor.
  struct Share {
    Parameter parameter;
    const TensorRule* rule;
    std::optional<Candidate> last_row;  // lies in another tensor

    [[nodiscard]] Index rows() const { return parameter.rows() - (last_row ? 1 : 0); }
  };

  /// All that a tensor holds, for each expert and from the top down.
  using Holding = std::map<Index, std::vector<Share>>;

  /// A tied head may be stored as the embedding, as the head or as both.
  Candidate choose_tied(const Candidate& embedding, const Candidate& head, const Parameter& table,
                        TensorPicker& picker) {
    if (!picker.has(head.tensor)) return embedding;
    if (!picker.has(embedding.tensor)) return head;
    picker.take(embedding.tensor, table.shape);  // if both are misshapen, the error names this one
    tied_copy_ = picker.take(head.tensor, table.shape);
    return embedding;
  }

  void place(const std::string& tensor, const Holding& holding, TensorPicker& picker) {
    for (Index expert = 0; const std::vector<Share>& shares : holding | std::views::values) {
      const TensorRule& rule = *shares.front().rule;
      std::vector<Index> shape = shares.front().parameter.shape;
      shape.front() =
          std::ranges::fold_left(shares | std::views::transform(&Share::rows), Index{0}, std::plus());
      if (rule.transposed) std::ranges::reverse(shape);
      if (rule.storage == Storage::fused_experts) shape.insert(shape.begin(), std::ssize(holding));

      StoredTensor view = picker.take(tensor, shape);
      if (rule.storage == Storage::fused_experts) view = view.at(expert++);
      if (rule.transposed) view = view.transposed();
      for (Index first = 0; const Share& share : shares) {
        add(share, view.slice(first, share.rows()), picker);
        first += share.rows();
      }
    }
  }

  void add(const Share& share, const StoredTensor& rows, TensorPicker& picker) {
    std::vector<StoredTensor> pieces{rows};
    if (share.last_row) {
      std::vector<Index> shape = share.parameter.shape;
      shape.front() = 1;
      pieces.push_back(picker.take(share.last_row->tensor, shape));
    }
    const auto [entry, is_new] = pieces_.try_emplace(share.parameter.name, std::move(pieces));
    if (is_new) bytes_ += ParameterReader(entry->second).bytes();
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
  Index file_bytes_;
  Index bytes_ = 0;
};

}  // namespace gyre::detail
