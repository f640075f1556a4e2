"""The tiny model of each decoder family, and the changes to its config that families.py runs it with."""

from collections.abc import Iterator

from kernel_fixtures import Case

SIZES: Case = {
    "vocab_size": 11,
    "hidden_size": 16,
    "intermediate_size": 6,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 64,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
WINDOW: Case = {"use_sliding_window": True, "sliding_window": 5}
EXPERTS: Case = {"num_experts": 3, "num_experts_per_tok": 2}
LOCAL_EXPERTS: Case = {"num_local_experts": 3, "num_experts_per_tok": 2}
MULTIPLIERS: Case = {
    "embedding_multiplier": 3.0,
    "residual_multiplier": 0.5,
    "attention_multiplier": 0.2,
    "logits_scaling": 4.0,
}
FAMILIES: dict[str, Case] = {
    "llama": {"attention_bias": True, "mlp_bias": True},
    "mistral": {"sliding_window": 5, "head_dim": 6},
    "qwen2": {**WINDOW, "max_window_layers": 1, "tie_word_embeddings": True},
    "qwen3": {**WINDOW, "max_window_layers": 1, "head_dim": 10},
    "smollm3": {**WINDOW, "num_hidden_layers": 4},
    "granite": MULTIPLIERS,
    "mixtral": {**LOCAL_EXPERTS, "sliding_window": 5},
    "qwen2_moe": {
        **EXPERTS,
        **WINDOW,
        "num_hidden_layers": 3,
        "mlp_only_layers": [1],
        "moe_intermediate_size": 4,
        "shared_expert_intermediate_size": 5,
    },
    "qwen3_moe": {**EXPERTS, **WINDOW, "decoder_sparse_step": 2, "moe_intermediate_size": 4},
    "olmoe": {**EXPERTS, "clip_qkv": 1.0},
    "granitemoe": {**LOCAL_EXPERTS, **MULTIPLIERS},
    "gpt2": {
        "intermediate_size": None,
        "num_key_value_heads": None,
        "n_inner": 6,
        "max_position_embeddings": 24,
    },
    "gemma3_text": {
        "num_hidden_layers": 6,
        "head_dim": 4,
        "query_pre_attn_scalar": 9,
        "sliding_window": 5,
        "layer_types": ["sliding_attention", "full_attention"] * 3,
    },
    "gemma2": {
        "head_dim": 4,
        "query_pre_attn_scalar": 9,
        "sliding_window": 5,
        "attn_logit_softcapping": 0.5,
        "final_logit_softcapping": 2.0,
    },
    "gpt_neox": {"num_key_value_heads": None, "rotary_pct": 0.5},
    "phi3": {"sliding_window": 5, "partial_rotary_factor": 0.5},
    "olmo2": {"attention_bias": True},
    "olmo3": {"num_hidden_layers": 4, "sliding_window": 5},
    "gemma4_text": {
        "num_hidden_layers": 5,
        "head_dim": 4,
        "global_head_dim": 16,
        "sliding_window": 5,
        "layer_types": ["sliding_attention", "full_attention", *["sliding_attention"] * 2, "full_attention"],
        "num_kv_shared_layers": 2,
        "use_double_wide_mlp": True,
        "vocab_size_per_layer_input": 11,
        "hidden_size_per_layer_input": 3,
        "final_logit_softcapping": 2.0,
    },
    "lfm2": {
        "num_hidden_layers": 3,
        "intermediate_size": 8,
        "block_multiple_of": 3,
        "full_attn_idxs": [1],
        "conv_bias": True,
    },
    "qwen3_5_text": {
        "num_hidden_layers": 4,
        "head_dim": 8,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 4,
        "linear_key_head_dim": 8,
        "linear_value_head_dim": 5,
    },
}
NO_BACKWARD_PASS = ("gemma4_text", "lfm2", "qwen3_5_text")
VISION: Case = {"hidden_size": 4, "intermediate_size": 2, "num_hidden_layers": 1, "num_attention_heads": 1}
WRAPPERS: dict[str, Case] = {  # a multimodal model, and the sizes of its vision tower
    "gemma3": {**VISION, "image_size": 2, "patch_size": 2},
    "gemma4": {
        **VISION,
        "num_key_value_heads": 1,
        "head_dim": 4,
        "position_embedding_size": 2,
        "patch_size": 2,
    },
    "qwen3_5": {
        "depth": 1,
        "hidden_size": 4,
        "intermediate_size": 2,
        "num_heads": 1,
        "out_hidden_size": 16,
        "num_position_embeddings": 4,
        "patch_size": 2,
    },
}
EPSILON_KEYS = {"gpt2": "layer_norm_epsilon", "gpt_neox": "layer_norm_eps", "lfm2": "norm_eps"}
FUSED = ("mixtral", "granitemoe")  # also saved with the names of a plain state dict

# Keys that no tensor's shape depends on, so that each family's default can stand in.
DEFAULTED = [
    *WINDOW,
    *MULTIPLIERS,
    "rope_parameters",
    "rms_norm_eps",
    "hidden_act",
    "max_position_embeddings",
    "max_window_layers",
    "layer_types",
    "no_rope_layers",
    "no_rope_layer_interval",
    "clip_qkv",
    "norm_topk_prob",
    "router_aux_loss_coef",
    "qkv_bias",
    "layer_norm_epsilon",
    "activation_function",
    "scale_attn_weights",
    "scale_attn_by_inverse_layer_idx",
    "hidden_activation",
    "query_pre_attn_scalar",
    "_sliding_window_pattern",
    "attn_logit_softcapping",
    "final_logit_softcapping",
    "layer_norm_eps",
    "use_parallel_residual",
    "partial_rotary_factor",
]
LLAMA3: Case = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
ORIGINAL = "original_max_position_embeddings"

Edit = tuple[str, str, Case, list[str]]  # a case's family, name, changed keys and dropped keys


def rope(kind: str, **keys: object) -> Case:
    return {"rope_parameters": {"rope_type": kind, "rope_theta": 100.0, **keys}}


def edits() -> Iterator[Edit]:
    for family in FAMILIES:
        yield family, "as saved", {}, []
        kept = ["layer_types"] if family == "gemma4_text" else []  # its shapes depend on them
        yield family, "defaults", {}, [key for key in DEFAULTED if key not in kept]
    for family in ("qwen2", "qwen3", "smollm3", "qwen2_moe"):
        yield family, "pattern of windows", {}, ["layer_types", "no_rope_layers"]
    for family in ("qwen2_moe", "qwen3_moe", "olmoe"):
        yield family, "renormalised", {"norm_topk_prob": True}, []
    listed = {"layer_types": ["sliding_attention", "full_attention"]}
    yield "qwen2", "listed windows", listed, []
    yield "mistral", "listed windows", listed, []
    yield "mistral", "null window", {"sliding_window": None}, []
    yield "smollm3", "listed layers without RoPE", {"no_rope_layers": [0, 1, 0, 1]}, ["layer_types"]
    yield "qwen3_moe", "the hub's count of experts", {"num_experts": 3}, ["num_local_experts"]
    yield "llama", "null head_dim", {"head_dim": None}, []
    yield "llama", "another activation", {"hidden_act": "gelu_pytorch_tanh"}, []
    yield "llama", "another epsilon", {"rms_norm_eps": 0.1}, []
    old = ["rope_parameters"]
    yield "llama", "4.x base", {"rope_theta": 50, "rope_scaling": None}, old
    yield "llama", "4.x linear", {"rope_theta": 50, "rope_scaling": {"type": "linear", "factor": 3.0}}, old
    yield "llama", "inner base over outer", {**rope("default"), "rope_theta": 7.0}, []
    yield (
        "llama",
        "rope_scaling over all",
        {**rope("default"), "rope_scaling": {"type": "linear", "factor": 2.0}},
        [],
    )
    yield "llama", "linear", rope("linear", factor=4.0), []
    yield "llama", "llama3", rope("llama3", **LLAMA3, **{ORIGINAL: 32}), []
    yield "llama", "yarn", rope("yarn", factor=2.0, **{ORIGINAL: 32}), []
    yield "llama", "yarn over the context", rope("yarn", factor=4.0, beta_fast=4.0, truncate=False), []
    yield "llama", "yarn with mscale", rope("yarn", factor=4.0, mscale=2.0, mscale_all_dim=0.5), []
    yield "llama", "yarn with attention_factor", rope("yarn", factor=4.0, attention_factor=1.5), []
    yield (
        "llama",
        "yarn with the outer context",
        {**rope("yarn", factor=4.0, **{ORIGINAL: 32}), ORIGINAL: 16},
        [],
    )
    yield from gpt2_edits()
    yield from gemma3_edits()
    yield from partial_rope_edits()
    yield "gemma2", "no soft caps", {"attn_logit_softcapping": None, "final_logit_softcapping": None}, []
    yield "gemma2", "pattern of windows", {}, ["layer_types"]
    yield "olmo3", "pattern of windows", {}, ["layer_types"]
    yarn = {"rope_type": "yarn", "factor": 2.0, ORIGINAL: 32}
    yield "olmo3", "4.x keys", {"rope_theta": 50.0, "rope_scaling": yarn}, old
    yield from hybrid_edits()


def hybrid_edits() -> Iterator[Edit]:
    yield "gemma4_text", "the first keys", {"global_head_dim": 16}, ["per_layer_config"]
    proportional = {
        "rope_type": "proportional",
        "rope_theta": 9.0,
        "partial_rotary_factor": 0.4,
        "factor": 2.0,
    }
    by_type = {
        "full_attention": proportional,
        **{"sliding_attention": rope("linear", factor=3.0)["rope_parameters"]},
    }
    yield "gemma4_text", "another RoPE", {"rope_parameters": by_type}, []
    first_keys = {"block_ff_dim": 9, "rope_theta": 50.0, "tie_embedding": True, "norm_eps": 0.1}
    yield "lfm2", "the first keys", first_keys, ["intermediate_size", "rope_parameters", "layer_types"]
    yield "lfm2", "the width as given", {"block_auto_adjust_ff_dim": False, "intermediate_size": 6}, []
    axes = {"mrope_section": [1, 1, 0], "mrope_interleaved": True}
    yield "qwen3_5_text", "multimodal RoPE", rope("default", partial_rotary_factor=0.5, **axes), []
    yield "qwen3_5_text", "another activation", {"hidden_act": "gelu", "rms_norm_eps": 0.1}, []


def partial_rope_edits() -> Iterator[Edit]:
    old = ["rope_parameters", "partial_rotary_factor"]
    yield "gpt_neox", "4.x keys", {"rotary_pct": 0.75, "rotary_emb_base": 50}, old
    yield "gpt_neox", "yarn", rope("yarn", factor=2.0, partial_rotary_factor=0.5, **{ORIGINAL: 32}), []
    yield (
        "gpt_neox",
        "one branch after the other",
        {"use_parallel_residual": False, "layer_norm_eps": 0.1},
        [],
    )
    lists = {"short_factor": [1.0, 1.5], "long_factor": [2.0, 7.0]}
    yield "phi3", "short factors", {**rope("longrope", **lists), ORIGINAL: 24}, []
    yield "phi3", "long factors", {**rope("longrope", **lists), ORIGINAL: 23}, []
    yield (
        "phi3",
        "4.x keys",
        {"rope_scaling": {"type": "su", "attention_factor": 1.5, **lists}, ORIGINAL: 32},
        old[:1],
    )


def gpt2_edits() -> Iterator[Edit]:
    by_layer = {"scale_attn_by_inverse_layer_idx": True}
    yield "gpt2", "unscaled scores", {"scale_attn_weights": False}, []
    yield "gpt2", "scores scaled by layer", by_layer, []
    yield "gpt2", "scores scaled by layer alone", {**by_layer, "scale_attn_weights": False}, []
    yield "gpt2", "another activation", {"activation_function": "relu", "hidden_act": "silu"}, []
    yield "gpt2", "another epsilon", {"layer_norm_epsilon": 0.1, "rms_norm_eps": 0.5}, []
    aliases = {
        "hidden_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "max_position_embeddings": 24,
    }
    yield "gpt2", "aliases", aliases, ["n_embd", "n_layer", "n_head", "n_positions"]
    yield "gpt2", "an alias over its key", {"num_attention_heads": 4}, []


def gemma3_edits() -> Iterator[Edit]:
    family = "gemma3_text"
    linear = {"rope_type": "linear", "factor": 8.0}
    bases = {"rope_theta": 50.0, "rope_local_base_freq": 7.0}
    by_type = {
        "full_attention": {**linear, "rope_theta": 30.0},
        "sliding_attention": {"rope_type": "yarn", "factor": 2.0, "rope_theta": 20.0, ORIGINAL: 32},
    }
    old = ["rope_parameters", "layer_types", "_sliding_window_pattern"]
    yield family, "pattern of windows", {}, old
    yield family, "4.x keys", {**bases, "sliding_window_pattern": 3, "rope_scaling": linear}, old
    yield family, "RoPE by layer type", {"rope_parameters": by_type, **bases, ORIGINAL: 16}, []
    yield family, "one layer type's RoPE", {"rope_parameters": {"full_attention": linear}, **bases}, []
    yield family, "rope_scaling within", {"rope_parameters": by_type, "rope_scaling": {"factor": 3.0}}, []
    yield family, "another activation", {"hidden_activation": "relu", "hidden_act": "silu"}, []
