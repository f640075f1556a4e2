"""Holds `gyre train` to PyTorch over whole runs.

real_training.py GYRE follow TEXT     200 steps of each FFN kind, from the same weights on the same batches
real_training.py GYRE lora MODEL      teaches a downloaded chat model a format; PEFT then loads the adapter
real_training.py GYRE families        transformers loads what a run from each family's config wrote
"""

import argparse
import csv
import json
import math
import random
import subprocess
import tempfile
import time
from pathlib import Path

import numpy
import peft
import torch
from families import EAGER, FOLDER, IDS
from family_cases import FAMILIES, NO_BACKWARD_PASS
from native_model import FFN_KINDS, Transformer, load, save
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional
from transformers import AutoModelForCausalLM, AutoTokenizer

STEPS, BATCH, CONTEXT, WARMUP, RATE = 200, 16, 128, 20, 1e-3
SIZES = {"vocab_size": 256, "d_model": 128, "layers": 2, "heads": 4, "hidden": 514, "aux_coefficient": 0.01}
THINGS = ["cats", "rivers", "bread", "music", "trains", "snow", "books", "bees"]
THINGS += ["tea", "bridges", "gardens", "clocks", "maps", "owls", "salt", "wind"]
QUESTIONS = [
    "Tell me about {}.",
    "What do you know about {}?",
    "Why do people like {}?",
    "Describe {} briefly.",
]


def call(*command: object) -> str:
    return subprocess.run(
        [str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def logits_of(gyre: str, ids: list[int], scratch: Path, *model: object) -> Tensor:
    (scratch / "request.json").write_text(json.dumps({"input_ids": [ids]}))
    call(gyre, "forward", *model, scratch / "request.json", "--save", scratch / "logits.safetensors")
    return load_file(scratch / "logits.safetensors")["logits"]


def mix_bits(x: int) -> int:
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        x %= 1 << 64
        x = (x ^ x >> shift) * factor % (1 << 64)
    return x ^ x >> 31


def shuffled(index: int, count: int, key: int) -> int:
    """The order of gyre's batches."""
    half = (count.bit_length() + 1) // 2
    mask = (1 << half) - 1
    while True:
        for turn in range(1, 9):
            index = (index & mask) << half | (
                index >> half ^ mix_bits(mix_bits(key + turn) + (index & mask))
            ) & mask
        if index < count:
            return index


def pytorch_losses(model: Transformer, rows: Tensor) -> list[float]:
    parameters = list(model.parameters())
    groups = [
        {"params": [p for p in parameters if p.ndim == n], "weight_decay": 0.1 * (n - 1)} for n in (1, 2)
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.95))
    key = mix_bits(mix_bits(1) + 1)
    order = [shuffled(shuffled(index, len(rows), key), len(rows), 0) for index in range(len(rows))]
    losses = []
    for step, batch in enumerate(rows[order].split(BATCH), start=1):
        output = model(batch[:, :-1])
        loss = functional.cross_entropy(output.logits.flatten(0, 1), batch[:, 1:].flatten())
        optimizer.zero_grad()
        (loss + output.aux_loss).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        cosine = 0.1 + 0.45 * (1 + math.cos(math.pi * (step - WARMUP) / (STEPS - WARMUP)))
        for group in optimizer.param_groups:
            group["lr"] = RATE * (step / WARMUP if step <= WARMUP else cosine)
        optimizer.step()
        losses.append(loss.item())
    return losses


def follow(gyre: str, text: Path, scratch: Path) -> bool:
    rows = torch.tensor(list(text.read_bytes()[: STEPS * BATCH * (CONTEXT + 1)])).view(STEPS * BATCH, -1)
    numpy.save(scratch / "ids.npy", rows.numpy())
    worst = []
    for kind in FFN_KINDS:
        torch.manual_seed(1)
        model = Transformer({**SIZES, "ffn": kind})
        save(model, scratch / "start")
        settings = ["--steps", STEPS, "--batch", BATCH, "--context", CONTEXT, "--warmup", WARMUP]
        settings += ["--learning-rate", RATE, "--held-out", 0]
        call(gyre, "train", scratch / "start", scratch / "ids.npy", "--out", scratch / kind, *settings)
        ours = [float(line["loss"]) for line in csv.DictReader((scratch / kind / "log.csv").open())]
        theirs = pytorch_losses(model, rows)
        worst.append(max(abs(own / other - 1) for own, other in zip(ours, theirs, strict=True)))
        loaded = load(scratch / kind)(rows[:1]).logits
        gap = (logits_of(gyre, rows[0].tolist(), scratch, scratch / kind) - loaded).abs().max()
        print(
            f"{kind}: {theirs[0]:.3f} to {theirs[-1]:.3f}, followed to {worst[-1]:.4%}; logits to {gap:.1e}"
        )
    return max(worst) < 0.01


def lora(gyre: str, base: Path, scratch: Path) -> bool:
    """The format is a line of JSON that names the topic, and then a fixed farewell."""
    chats = [
        [
            {"role": "user", "content": question.format(thing)},
            {"role": "assistant", "content": f'{{"topic": "{thing}"}}\nOver and out.'},
        ]
        for thing in THINGS
        for question in QUESTIONS
    ]
    random.Random(1).shuffle(chats)
    (scratch / "chats.jsonl").write_text("".join(json.dumps({"messages": chat}) + "\n" for chat in chats))
    start = time.monotonic()
    settings = ["--lora", 8, "--steps", 40, "--batch", 4, "--learning-rate", 1e-3]
    print(call(gyre, "train", base, scratch / "chats.jsonl", "--out", scratch / "adapter", *settings), end="")
    print(f"trained in {time.monotonic() - start:.0f} s")

    tokenizer = AutoTokenizer.from_pretrained(base)
    asked = [{"role": "user", "content": "What can you say about volcanoes?"}]
    prompt = tokenizer.apply_chat_template(asked, add_generation_prompt=True, tokenize=False)
    replies = []
    for adapter in ([], ["--adapter", scratch / "adapter"]):
        options = ["--prompt", prompt, "--temperature", 0, "--max-tokens", 24, "--json"]
        replies.append(json.loads(call(gyre, "generate", base, *adapter, *options))["text"])
    print(f"before: {replies[0]!r}\nafter: {replies[1]!r}")

    ids = tokenizer.encode(prompt + replies[1])
    model = peft.PeftModel.from_pretrained(
        AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32), scratch / "adapter"
    )
    theirs = model(torch.tensor([ids])).logits
    gap = (logits_of(gyre, ids, scratch, base, "--adapter", scratch / "adapter") - theirs).abs().max()
    print(f"PEFT's logits, of up to {theirs.abs().max():.1f}, differ by {gap:.1e}")
    return bool(gap < 1e-3 and replies[1] == '{"topic": "volcanoes"}\nOver and out.')


