"""What the tables share: their options, gyre's side, the machine's limits, alternation and printing."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from work import Cost, Shape, Work

TARGET_THREADS = 2  # the targets hold for this many
STILL_IN_THE_RACE = 0.85  # of the best peer's first turn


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


def is_chosen(name: str, options: argparse.Namespace) -> bool:
    return any(text in name for text in options.only or [""])


@dataclass(frozen=True)
class Machine:
    tools: Path
    threads: int

    def limit(self, cost: Cost, working_set: float) -> float:
        """Tokens/s if arithmetic and reading each ran at its ceiling, and one hid the other."""
        ceiling = run_json(self.tools / "benchmark_limits", self.threads, int(working_set))
        arithmetic = sum(count / ceiling[kind] for kind, count in cost.operations.items())
        return float(cost.tokens / max(arithmetic, cost.bytes_read / ceiling["read"]))


@dataclass
class GyreBench:
    """One piece of work for `gyre bench`."""

    options: argparse.Namespace
    model: str
    work: Work
    repeats: int
    weights: str = "stored"
    cache: str = "f32"
    arithmetic: str = "exact"
    instruction_set: str | None = None  # if not the one that the environment picks
    weight_bytes: int = 0  # known once it has run

    def rate(self) -> float:
        work = self.work
        report = run_json(
            *(["env", f"GYRE_INSTRUCTION_SET={self.instruction_set}"] if self.instruction_set else []),
            *(self.options.gyre, "bench", self.options.models / self.model, "--json"),
            *("--arithmetic", self.arithmetic),
            *("--threads", self.options.threads, "--weights", self.weights, "--cache", self.cache),
            *("--prompt", work.prompt, "--generate", work.generate, "--depth", work.depth),
            *("--batch", work.batch, "--repeats", self.repeats, *["--all-logits"] * work.all_logits),
        )
        self.weight_bytes = report["weight_bytes"]
        return float(report["prompt" if work.prompt else "decode"])

    def limit(self) -> float:
        cache_number_bytes = 2 if self.cache == "f16" else 4
        shape = Shape.of(self.options.models / self.model)
        products = {"q8": "int8", "q4": "int4"}.get(self.weights, "bf16")
        if products == "bf16" and self.arithmetic == "exact":
            products = "f32" if self.model.startswith("spec") else "f32_by_bf16"
        cost = shape.cost(self.work, self.weight_bytes, cache_number_bytes, products)
        machine = Machine(self.options.tools, self.options.threads)
        return machine.limit(cost, working_set=max(cost.bytes_read, self.weight_bytes))


@dataclass(frozen=True)
class Row:
    """Each callable gives a rate: more is faster."""

    name: str
    target: float | None
    gyre: Callable[[], float]
    peers: dict[str, Callable[[], float]]
    limit: Callable[[], float] | None = None
    share_that_suffices: float = 0.85  # of the machine's limit, where the target lies beyond it


@dataclass(frozen=True)
class Result:
    name: str
    target: float | None
    gyre: float
    peer: float
    peer_name: str
    limit: float | None
    share_that_suffices: float
    round_ratios: list[float]
    disturbed: bool  # other programs ran meanwhile, which slows the peers far more than gyre

    @property
    def ratio(self) -> float:
        return self.gyre / self.peer

    def verdict(self) -> str:
        if self.target is None:
            return ""
        reachable = self.share_that_suffices * self.limit / self.peer if self.limit else self.target
        capped = f", capped at {reachable:.2f}x" * (reachable < self.target)
        return f"{self.target:g}x{capped}{' (missed)' * (self.ratio < min(self.target, reachable))}"

    def cells(self) -> list[str]:
        rates = [f"{rate:,.{1 if rate < 100 else 0}f}" for rate in (self.gyre, self.peer)]
        share = f"{self.gyre / self.limit:.0%}" if self.limit else ""
        spread = f"{min(self.round_ratios):.2f} to {max(self.round_ratios):.2f}"
        ratio = f"{self.ratio:.2f}x{' (disturbed)' * self.disturbed}"
        return [self.name, *rates, self.peer_name, ratio, spread, self.verdict(), share]


def print_line(cells: Iterable[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*titles: str) -> None:
    print_line(titles)
    print_line(["---"] + ["---:"] * (len(titles) - 1))


def others_cpu_seconds() -> float:
    """A clock of the CPU time used by all but this process and its children."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])


def time_row(row: Row, options: argparse.Namespace) -> Result:
    """All sides take turns, and the peer with the best median counts. Logs each side's first turn."""
    start, others = time.monotonic(), others_cpu_seconds()
    turns = {name: [rate()] for name, rate in row.peers.items()}
    ours = [row.gyre()]
    early_limit = row.limit() if row.limit else 0  # a ceiling measured at a bad moment would flatter gyre
    print(f"{row.name}:", *(f"{name} {first:,.1f};" for name, [first] in turns.items()), file=sys.stderr)
    [best] = max(turns.values())
    turns = {name: rates for name, rates in turns.items() if rates[0] >= STILL_IN_THE_RACE * best}
    for _ in range(options.rounds - 1):
        for name, rates in turns.items():
            rates.append(row.peers[name]())
        ours.append(row.gyre())
    name = max(turns, key=lambda name: statistics.median(turns[name]))
    return Result(
        name=row.name,
        target=row.target if options.threads == TARGET_THREADS else None,
        gyre=statistics.median(ours),
        peer=statistics.median(turns[name]),
        peer_name=name,
        disturbed=others_cpu_seconds() - others > 0.05 + 0.1 * (time.monotonic() - start),
        limit=max(early_limit, row.limit()) if row.limit else None,
        share_that_suffices=row.share_that_suffices,
        round_ratios=[own / theirs for own, theirs in zip(ours, turns[name], strict=True)],
    )


def compare(rows: Iterable[Row], options: argparse.Namespace) -> list[Result]:
    """Times each chosen row that has a peer, and prints a Markdown table."""
    chosen = [row for row in rows if row.peers and is_chosen(row.name, options)]
    if not chosen or options.rounds < 1:
        raise SystemExit(f"nothing to time with --only {options.only} and --rounds {options.rounds}")
    print_header(
        "work, in tokens/s", "gyre", "best peer", "which", "ratio", "by round", "target", "share of limit"
    )
    results = []
    for row in chosen:
        results.append(time_row(row, options))
        print_line(results[-1].cells())
    return results
