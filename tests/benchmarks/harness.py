"""What the tables share: their options, gyre's side, the machine's limits, alternation and printing."""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from work import Cost, Shape, Work

TARGET_THREADS = 2  # the targets hold for this many


class ProgramFailed(Exception):
    pass


def run(*command: object) -> str:
    """What a program prints. Errors come first, since the peer prints some results there."""
    words = [str(word) for word in command]
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise ProgramFailed(f"{' '.join(words)} ended with {done.returncode}:\n{done.stderr[-2000:]}")
    return f"{done.stderr}\n{done.stdout}"


def last_json(output: str) -> Any:
    """The JSON that ends a program's output."""
    lines = output.splitlines()
    start = max(index for index, line in enumerate(lines) if line == "[" or line.startswith("{"))
    return json.loads("\n".join(lines[start:]))


def run_json(*command: object) -> Any:
    return last_json(run(*command))


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--gyre", required=True, help="the gyre command")
    parser.add_argument("--models", type=Path, required=True, help="the folder that write_models.py filled")
    parser.add_argument("--threads", type=int, default=TARGET_THREADS)
    parser.add_argument("--only", action="append", metavar="TEXT", help="rows with TEXT in their name")
    return parser


def make_timing_parser(description: str | None) -> argparse.ArgumentParser:
    parser = make_parser(description)
    parser.add_argument("--tools", type=Path, required=True, help="the folder of the benchmark_* programs")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each side takes at a row")
    return parser


def is_chosen(name: str, options: argparse.Namespace) -> bool:
    return any(text in name for text in options.only or [""])


@dataclass(frozen=True)
class Machine:
    tools: Path
    threads: int

    def limit(self, cost: Cost, working_set: float) -> float:
        """Tokens/s if arithmetic and reading each ran at its ceiling, and one hid the other."""
        ceiling = measure_ceilings(self, int(working_set))
        arithmetic = cost.f32_operations / ceiling["f32"] + cost.integer_operations / ceiling[cost.integers]
        return float(cost.tokens / max(arithmetic, cost.bytes_read / ceiling["read"]))


@cache
def measure_ceilings(machine: Machine, working_set: int) -> Any:
    return run_json(machine.tools / "benchmark_limits", machine.threads, working_set)


@dataclass
class GyreBench:
    """One piece of work for `gyre bench`."""

    options: argparse.Namespace
    model: str
    work: Work
    repeats: int
    weights: str = "stored"
    cache: str = "f32"
    weight_bytes: int = 0  # known once it has run

    def rate(self) -> float:
        work = self.work
        report = run_json(
            *(self.options.gyre, "bench", self.options.models / self.model, "--json"),
            *("--threads", self.options.threads, "--weights", self.weights, "--cache", self.cache),
            *("--prompt", work.prompt, "--generate", work.generate, "--depth", work.depth),
            *("--batch", work.batch, "--repeats", self.repeats, *["--all-logits"] * work.all_logits),
        )
        self.weight_bytes = report["weight_bytes"]
        return float(report["prompt" if work.prompt else "decode"])

    def limit(self) -> float:
        cache_number_bytes = 2 if self.cache == "f16" else 4
        shape = Shape.of(self.options.models / self.model)
        cost = shape.cost(self.work, self.weight_bytes, cache_number_bytes, self.weights)
        machine = Machine(self.options.tools, self.options.threads)
        return machine.limit(cost, working_set=max(cost.bytes_read, self.weight_bytes))


@dataclass(frozen=True)
class Row:
    """Each callable gives a rate: more is faster."""

    name: str
    target: float | None
    gyre: Callable[[], float]
    peer: Callable[[], float]
    limit: Callable[[], float] | None = None


@dataclass(frozen=True)
class Result:
    name: str
    target: float | None
    gyre: float
    peer: float
    limit: float | None
    round_ratios: list[float]
    disturbed: bool  # other programs ran meanwhile, which slows the peers far more than gyre

    @property
    def ratio(self) -> float:
        return self.gyre / self.peer

    def cells(self) -> list[str]:
        rates = [f"{rate:,.{1 if rate < 100 else 0}f}" for rate in (self.gyre, self.peer)]
        target = f"{self.target:g}x{' (missed)' * (self.ratio < self.target)}" if self.target else ""
        limit = (
            [f"{self.limit / self.peer:.2f}x", f"{self.gyre / self.limit:.0%}"] if self.limit else ["", ""]
        )
        spread = f"{min(self.round_ratios):.2f} to {max(self.round_ratios):.2f}"
        ratio = f"{self.ratio:.2f}x{' (disturbed)' * self.disturbed}"
        return [self.name, *rates, ratio, spread, target, *limit]


def print_line(cells: Iterable[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*titles: str) -> None:
    print_line(titles)
    print_line(["---"] + ["---:"] * (len(titles) - 1))


def others_cpu_seconds() -> float:
    """A clock of the CPU time used by all but this process and its children."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])


def compare(rows: Iterable[Row], peer_name: str, options: argparse.Namespace) -> list[Result]:
    """Alternates the two sides of each chosen row, and prints their medians as a Markdown table."""
    chosen = [row for row in rows if is_chosen(row.name, options)]
    if not chosen or options.rounds < 1:
        raise SystemExit(f"nothing to time with --only {options.only} and --rounds {options.rounds}")
    print_header(
        "work, in tokens/s", "gyre", peer_name, "ratio", "by round", "target", "limit", "share of limit"
    )
    results = []
    for row in chosen:
        start, others = time.monotonic(), others_cpu_seconds()
        turns = [(row.gyre(), row.peer()) for _ in range(options.rounds)]
        disturbed = others_cpu_seconds() - others > 0.05 + 0.1 * (time.monotonic() - start)
        gyre, peer = (statistics.median(side) for side in zip(*turns, strict=True))
        target = row.target if options.threads == TARGET_THREADS else None
        limit = row.limit() if row.limit else None
        ratios = [ours / theirs for ours, theirs in turns]
        results.append(Result(row.name, target, gyre, peer, limit, ratios, disturbed))
        print_line(results[-1].cells())
    return results