def families(gyre: str, scratch: Path) -> bool:
    numpy.save(scratch / "ids.npy", numpy.array(IDS))
    gaps = []
    for family in [each for each in FAMILIES if each not in NO_BACKWARD_PASS]:
        run, adapter = scratch / family, scratch / f"{family}-adapter"
        settings = [scratch / "ids.npy", "--steps", 5, "--batch", 1, "--learning-rate", 0.05]
        call(gyre, "train", FOLDER / family / "config.json", *settings, "--out", run)
        call(gyre, "train", run, *settings, "--out", adapter, "--lora", 2)
        model = AutoModelForCausalLM.from_pretrained(run, **EAGER)
        gaps.append((logits_of(gyre, IDS, scratch, run) - model(torch.tensor([IDS])).logits).abs().max())
        adapted = peft.PeftModel.from_pretrained(model, adapter)(torch.tensor([IDS])).logits
        gaps.append((logits_of(gyre, IDS, scratch, run, "--adapter", adapter) - adapted).abs().max())
        print(f"{family}: logits differ by {gaps[-2]:.1e}, and with an adapter by {gaps[-1]:.1e}")
    return bool(max(gaps) < 1e-4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("gyre")
    parser.add_argument("check", choices=["follow", "lora", "families"])
    parser.add_argument("path", type=Path, nargs="?")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.check == "families":
            passed = families(arguments.gyre, Path(scratch))
        else:
            check = follow if arguments.check == "follow" else lora
            passed = check(arguments.gyre, arguments.path, Path(scratch))
    raise SystemExit(0 if passed else "missed")


if __name__ == "__main__":
    main()
