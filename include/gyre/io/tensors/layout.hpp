#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/io/tensors/tensor_finder.hpp"
#include "gyre/io/tensors/tensor_picker.hpp"
#include "gyre/model/parameters.hpp"

// Which tensors a checkpoint has for a config's parameters: for reading them, writing them and adapting them.

namespace gyre::detail {

inline constexpr std::string_view kEmbedding = "embedding.weight";
inline constexpr std::string_view kHead = "head.weight";

/// Some rows of a parameter.
struct ParameterRows {
  Parameter parameter;
  Index first_row;
  Index rows;
};

/// A tensor of a checkpoint. It is one matrix or vector or, if `stacked`, a matrix for each expert.
struct TensorPlan {
  std::string name;
  std::vector<std::vector<ParameterRows>> matrices;  // each from the top down
  bool transposed = false;
  bool stacked = false;

  [[nodiscard]] const Parameter& first_parameter() const { return matrices.front().front().parameter; }

  /// Of the tensor, as one of its matrices implies it.
  [[nodiscard]] std::vector<Index> shape(std::size_t matrix = 0) const {
    std::vector<Index> sizes = matrices[matrix].front().parameter.shape;
    sizes.front() = 0;
    for (const ParameterRows& piece : matrices[matrix]) sizes.front() += piece.rows;
    if (transposed) std::ranges::reverse(sizes);
    if (stacked) sizes.insert(sizes.begin(), std::ssize(matrices));
    return sizes;
  }
};

/// Of a tensor that holds nothing else.
inline TensorPlan plan_of(const std::string& name, const ParameterRows& rows, bool transposed) {
  TensorPlan plan{name, {}, transposed};
  plan.matrices.emplace_back().push_back(rows);
  return plan;
}

/// Calls `visit` with each piece of a plan, and where it lies in the stored `tensor`.
inline void for_each_piece(const TensorPlan& plan, const std::string& tensor, TensorPicker& picker,
                           const std::function<void(const ParameterRows&, const StoredTensor&)>& visit) {
  for (std::size_t matrix = 0; matrix < plan.matrices.size(); ++matrix) {
    StoredTensor view = picker.take(tensor, plan.shape(matrix));
    if (plan.stacked) view = view.at(static_cast<Index>(matrix));
    if (plan.transposed) view = view.transposed();
    for (Index first = 0; const ParameterRows& piece : plan.matrices[matrix]) {
      visit(piece, view.slice(first, piece.rows));
      first += piece.rows;
    }
  }
}

/// All of a checkpoint's tensors. A tied head is under the embedding's name.
struct CheckpointLayout {
  std::vector<TensorPlan> tensors;
  std::string_view base;                // which of `bases` their names have
  std::vector<std::string_view> bases;  // the first is that of a whole model in transformers
};

/// Calls `visit` for each tensor, as soon as all that it holds is known.
inline void plan_tensors(const Config& config, const TensorFinder& finder,
                         const std::function<void(TensorPlan)>& visit) {
  struct Share {
    const TensorRule* rule;
    Parameter parameter;
    Index turns;
  };
  std::map<std::string, std::map<Index, std::vector<Share>>> fused;  // in this block, by tensor and expert
  const auto finish_block = [&] {
    for (const auto& [name, experts] : std::exchange(fused, {})) {
      const Share& first = experts.begin()->second.front();
      TensorPlan plan{name, {}, first.rule->transposed, first.rule->storage == Storage::fused_experts};
      for (const std::vector<Share>& shares : experts | std::views::values) {
        std::vector<ParameterRows>& pieces = plan.matrices.emplace_back();
        for (Index turn = 0; turn < first.turns; ++turn) {
          for (const Share& share : shares) {
            const Index rows = share.parameter.rows() / first.turns;
            pieces.push_back({share.parameter, turn * rows, rows});
          }
        }
      }
      visit(std::move(plan));
    }
  };
  const BlockConfig* block = nullptr;
  for_each_parameter(config, [&](const Parameter& parameter) {
    const Candidates found = finder.candidates(parameter.name);
    if (std::exchange(block, found.site.block) != found.site.block) finish_block();
    const auto [tensor, rule] = finder.choose(found);
    const ParameterRows piece{parameter, 0, parameter.rows() - (found.last_row ? 1 : 0)};
    if (rule->storage == Storage::whole) {
      visit(plan_of(tensor, piece, rule->transposed));
      if (found.last_row) visit(plan_of(found.last_row->tensor, {parameter, piece.rows, 1}, false));
    } else {
      std::vector<Share>& shares = fused[tensor][found.site.expert];
      shares.insert(std::ranges::upper_bound(shares, rule, {}, &Share::rule),
                    {rule, parameter, rule->turns != nullptr ? rule->turns(found.site) : 1});
    }
  });
  finish_block();
}

}  // namespace gyre::detail
