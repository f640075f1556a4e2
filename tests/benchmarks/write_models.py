"""Writes the benchmark models, random weights in real shapes, and a GGUF twin of each Hugging Face one."""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import gguf
import torch
import transformers
from hybrid_models import HYBRIDS, write_hybrid
from safetensors.torch import load_file
from work import Shape

sys.path.append(str(Path(__file__).resolve().parents[1] / "reference"))
import native_model  # noqa: E402

NATIVE = {
    f"spec-{size}-{ffn}": {**sizes, "ffn": ffn, "aux_coefficient": 0.01}
    for size, sizes in {
        "1m": {"vocab_size": 4096, "d_model": 128, "layers": 4, "heads": 4, "hidden": 512},
        "27m": {"vocab_size": 16000, "d_model": 512, "layers": 6, "heads": 8, "hidden": 2048},
    }.items()
    for ffn in ("dense", "top2")
}
HUGGING_FACE = {
    "llama-12m": Shape(8192, 384, layers=6, heads=6, kv_heads=2, head_dim=64, expert_width=1024),
    # In no table: a shape to which nothing is tuned.
    "llama-70m": Shape(20000, 672, layers=12, heads=7, kv_heads=1, head_dim=96, expert_width=1760),
    # The sizes of SmolLM2-135M and of Qwen3-0.6B.
    "llama-135m": Shape(49152, 576, layers=30, heads=9, kv_heads=3, head_dim=64, expert_width=1536),
    "llama-600m": Shape(151936, 1024, layers=28, heads=16, kv_heads=8, head_dim=128, expert_width=3072),
    "moe-350m": Shape(
        32000, 512, 12, heads=8, kv_heads=4, head_dim=64, expert_width=512, experts=32, top_k=4
    ),
}


def write_hugging_face(shape: Shape, folder: Path) -> None:
    sparse = {"num_local_experts": shape.experts, "num_experts_per_tok": shape.top_k}
    config = transformers.AutoConfig.for_model(
        "mixtral" if shape.experts > 1 else "llama",
        vocab_size=shape.vocabulary,
        hidden_size=shape.width,
        num_hidden_layers=shape.layers,
        num_attention_heads=shape.heads,
        num_key_value_heads=shape.kv_heads,
        head_dim=shape.head_dim,
        intermediate_size=shape.expert_width,
        max_position_embeddings=8192,
        tie_word_embeddings=True,
        **(sparse if shape.experts > 1 else {}),
    )
    transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)


def gguf_tensors(folder: Path, shape: Shape) -> Iterator[tuple[str, torch.Tensor]]:
    stored = load_file(folder / "model.safetensors")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, shape.layers)
    for name, tensor in stored.items():
        if ".experts." in name:  # GGUF stacks a layer's experts in one tensor
            if ".experts.0." not in name:
                continue
            experts = (name.replace(".experts.0.", f".experts.{index}.") for index in range(shape.experts))
            tensor = torch.stack([stored[expert] for expert in experts])
            name = name.replace(".experts.0.", ".experts.")
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # its RoPE pairs neighbours, not halves
            tensor = tensor.view(-1, 2, shape.head_dim // 2, shape.width).transpose(1, 2).reshape_as(tensor)
        renamed = names.get_name(name, try_suffixes=[".weight"])
        if renamed is None:
            raise SystemExit(f"{folder}: GGUF's llama has no place for {name}")
        yield renamed, tensor.float() if tensor.ndim == 1 or "gate_inp" in renamed else tensor.half()


def add_vocabulary(writer: gguf.GGUFWriter, folder: Path) -> None:
    """SmolLM2's kind of tokenizer, or none."""
    if not (folder / "tokenizer.json").exists():
        writer.add_tokenizer_model("no_vocab")
        return
    bpe = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))["model"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(bpe["vocab"], key=bpe["vocab"].get))
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)
    writer.add_add_bos_token(False)


def twin_of(folder: Path) -> gguf.GGUFWriter:
    """FOLDER.gguf, in f16."""
    shape = Shape.of(folder)
    config = transformers.AutoConfig.from_pretrained(folder)
    writer = gguf.GGUFWriter(f"{folder}.gguf", "llama")
    writer.add_block_count(shape.layers)
    writer.add_embedding_length(shape.width)
    writer.add_vocab_size(shape.vocabulary)
    writer.add_feed_forward_length(shape.expert_width)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    for add_width in (writer.add_key_length, writer.add_value_length, writer.add_rope_dimension_count):
        add_width(shape.head_dim)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    if shape.experts > 1:
        writer.add_expert_count(shape.experts)
        writer.add_expert_used_count(shape.top_k)
    add_vocabulary(writer, folder)
    for name, tensor in gguf_tensors(folder, shape):
        writer.add_tensor(name, tensor.numpy())
    return writer


def write_gguf(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="the folder to fill")
    parser.add_argument("--only", default="", metavar="TEXT", help="models with TEXT in their name")
    parser.add_argument("--smollm2", type=Path, help="SmolLM2-135M-Instruct's folder, to link as smollm2")
    options = parser.parse_args()
    options.models.mkdir(parents=True, exist_ok=True)
    for name in [*NATIVE, *HUGGING_FACE, *HYBRIDS, *["smollm2"] * bool(options.smollm2)]:
        if options.only not in name:
            continue
        torch.manual_seed(0)
        folder = options.models / name
        if name in NATIVE:
            native_model.save(native_model.Transformer(NATIVE[name]), folder)
        elif name in HUGGING_FACE:
            write_hugging_face(HUGGING_FACE[name], folder)
            write_gguf(twin_of(folder))
        elif name in HYBRIDS:
            write_gguf(write_hybrid(folder))
        else:
            folder.unlink(missing_ok=True)
            folder.symlink_to(options.smollm2.resolve())
            write_gguf(twin_of(folder))
        print(folder)


if __name__ == "__main__":
    main()
