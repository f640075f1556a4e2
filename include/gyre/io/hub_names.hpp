#pragma once

#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/io/tensor_picker.hpp"
#include "gyre/model/parameters.hpp"

namespace gyre::detail {

/// Finds one block's parameters under the names that transformers gives them.
struct HubBlock {
  TensorPicker& tensors;
  const FfnConfig& ffn;
  std::string prefix;  // "model.layers.N."

  /// `parameter` is named without its block's prefix.
  [[nodiscard]] TensorPieces take(const Parameter& parameter) const {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 8> kModules{{
        {"norm1", "input_layernorm"},
        {"norm2", "post_attention_layernorm"},
        {"attention.q", "self_attn.q_proj"},
        {"attention.k", "self_attn.k_proj"},
        {"attention.v", "self_attn.v_proj"},
        {"attention.o", "self_attn.o_proj"},
        {"attention.q_norm", "self_attn.q_norm"},
        {"attention.k_norm", "self_attn.k_norm"},
    }};
    const std::size_t dot = parameter.name.rfind('.');
    const std::string module = parameter.name.substr(0, dot);
    const std::string suffix = parameter.name.substr(dot);  // ".weight" or ".bias"
    for (const auto& [ours, theirs] : kModules) {
      if (module == ours) return {tensors.take({prefix + std::string(theirs) + suffix}, parameter.shape)};
    }
    if (parameter.part == Part::router) return take_router(parameter.cols());
    const std::string rest = module.substr(std::string_view("ffn.experts.").size());  // "3.up"
    return {take_expert(std::stoi(rest), rest.substr(rest.find('.') + 1), suffix, parameter)};
  }

 private:
  [[nodiscard]] TensorPicker::Names prefixed(TensorPicker::Names names) const {
    for (std::string& name : names) name.insert(0, prefix);
    return names;
  }

  [[nodiscard]] TensorPieces take_router(Index d_model) const {
    const auto names = prefixed({"mlp.gate.weight", "block_sparse_moe.gate.weight",
                                 "block_sparse_moe.router.layer.weight", "block_sparse_moe.router.weight"});
    TensorPieces pieces{tensors.take(names, {ffn.routed_experts(), d_model})};
    if (ffn.shared_expert)
      pieces.push_back(tensors.take({prefix + "mlp.shared_expert_gate.weight"}, {1, d_model}));
    return pieces;
  }

  /// `role` is "gate", "up" or "down".
  [[nodiscard]] StoredTensor take_expert(Index expert, const std::string& role, const std::string& suffix,
                                         const Parameter& parameter) const {
    const std::string projection = role + "_proj" + suffix;
    if (!ffn.sparse()) return tensors.take({prefix + "mlp." + projection}, parameter.shape);
    if (expert == ffn.routed_experts()) {
      return tensors.take({prefix + "mlp.shared_expert." + projection}, parameter.shape);
    }
    // Fused: [experts, rows, cols], with each expert's gate rows above its up rows.
    const bool down = role == "down";
    const std::string fused_name = down ? "experts.down_proj" : "experts.gate_up_proj";
    const auto fused =
        prefixed({"mlp." + fused_name, "block_sparse_moe." + fused_name,
                  down ? "block_sparse_moe.output_linear.weight" : "block_sparse_moe.input_linear.weight"});
    if (suffix == ".weight" && tensors.has(fused)) {
      const Index rows = parameter.rows();
      const StoredTensor& all =
          tensors.take(fused, {ffn.routed_experts(), down ? rows : 2 * rows, parameter.cols()});
      return all.at(expert).slice(role == "up" ? rows : 0, rows);
    }
    const std::string own = "experts." + std::to_string(expert) + '.';
    const char* mixtral_role = down ? "w2" : role == "up" ? "w3" : "w1";
    TensorPicker::Names names =
        prefixed({"mlp." + own + projection, "block_sparse_moe." + own + mixtral_role + suffix});
    // A missing tensor is reported by its first name, so put first the spelling that the router has.
    if (!tensors.has({prefix + "mlp.gate.weight"})) std::swap(names[0], names[1]);
    return tensors.take(names, parameter.shape);
  }
};

}  // namespace gyre::detail
