"""Writes tests/fixtures/files: one tiny native model, saved in each way that training code saves one."""

import argparse
import collections
import json
from pathlib import PurePosixPath

import numpy as np
import torch
from families import EAGER, IDS, randomize
from kernel_fixtures import FIXTURES, Case, write_fixture
from native_model import FfnSettings, Transformer, save
from safetensors.torch import save_file
from torch import Tensor
from transformers import AutoModelForCausalLM

FOLDER = FIXTURES / "files"
CONFIG: Case = {"vocab_size": 11, "d_model": 8, "layers": 1, "heads": 2, "hidden": 15, "ffn": "top2"}
CONFIG["aux_coefficient"] = 0.01


class Call:
    """Unpickling one would call print."""

    def __reduce__(self) -> tuple[object, tuple[str]]:
        return print, ("executed",)


class Subclass(Tensor):
    pass


def with_attributes(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """Tensors with an attribute, of a subclass, or both and a Parameter: each has a wrapper in the pickle."""
    marked = {}
    for index, (name, tensor) in enumerate(state.items()):
        marked[name] = [tensor.clone(), tensor.as_subclass(Subclass), torch.nn.Parameter(tensor)][index % 3]
        vars(marked[name])["note"] = index
    return marked


def write_sample(model: Transformer, folder: str) -> None:
    ids = torch.tensor(IDS).view(2, -1)
    write_fixture(
        FOLDER / folder / "sample.json",
        {"input_ids": ids, "logits": model(ids).logits.double().round(decimals=7)},
    )


def as_views(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """The same values, none of them in a storage of its own and row-major."""
    views = {}
    flat = torch.cat([tensor.flatten() for tensor in state.values()])
    parts = flat.split([tensor.numel() for tensor in state.values()])
    for index, ((name, tensor), part) in enumerate(zip(state.items(), parts, strict=True)):
        views[name] = [
            part.view_as(tensor),
            tensor.t().contiguous().t(),
            tensor.repeat_interleave(3, -1)[..., 1::3],
            torch.cat([tensor, tensor], -1)[..., tensor.shape[-1] :],
        ][index % 4]
    views["norm.weight"] = state["norm.weight"][:1].clone().expand(CONFIG["d_model"])
    return views


def write_archives(model: Transformer) -> None:
    state = model.state_dict()
    norms = model.norm.parameters()
    optimizer = torch.optim.AdamW(norms, lr=0)
    model.norm.weight.grad = torch.ones_like(model.norm.weight)
    optimizer.step()
    extras = {
        "optimizer": optimizer.state_dict(),
        "rng": torch.arange(4, dtype=torch.uint8),
        "oddities": [
            np.float32(1),
            {1},
            frozenset({2}),
            b"\xff",
            bytearray(2),
            -(2**70),
            torch.device("cpu"),
            Call(),
        ],
    }
    config = CONFIG | {
        "out": PurePosixPath("runs"),
        "betas": (0.9, 0.95),
        "seed": 2**40,
        "clip": float("inf"),
    }
    types = (torch.float64, torch.float16, torch.bfloat16)
    archives = {
        "state_dict": state,
        "parameters": dict(model.named_parameters()),
        "views": as_views(state),
        "attributes": with_attributes(state),
        "types": {name: tensor.to(types[index % 3]) for index, (name, tensor) in enumerate(state.items())},
        "training": {"model": state, "config": config, "step": 300, **extras},
        "several": {"student": state, "teacher": {"norm.weight": state["norm.weight"]}},
        "module": model.norm,
        "float8": {"embedding.weight": state["embedding.weight"].to(torch.float8_e4m3fn)},
    }
    for name, content in archives.items():
        torch.save(content, FOLDER / "native" / f"{name}.pt")
    wrapped = collections.OrderedDict((f"module.{name}", tensor) for name, tensor in state.items())
    arguments = argparse.Namespace(model=argparse.Namespace(**config), lr=0.1)
    torch.save(
        {"net": wrapped, "args": arguments, **extras}, FOLDER / "native/protocol5.pt", pickle_protocol=5
    )
    torch.save({}, FOLDER / "native/legacy.pt", _use_new_zipfile_serialization=False)


def write_variant() -> None:
    """A layer that differs from its preset where no shape shows it, under other tensor names."""
    model = Transformer(CONFIG, FfnSettings((2, 5, 3, 3), torch.relu, top_k=2, renormalize=False))
    randomize(model)
    tensors = {
        name.replace("ffn.", "moe.")
        .replace("router", "gate")
        .replace(".up", ".fc1")
        .replace(".down", ".fc2"): tensor
        for name, tensor in model.named_parameters()
    }
    write_sample(model, "relu_variant")
    save_file(tensors, FOLDER / "relu_variant/model.safetensors")
    (FOLDER / "relu_variant/config.json").write_text(json.dumps(CONFIG, indent=2) + "\n")


@torch.no_grad()
def main() -> None:
    torch.manual_seed(0)
    model = Transformer(CONFIG)
    randomize(model)
    model.norm.weight.fill_(1.25)  # so that one number, expanded, can stand for it
    save(model, FOLDER / "native")
    write_sample(model, "native")
    write_archives(model)
    write_variant()
    llama = AutoModelForCausalLM.from_pretrained(FIXTURES / "families/llama", **EAGER)
    llama.save_pretrained(FOLDER / "shards", max_shard_size="3KB")


if __name__ == "__main__":
    main()
