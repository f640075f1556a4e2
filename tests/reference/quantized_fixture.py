"""Reads a quantized Llama as docs/quantization.md defines the format, and writes its golden.json.

The folder itself is what a release saved, and is never written again.
"""

import argparse
import contextlib
import json
from pathlib import Path

import torch
import xxhash
from safetensors import safe_open
from transformers import AutoConfig, AutoModelForCausalLM

MODULES = {
    "embedding": "embed_tokens",
    "blocks": "layers",
    "norm1": "input_layernorm",
    "norm2": "post_attention_layernorm",
    ".attention.": ".self_attn.",
    "ffn.experts.0": "mlp",
    **{f".{role}.": f".{role}_proj." for role in ("q", "k", "v", "o", "gate", "up", "down")},
}
Tensors = dict[str, torch.Tensor]


def levels_of(tensors: Tensors, name: str, form: str) -> torch.Tensor:
    codes = tensors[name].long()
    rows = len(codes)
    if form == "q8":
        return codes - 128
    if form == "q6":
        words = codes.view(rows, -1, 3, 4)
        last = (words % 4 * torch.tensor([[16], [4], [1]])).sum(2, keepdim=True)
        return 4 * torch.cat([words // 4, last], 2).view(rows, -1) - 128
    words = codes.view(rows, -1, 1, 4)
    grids = tensors[f"{name}.grids"].long().repeat_interleave(32, 1)
    step = grids % 16
    return step * torch.cat([words % 16, words // 16], 2).view(rows, -1) - step * (grids // 16 + 22) // 4


def parity(numbers: torch.Tensor) -> torch.Tensor:
    """-1 where an odd number of bits is set, else 1."""
    return 1 - 2 * (torch.stack([numbers >> bit for bit in range(6)]).sum(0) % 2)


def dequantized(tensors: Tensors, name: str, form: str, owner: str) -> tuple[torch.Tensor, torch.Tensor]:
    """A matrix, and the bias that stands for its conditioning's means."""
    levels = levels_of(tensors, name, form).double()
    levels *= tensors[f"{name}.scales"].repeat_interleave(256, 1)[:, : levels.shape[1]]
    index = torch.arange(64)
    rotation = (parity(index[:, None] & index) * parity(index // 8 & index % 8)).double()
    scales, means = tensors[f"{owner}.input_scales"].double(), tensors[f"{owner}.input_means"].double()
    weight = (levels.view(len(levels), -1, 64) @ rotation).flatten(1)[:, : len(scales)] * scales
    bias = tensors[f"{name}.offsets"] - weight @ means
    if f"{owner}.common_row" in tensors:
        weight = weight + torch.outer(
            tensors[f"{name}.shares"].double(), tensors[f"{owner}.common_row"].double()
        )
    return weight, bias


def in_transformers(name: str) -> str:
    for own, theirs in MODULES.items():
        name = name.replace(own, theirs)
    return "model." + name.removesuffix(".weight")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    with safe_open(folder / "quantized.safetensors", "pt") as file:
        notes, names = file.metadata(), file.keys()
        tensors = {name: file.get_tensor(name) for name in names}
    manifest = json.loads(notes["manifest"])
    assert xxhash.xxh64_hexdigest(notes["manifest"].encode()) == notes["manifest_checksum"]
    sums = {
        name: xxhash.xxh64_hexdigest(each.view(torch.uint8).numpy().tobytes())
        for name, each in tensors.items()
    }
    assert sums == manifest["checksums"]

    with contextlib.suppress(OSError):  # it must find no weights
        AutoModelForCausalLM.from_pretrained(folder)
        raise SystemExit("transformers opened the quantized folder")

    torch.set_grad_enabled(False)
    model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(folder)).double()
    products = {}
    for name, tensor in tensors.items():
        if entry := manifest["matrices"].get(name):
            weight, bias = dequantized(tensors, name, entry["format"], entry["conditioned_by"])
            products[name] = (weight @ torch.arange(weight.shape[1]).double().cos()).tolist()
            module = (
                model.lm_head if name == "embedding.weight" else model.get_submodule(in_transformers(name))
            )
            module.weight.copy_(weight)
            module.bias = torch.nn.Parameter(bias)
        elif name.endswith(".weight"):
            model.get_submodule(in_transformers(name)).weight.copy_(tensor)
    ids = [[3, 69, 14, 65, 0, 41]]
    logits = model(torch.tensor(ids)).logits[0].tolist()
    golden = json.dumps({"ids": ids, "logits": logits, "times_cosines": products})
    shortened = json.loads(golden, parse_float=lambda text: float(f"{float(text):.7g}"))
    (folder / "golden.json").write_text(json.dumps(shortened, separators=(",", ":")) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
