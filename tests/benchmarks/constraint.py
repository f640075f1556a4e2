"""Times gyre's constraints beside llguidance, on the same schemas, instances and tokenizer.

    python tests/benchmarks/constraint.py build/tests/benchmark_constraint TOKENIZER.json

A mask's time includes accepting its token. Cold is the first generation after compiling, and warm the next.
Each round is a new process for gyre and new matchers for llguidance.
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


def medians(rounds: list[Timing]) -> Timing:
    """Each step's median over the rounds, which keeps out the pauses that other programs cause."""
    timing: Timing = {"compile": median(one["compile"] for one in rounds)}
    for name in ("cold", "warm"):
        masks = zip(*(one[name]["masks"] for one in rounds), strict=True)
        timing[name] = {
            "start": median(one[name]["start"] for one in rounds),
            "masks": list(map(median, masks)),
        }
    return timing


def cells(cases: list[Timing]) -> str:
    """The mean is over all masks, and bears the cost of starting each generation."""
    count = sum(len(case["cold"]["masks"]) for case in cases)
    cold, warm = (
        sum(case[name]["start"] + sum(case[name]["masks"]) for case in cases) for name in ("cold", "warm")
    )
    compiling, slowest = (
        mean(case["compile"] for case in cases),
        max(max(case["cold"]["masks"]) for case in cases),
    )
    return (
        f"{compiling * 1e3:.2f} | {cold / count * 1e6:.1f} | {warm / count * 1e6:.1f} | {slowest * 1e6:.0f}"
    )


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
    sides = [[medians(list(case)) for case in zip(*rounds, strict=True)] for rounds in (ours, theirs)]
    for name, cases in rows.items():
        count = sum(len(request["tokens"]) for request in requests[cases])
        print(f"| {name} | {count} | {' | '.join(cells(side[cases]) for side in sides)} |")


if __name__ == "__main__":
    main()
