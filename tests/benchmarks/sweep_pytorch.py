"""Reads benchmark_sweep's table, and times PyTorch on one thread at the row-major cases that it has."""

import argparse
import re
import timeit
from collections.abc import Callable
from functools import partial

import torch
from harness import print_header, print_line
from torch.nn import functional

TYPES = {"float": torch.float32, "double": torch.float64, "half": torch.float16}


def call_for(
    kernel: str, dtype: torch.dtype, rows: int, width: int, other: int = 0
) -> Callable[[], object] | None:
    """The sizes mean what they do in sweep.cpp. None where PyTorch has no such function."""

    def random(*shape: int) -> torch.Tensor:
        return (torch.randn(shape) / 8).to(dtype)

    x = random(rows, width)
    match kernel:
        case "linear":
            return partial(functional.linear, x, random(other, width))
        case "budget_swiglu":
            gate, value = random(2, width, other * 3 // 2)[:, :, :other]
            out = random(other, width)
            return lambda: (functional.silu(x @ gate) * (x @ value)) @ out
        case "rms_norm":
            return partial(functional.rms_norm, x, [width], random(width))
        case "softmax":
            return partial(x.softmax, -1)
        case "route":
            return lambda: x.topk(other).values.softmax(-1)
        case "causal_attention":
            q, k, v = random(3, 1, width // other, rows, other)
            return partial(functional.scaled_dot_product_attention, q, k, v, is_causal=True)
        case "cached_attention":
            k, v = random(2, 1, width // other, rows, other)
            return partial(functional.scaled_dot_product_attention, k[:, :, -1:], k, v)
    return None


@torch.inference_mode()
def microseconds(call: Callable[[], object]) -> float:
    first = timeit.timeit(call, number=1)
    if first > 0.1:
        return 1e6 * first
    calls = 1 + int(1e-3 / first)
    return 1e6 * sorted(timeit.repeat(call, number=calls, repeat=3))[1] / calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=argparse.FileType(), help="what benchmark_sweep printed; - for input")
    table = parser.parse_args().table.read()
    torch.set_num_threads(1)
    results = []
    for name, kernel, sizes, scalar, ours in re.findall(
        r"\| ((\w+) ([\dx]+) (\w+) row-major) \| (\S+)", table
    ):
        if call := call_for(kernel, TYPES[scalar], *map(int, sizes.split("x"))):
            theirs = microseconds(call)
            results.append((theirs / float(ours), [name, ours, f"{theirs:.2f}"]))
    print_header("case", "gyre, us", "PyTorch, us", "ratio")
    for ratio, cells in sorted(results):
        print_line([*cells, f"{ratio:.2f}x"])


if __name__ == "__main__":
    main()
