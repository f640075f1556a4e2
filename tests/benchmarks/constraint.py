"""Times gyre's constraints beside llguidance, on the same schemas, instances and tokenizer.

    python tests/benchmarks/constraint.py build/tests/benchmark_constraint TOKENIZER.json

A mask's time includes accepting its token. Cold is the first generation after compiling, and warm the next.
Each round is a new process for gyre and new matchers for llguidance; a figure is the median of the rounds.
"""

import argparse
import ctypes
import json
import subprocess
import time
from pathlib import Path
from statistics import mean, median
from typing import Any

import llguidance
from constraint_cases import CASES
from tokenizers import Tokenizer

Timing = dict[str, Any]  # seconds: "compile", and the "start" and "masks" of "cold" and of "warm"


def time_gyre(program: Path, tokenizer: Path, requests: list[dict[str, Any]]) -> tuple[float, list[Timing]]:
    lines = "\n".join(map(json.dumps, requests))
    first, *replies = map(
        json.loads, subprocess.check_output([program, tokenizer], input=lines.encode()).splitlines()
    )
    return first["index"], replies


def time_llguidance(tokenizer: Any, request: dict[str, Any]) -> Timing:
    mask = (ctypes.c_uint32 * -(-tokenizer.vocab_size // 32))()
    address, size = ctypes.addressof(mask), ctypes.sizeof(mask)
    start = time.perf_counter()
    if "regex" in request:
        grammar = llguidance.LLMatcher.grammar_from_regex(request["regex"])
    else:
        grammar = llguidance.LLMatcher.grammar_from_json_schema(request["schema"])
    matcher = llguidance.LLMatcher(tokenizer, grammar)
    timing: Timing = {"compile": time.perf_counter() - start}
    for name in ("cold", "warm"):
        timing[name] = {"start": 0.0, "masks": []}
        for token in request["tokens"]:
            start = time.perf_counter()
            matcher.unsafe_compute_mask_ptr(address, size)
            accepted = matcher.consume_token(token)
            timing[name]["masks"].append(time.perf_counter() - start)
            assert accepted, matcher.get_error()
        matcher.reset()  # keeps the automaton that it has built so far
    return timing


def cells(rounds: list[list[Timing]]) -> str:
    """`rounds` is [round][case]. The mean is over all masks, and bears the cost of starting a generation."""

    def mask(timings: list[Timing], name: str) -> float:
        runs = [timing[name] for timing in timings]
        return float(
            sum(run["start"] + sum(run["masks"]) for run in runs) / sum(len(run["masks"]) for run in runs)
        )

    compiling = median(mean(timing["compile"] for timing in timings) for timings in rounds)
    cold, warm = (median(mask(timings, name) for timings in rounds) for name in ("cold", "warm"))
    slowest = median(max(max(timing["cold"]["masks"]) for timing in timings) for timings in rounds)
    return f"{compiling * 1e3:.2f} | {cold * 1e6:.1f} | {warm * 1e6:.1f} | {slowest * 1e6:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("tokenizer", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()

    encoder = Tokenizer.from_file(str(arguments.tokenizer))
    requests = []
    for rules, instance in CASES.values():
        is_regex = isinstance(rules, str)
        text = instance if is_regex else json.dumps(instance, ensure_ascii=False)
        request = {"regex": rules} if is_regex else {"schema": json.dumps(rules)}
        requests.append({**request, "tokens": encoder.encode(text, add_special_tokens=False).ids})

    peer = llguidance.LLTokenizer(arguments.tokenizer.read_text("utf-8"))
    indexing, ours, theirs = [], [], []
    for _ in range(arguments.rounds):
        seconds, timings = time_gyre(arguments.program, arguments.tokenizer, requests)
        indexing.append(seconds)
        ours.append(timings)
        theirs.append([time_llguidance(peer, request) for request in requests])

    print(f"{encoder.get_vocab_size():,} tokens, which gyre indexes in {median(indexing) * 1e3:.0f} ms\n")
    columns = "compile ms | cold µs | warm µs | slowest µs"
    print(f"| case | masks | gyre: {columns} | llguidance: {columns} |\n|---|" + "--:|" * 9)
    rows = {name: slice(i, i + 1) for i, name in enumerate(CASES)} | {"all": slice(None)}
    for name, cases in rows.items():
        count = sum(len(request["tokens"]) for request in requests[cases])
        sides = (cells([timings[cases] for timings in rounds]) for rounds in (ours, theirs))
        print(f"| {name} | {count} | {' | '.join(sides)} |")


if __name__ == "__main__":
    main()
