"""Times gyre and PyTorch in turns, both in f32 unless the checkpoint is in half precision for gyre."""

import argparse
import statistics
import sys
import timeit
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import torch
from harness import GyreBench, Machine, Row, compare, make_timing_parser, run_json
from torch.nn import functional
from work import Cost, Shape, Work

sys.path.append(str(Path(__file__).resolve().parents[1] / "reference"))
import native_model  # noqa: E402

DECODE = Work(generate=64)
FORWARD = Work(prompt=512, all_logits=True)
# model, work, target, timed runs a turn
MODEL_ROWS = [
    ("spec-1m-dense", DECODE, 15, 9),
    ("spec-1m-top2", DECODE, 15, 9),
    ("spec-1m-dense", FORWARD, 2, 15),
    ("spec-1m-top2", FORWARD, 2, 15),
    ("spec-27m-dense", DECODE, 3, 3),
    ("spec-27m-top2", DECODE, 3, 3),
    ("spec-27m-dense", FORWARD, 1.4, 5),
    ("spec-27m-top2", FORWARD, 1.4, 5),
    ("llama-135m", DECODE, 5, 1),
]
SWIGLU_TARGETS = {1: 2, 16: 1.5, 512: 1.1}  # by rows


@torch.inference_mode()
def rate_of(call: Callable[[], object], tokens: int, repeats: int) -> float:
    """Median tokens/s, after one call to warm up."""
    return tokens / statistics.median(timeit.repeat(call, number=1, repeat=1 + repeats)[1:])


@lru_cache(maxsize=1)
def load(folder: Path) -> Any:
    if folder.name.startswith("spec"):
        return native_model.load(folder)
    from transformers import AutoModelForCausalLM  # slow to import

    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


def model_rate(folder: Path, work: Work, repeats: int, padding: int = 0) -> float:
    """Each sequence of a prompt has `padding` masked positions before it, which do not count."""
    model = load(folder)
    ids = torch.randint(Shape.of(folder).vocabulary, (work.batch, padding + work.positions))
    mask = (torch.arange(ids.shape[1]) >= padding).expand_as(ids) if padding else None

    def decode() -> None:
        past = None
        for token in ids.split(1, dim=1):
            past = model(token, past_key_values=past, use_cache=True).past_key_values

    return rate_of(partial(model, ids, mask) if work.prompt else decode, work.tokens, repeats)


def calls_rate(options: argparse.Namespace, repeats: int, *arguments: object) -> float:
    return float(run_json(options.tools / "benchmark_calls", options.threads, repeats, *arguments)["rate"])


def padded_row(options: argparse.Namespace) -> Row:
    folder, visible, padding, repeats = options.models / "spec-27m-top2", 64, 64, 3
    work = Work(prompt=visible, batch=16, all_logits=True)

    def limit() -> float:
        weight_bytes = (folder / "model.safetensors").stat().st_size
        cost = Shape.of(folder).cost(work, weight_bytes, cache_number_bytes=4, weights="stored")
        return Machine(options.tools, options.threads).limit(cost, weight_bytes)

    return Row(
        f"{folder.name} batch {work.batch} x {padding + visible}, half padding",
        2.2,
        partial(calls_rate, options, repeats, "padded", folder, work.batch, padding, visible),
        partial(model_rate, folder, work, repeats, padding),
        limit,
    )


def swiglu_row(options: argparse.Namespace, rows: int) -> Row:
    width, hidden, pool_width = 512, 1365, 2048
    parameters, repeats = 3 * width * hidden, 15 + 5000 // rows

    def pytorch_rate() -> float:
        x = torch.randn(rows, width)
        gate, value = torch.randn(2, width, pool_width) / 50
        out = torch.randn(pool_width, width) / 50

        def swiglu() -> torch.Tensor:
            return (functional.silu(x @ gate[:, :hidden]) * (x @ value[:, :hidden])) @ out[:hidden]

        return rate_of(swiglu, rows, repeats)

    cost = Cost(rows, f32_operations=2 * rows * parameters, integer_operations=0, bytes_read=4 * parameters)
    return Row(
        f"budget_swiglu [{rows}, {width}]",
        SWIGLU_TARGETS[rows],
        partial(calls_rate, options, repeats, "swiglu", rows, width, hidden, pool_width),
        pytorch_rate,
        partial(Machine(options.tools, options.threads).limit, cost, cost.bytes_read),
    )


def table(options: argparse.Namespace) -> Iterator[Row]:
    for model, work, target, repeats in MODEL_ROWS:
        # Turns of about equal length: in a run of some milliseconds the second CPU has not yet got going.
        gyre = GyreBench(options, model, work, round(repeats * target))
        pytorch = partial(model_rate, options.models / model, work, repeats)
        yield Row(f"{model} {work}", target, gyre.rate, pytorch, gyre.limit)
    yield padded_row(options)
    for rows in SWIGLU_TARGETS:
        yield swiglu_row(options, rows)


def main() -> None:
    options = make_timing_parser(__doc__).parse_args()
    torch.set_num_threads(options.threads)
    compare(table(options), f"PyTorch {torch.__version__.partition('+')[0]}", options)


if __name__ == "__main__":
    main()
