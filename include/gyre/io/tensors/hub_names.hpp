#pragma once

#include <charconv>
#include <string>
#include <string_view>

#include "gyre/io/tensors/tensor_picker.hpp"
#include "gyre/model/parameters.hpp"

namespace gyre::detail {

/// Finds one block's parameters under the names that transformers gives them.
struct HubBlock {
  TensorPicker& tensors;
  const FfnConfig& ffn;
  std::string prefix;  // "model.layers.N."

  /// `parameter` is named without its block's prefix. A router comes without its shared expert's row.
  [[nodiscard]] StoredTensor take(const Parameter& parameter) const {
    static constexpr std::string_view kModules[][2] = {
        {"norm1", "input_layernorm"},
        {"norm2", "post_attention_layernorm"},
        {"attention.q", "self_attn.q_proj"},
        {"attention.k", "self_attn.k_proj"},
        {"attention.v", "self_attn.v_proj"},
        {"attention.o", "self_attn.o_proj"},
        {"attention.q_norm", "self_attn.q_norm"},
        {"attention.k_norm", "self_attn.k_norm"},
    };
    const std::string_view name = parameter.name;
    const std::string_view module = name.substr(0, name.rfind('.'));
    const std::string_view suffix = name.substr(module.size());  // ".weight" or ".bias"
    for (const auto& [ours, theirs] : kModules) {
      if (module == ours) return tensors.take({prefix, {theirs}, suffix}, parameter.shape);
    }
    if (parameter.part == Part::router) {
      return tensors.take(
          {prefix,
           {"mlp.gate", "block_sparse_moe.gate", "block_sparse_moe.router.layer", "block_sparse_moe.router"},
           suffix},
          {ffn.routed_experts(), parameter.cols()});
    }
    const std::string_view number = name.substr(name.find_first_of("0123456789"));  // "ffn.experts.3.up"
    Index expert = 0;
    std::from_chars(number.data(), number.data() + number.size(), expert);
    return take_expert(expert, module.substr(module.rfind('.') + 1), suffix, parameter);
  }

  [[nodiscard]] StoredTensor take_shared_gate(Index d_model) const {
    return tensors.take({prefix, {"mlp.shared_expert_gate.weight"}}, {1, d_model});
  }

 private:
  /// `role` is "gate", "up" or "down".
  [[nodiscard]] StoredTensor take_expert(Index expert, std::string_view role, std::string_view suffix,
                                         const Parameter& parameter) const {
    if (!ffn.sparse() || expert == ffn.routed_experts()) {
      const std::string name = std::format("{}{}_proj", ffn.sparse() ? "mlp.shared_expert." : "mlp.", role);
      return tensors.take({prefix, {name}, suffix}, parameter.shape);
    }
    // Fused: [experts, rows, cols], with each expert's gate rows above its up rows.
    const bool down = role == "down";
    const TensorPicker::Name fused_down{prefix,
                                        {"mlp.experts.down_proj", "block_sparse_moe.experts.down_proj",
                                         "block_sparse_moe.output_linear.weight"}};
    const TensorPicker::Name fused_up{prefix,
                                      {"mlp.experts.gate_up_proj", "block_sparse_moe.experts.gate_up_proj",
                                       "block_sparse_moe.input_linear.weight"}};
    if (const auto& fused = down ? fused_down : fused_up; suffix == ".weight" && tensors.has(fused)) {
      const Index rows = parameter.rows();
      const StoredTensor& all =
          tensors.take(fused, {ffn.routed_experts(), down ? rows : 2 * rows, parameter.cols()});
      return all.at(expert).slice(role == "up" ? rows : 0, rows);
    }
    const char* mixtral_role = down ? "w2" : role == "up" ? "w3" : "w1";
    const std::string qwen = std::format("mlp.experts.{}.{}_proj", expert, role);
    const std::string mixtral = std::format("block_sparse_moe.experts.{}.{}", expert, mixtral_role);
    // Should it be missing, name it in the spelling that the router has.
    const bool like_qwen = tensors.has({prefix, {"mlp.gate.weight"}});
    return tensors.take({prefix, {like_qwen ? qwen : mixtral, like_qwen ? mixtral : qwen}, suffix},
                        parameter.shape);
  }
};

}  // namespace gyre::detail
