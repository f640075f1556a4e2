#pragma once

#include <array>
#include <string>

#include "gyre/io/tensors/tensor_names.hpp"

namespace gyre::detail {

inline bool has_shared_expert(const Site& site) {
  const FfnConfig* ffn = site.block->sparse_ffn();
  return ffn != nullptr && ffn->shared_expert;
}

inline bool is_dense(const Site& site) { return site.block->sparse_ffn() == nullptr; }

inline bool is_routed(const Site& site) {
  return !is_dense(site) && site.expert < site.block->sparse_ffn()->routed_experts();
}

inline bool is_shared(const Site& site) { return !is_dense(site) && !is_routed(site); }

/// The gate, up and down modules of the experts for which `when` holds.
inline TensorRules mlp_rules(bool (*when)(const Site&), const std::string& prefix,
                             const std::array<const char*, 3>& modules = {"gate_proj", "up_proj",
                                                                          "down_proj"}) {
  return {{.parameter = "ffn.experts.{expert}.gate", .tensor = prefix + modules[0], .when = when},
          {.parameter = "ffn.experts.{expert}.up", .tensor = prefix + modules[1], .when = when},
          {.parameter = "ffn.experts.{expert}.down", .tensor = prefix + modules[2], .when = when}};
}

/// All routed experts in two tensors.
inline TensorRules fused_expert_rules(const std::string& gate_up, const std::string& down) {
  const auto rule = [](const char* parameter, const std::string& tensor) {
    return TensorRule{
        .parameter = parameter, .tensor = tensor, .storage = Storage::fused_experts, .when = is_routed};
  };
  return {rule("ffn.experts.{expert}.gate.weight", gate_up), rule("ffn.experts.{expert}.up.weight", gate_up),
          rule("ffn.experts.{expert}.down.weight", down)};
}

/// Every way in which a version of transformers has saved routers and experts.
inline TensorRules sparse_rules() {
  return joined({
      {{"ffn.router", "mlp.gate"},
       {"ffn.router", "block_sparse_moe.gate"},
       {"ffn.router", "block_sparse_moe.router.layer"},
       {"ffn.router", "block_sparse_moe.router"},
       {.parameter = "ffn.router",
        .tensor = "mlp.shared_expert_gate",
        .storage = Storage::last_row,
        .when = has_shared_expert}},
      mlp_rules(is_shared, "mlp.shared_expert."),
      mlp_rules(is_routed, "mlp.experts.{expert}."),
      mlp_rules(is_routed, "block_sparse_moe.experts.{expert}.", {"w1", "w3", "w2"}),
      fused_expert_rules("mlp.experts.gate_up_proj", "mlp.experts.down_proj"),
      fused_expert_rules("block_sparse_moe.experts.gate_up_proj", "block_sparse_moe.experts.down_proj"),
      fused_expert_rules("block_sparse_moe.input_linear.weight", "block_sparse_moe.output_linear.weight"),
  });
}

/// Llama's names, and those of the sparse models that are built on it.
inline TensorNames llama_names() {
  const TensorRules norms_and_attention{
      {"norm1", "input_layernorm"},
      {"norm2", "post_attention_layernorm"},
      {"attention.q", "self_attn.q_proj"},
      {"attention.k", "self_attn.k_proj"},
      {"attention.v", "self_attn.v_proj"},
      {"attention.o", "self_attn.o_proj"},
      {"attention.q_norm", "self_attn.q_norm"},
      {"attention.k_norm", "self_attn.k_norm"},
  };
  return {.bases = {"model.", ""},  // a model that is saved without its head has none
          .model = {{"embedding", "{base}embed_tokens"}, {"norm", "{base}norm"}, {"head", "lm_head"}},
          .block_prefix = "{base}layers.{layer}.",
          .block = joined({norms_and_attention, mlp_rules(is_dense, "mlp."), sparse_rules()})};
}

}  // namespace gyre::detail
