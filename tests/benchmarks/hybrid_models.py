"""Random weights in the shapes of Gemma 3 270M, LFM2-350M and Qwen3.5-0.8B, their GGUF twins and cost."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import torch
import transformers
from safetensors import safe_open
from work import Cost, Work

KEYS = ["vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads"]
HYBRIDS: dict[str, tuple[str, list[int], dict[str, Any]]] = {
    "gemma3-270m": (
        "gemma3_text",
        [262144, 640, 2048, 18, 4],
        {"num_key_value_heads": 1, "sliding_window": 512},
    ),
    "lfm2-350m": ("lfm2", [65536, 1024, 6656, 16, 16], {"full_attn_idxs": [2, 5, 8, 10, 12, 14]}),
    "qwen3.5-800m": (
        "qwen3_5_text",
        [248320, 1024, 3584, 24, 8],
        {"num_key_value_heads": 2, "linear_num_value_heads": 16},
    ),
}
ARCHITECTURES = {
    "gemma3_text": gguf.MODEL_ARCH.GEMMA3,
    "lfm2": gguf.MODEL_ARCH.LFM2,
    "qwen3_5_text": gguf.MODEL_ARCH.QWEN35,
}


def head_dim_of(config: Any) -> int:
    return int(getattr(config, "head_dim", config.hidden_size // config.num_attention_heads))


def add_settings(writer: gguf.GGUFWriter, model: Any) -> None:
    config = model.config
    head_dim, kv_heads = head_dim_of(config), config.num_key_value_heads
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(config.vocab_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_head_count(config.num_attention_heads)
    writer.add_key_length(head_dim)
    writer.add_value_length(head_dim)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_rope_freq_base(1e6)
    if config.model_type == "lfm2":
        writer.add_feed_forward_length(model.model.layers[0].feed_forward.w1.out_features)
        writer.add_head_count_kv([kv_heads * (kind != "conv") for kind in config.layer_types])
        writer.add_shortconv_l_cache(config.conv_L_cache)
        return
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count_kv(kv_heads)
    if config.model_type == "gemma3_text":
        writer.add_sliding_window(config.sliding_window)
        return
    writer.add_rope_dimension_count(head_dim // 4)
    writer.add_rope_dimension_sections([11, 11, 10, 0])
    writer.add_full_attention_interval(4)
    writer.add_ssm_conv_kernel(config.linear_conv_kernel_dim)
    writer.add_ssm_state_size(config.linear_key_head_dim)
    writer.add_ssm_group_count(config.linear_num_key_heads)
    writer.add_ssm_time_step_rank(config.linear_num_value_heads)
    writer.add_ssm_inner_size(config.linear_num_value_heads * config.linear_value_head_dim)


def gguf_tensors(model: Any) -> Iterator[tuple[str, torch.Tensor]]:
    family = model.config.model_type
    names = gguf.get_tensor_name_map(ARCHITECTURES[family], model.config.num_hidden_layers)
    for name, tensor in model.named_parameters():
        if name.endswith("A_log"):
            tensor = -tensor.exp()
        elif name.endswith("norm.weight") and family != "lfm2" and "linear_attn" not in name:
            tensor = tensor + 1
        renamed = names.get_name(name.replace("dt_bias", "dt_proj.bias"), try_suffixes=[".weight", ".bias"])
        if renamed is None:
            raise SystemExit(f"GGUF's {family} has no place for {name}")
        yield renamed, tensor.half() if tensor.ndim == 2 else tensor.float().squeeze()


@torch.no_grad()
def write_hybrid(folder: Path) -> gguf.GGUFWriter:
    """Writes the folder, and returns its twin, ready to be written."""
    family, sizes, keys = HYBRIDS[folder.name]
    config = transformers.AutoConfig.for_model(
        family, **dict(zip(KEYS, sizes, strict=True)), **keys, tie_word_embeddings=True
    )
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(folder)
    writer = gguf.GGUFWriter(f"{folder}.gguf", gguf.MODEL_ARCH_NAMES[ARCHITECTURES[family]])
    add_settings(writer, model)
    for name, tensor in gguf_tensors(model):
        writer.add_tensor(name, tensor.numpy())
    return writer


def hybrid_cost(folder: Path, work: Work, weight_bytes: int) -> Cost:
    """Of a prompt or of one decoding step, in q8 with an f16 cache. No window is shorter than the work."""
    config = transformers.AutoConfig.from_pretrained(folder)
    with safe_open(folder / "model.safetensors", "pt") as file:
        shapes = {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118
    sizes = {name: math.prod(shape) for name, shape in shapes.items() if len(shape) == 2}
    # The head, and all of the last layer but its keys and values, are for one token of a prompt.
    last = f".layers.{config.num_hidden_layers - 1}."
    once = [
        name
        for name in sizes
        if "embed" in name or (last in name and "k_proj" not in name and "v_proj" not in name)
    ]
    tokens = work.prompt or 1
    products = sum(size * (1 if name in once else tokens) for name, size in sizes.items())
    attending = sum("k_proj" in name for name in sizes)
    attention = tokens * attending * (work.positions + 1) * config.num_attention_heads * head_dim_of(config)
    state = 0
    if "linear_attention" in config.layer_types:
        head = config.linear_key_head_dim * config.linear_value_head_dim
        state = config.layer_types.count("linear_attention") * config.linear_num_value_heads * head
    operations = {"int8": 2.0 * products, "int16": 2.0 * attention, "f32": 6.0 * tokens * state}
    return Cost(tokens, operations, weight_bytes + 4 * state)
