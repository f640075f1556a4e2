"""Times gyre in turns with ik_llama.cpp, llama.cpp, OpenVINO and PyTorch, each at its best for the row."""

import argparse
import os
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import openvino_peer
import pytorch_peer
import torch
from harness import GyreBench, Machine, Row, compare, make_parser, run, run_json
from llama_cpp import FILE_TYPES, Peer, Settings, search
from work import Cost, Shape, Work

Peers = dict[str, Callable[[], float]]

PROMPT = Work(prompt=512)
DECODE = Work(generate=64)
SHORT_DECODE = Work(generate=32)
FORWARD = Work(prompt=512, all_logits=True)

# What --search and repeated trials of its leaders found on AMD Zen 3 and Zen 5.
QUANTISED_KEYS = Settings(keys="q8_0")
SMALL_BATCHES = Settings(keys="q8_0", micro_batch=256)
QUANTISED_CACHE = Settings(keys="q8_0", values="q8_0")
REPACKED_ROWS = Settings("Q8_K_R8", keys="q8_0")
FLASH = Settings()
NO_FLASH = Settings(switches="-mqkv -rtr")
PLAIN_CANDIDATES = [FLASH, NO_FLASH]  # llama.cpp's

# model, weights or "bf16" for that arithmetic, work, target, timed runs a turn, ik_llama.cpp's candidates
LLAMA_ROWS = [
    ("llama-135m", "stored", PROMPT, None, 2, [FLASH]),
    ("llama-135m", "stored", DECODE, 1.5, 1, [NO_FLASH]),
    ("llama-135m", "bf16", PROMPT, 2, 2, [FLASH, Settings("BF16")]),
    ("llama-135m", "bf16", DECODE, 1.5, 1, [NO_FLASH, replace(NO_FLASH, file_type="BF16")]),
    ("llama-135m", "q8", PROMPT, 2.5, 3, [QUANTISED_KEYS, SMALL_BATCHES, REPACKED_ROWS]),
    ("llama-135m", "q8", Work(prompt=4096), 2.5, 1, [QUANTISED_KEYS, QUANTISED_CACHE, REPACKED_ROWS]),
    ("llama-135m", "q8", DECODE, 1.5, 3, [NO_FLASH]),
    ("llama-135m", "q8", Work(generate=32, depth=4096), 2.2, 1, [QUANTISED_CACHE]),
    ("llama-135m", "q8", Work(generate=16, batch=16), 3, 3, [QUANTISED_CACHE, FLASH, REPACKED_ROWS]),
    ("llama-135m", "q4", PROMPT, 2.5, 3, [QUANTISED_KEYS, QUANTISED_CACHE]),
    ("llama-135m", "q4", DECODE, 2, 3, [NO_FLASH]),
    ("llama-12m", "q8", PROMPT, 2.5, 20, [QUANTISED_KEYS, SMALL_BATCHES, REPACKED_ROWS]),
    ("llama-12m", "q8", DECODE, 2, 40, [FLASH, NO_FLASH, REPACKED_ROWS]),
    ("moe-350m", "q8", PROMPT, 2.5, 3, [QUANTISED_KEYS, QUANTISED_CACHE]),
    ("moe-350m", "q8", DECODE, 1.5, 3, [NO_FLASH]),
    ("llama-600m", "q8", PROMPT, 2.5, 1, [replace(QUANTISED_KEYS, switches="-fa -mqkv"), REPACKED_ROWS]),
    ("llama-600m", "q8", SHORT_DECODE, 1.4, 1, [NO_FLASH]),
    ("llama-600m", "q4", PROMPT, 2.5, 1, [QUANTISED_KEYS]),
    ("llama-600m", "q4", SHORT_DECODE, 1.7, 1, [NO_FLASH]),
]

# Against PyTorch in f32: model, work, target, timed runs a turn
NATIVE_ROWS = [
    *((f"spec-1m-{ffn}", DECODE, 15, 9) for ffn in ("dense", "top2")),
    *((f"spec-1m-{ffn}", FORWARD, 2, 15) for ffn in ("dense", "top2")),
    *((f"spec-27m-{ffn}", DECODE, 4, 2) for ffn in ("dense", "top2")),
    *((f"spec-27m-{ffn}", FORWARD, 2, 3) for ffn in ("dense", "top2")),
]


@dataclass
class PeerBench:
    """The peer's side of a row. The candidate that wins its first turn takes the others."""

    peer: Peer
    gyre: GyreBench
    candidates: list[Settings]
    search: bool

    def measure(self, settings: Settings) -> float:
        return self.peer.rate(self.gyre.model, settings, self.gyre.work, self.gyre.repeats)

    def rate(self) -> float:
        if self.search:
            self.candidates += search(self.measure, self.candidates[0], FILE_TYPES[self.gyre.weights])
            self.search = False
        rates = {settings: self.measure(settings) for settings in self.candidates}
        self.candidates = [max(rates, key=rates.__getitem__)]
        return max(rates.values())


def llama_peers(options: argparse.Namespace, gyre: GyreBench, candidates: list[Settings]) -> Peers:
    peers: Peers = {}
    file_types = FILE_TYPES[gyre.weights]
    plain = [*PLAIN_CANDIDATES, *[Settings("BF16")] * (gyre.arithmetic == "bf16")]
    for name, programs, own in ("ik_llama.cpp", options.ik, candidates), ("llama.cpp", options.llama, plain):
        typed = [
            each if each.file_type in file_types else replace(each, file_type=file_types[0]) for each in own
        ]
        if programs:
            peer = Peer(programs, options.models, options.threads, fork=name == "ik_llama.cpp")
            peers[name] = PeerBench(peer, gyre, typed, options.search).rate
    return peers


def llama_rows(options: argparse.Namespace) -> Iterator[Row]:
    for model, precision, work, target, repeats, candidates in LLAMA_ROWS:
        if options.model and model != "llama-135m":
            continue
        weights, arithmetic = ("stored", "bf16") if precision == "bf16" else (precision, "exact")
        gyre = GyreBench(options, options.model or model, work, repeats, weights, "f16", arithmetic)
        folder, exact = options.models / gyre.model, precision == "stored"
        peers = llama_peers(options, gyre, candidates)
        if weights == "stored":
            dtype = torch.float32 if exact else torch.bfloat16
            peers["PyTorch"] = partial(pytorch_peer.model_rate, folder, work, 1, dtype)
        if work.prompt and not model.startswith("moe"):
            settings = (folder, weights, work.prompt, exact, options.threads, repeats)
            peers["OpenVINO"] = partial(openvino_peer.prompt_rate, *settings)
        name = f"{gyre.model} {precision} {work}"
        yield Row(name, None if options.model else target, gyre.rate, peers, gyre.limit)
        if exact and work.prompt and os.environ.get("GYRE_INSTRUCTION_SET") == "amx":
            vectors = replace(gyre, instruction_set="avx512_vnni")
            yield Row(f"{name}, amx", 2, gyre.rate, {"gyre on avx512_vnni": vectors.rate}, gyre.limit)


def start_row(options: argparse.Namespace) -> Row:
    """From the start of the process to its end, with one token generated; the files are in memory."""
    model, prompt = "smollm2", "Once upon a time"

    def start_gyre() -> None:
        settings = ["--weights", "q8", "--cache", "f16", "--threads", options.threads]
        run(
            options.gyre, "generate", options.models / model, *settings, "--prompt", prompt, "--max-tokens", 1
        )

    def start_peer() -> None:
        settings = Settings("Q8_0", "-fa -rtr")
        peer = Peer(options.ik, options.models, options.threads)
        peer.call("llama-cli", model, settings, "-c", 256, "--no-warmup", "-p", prompt, "-n", 1)

    return Row(
        f"{model} q8 load to first token, starts/s",
        0.5,
        lambda: 1 / min(timeit.repeat(start_gyre, number=1, repeat=2)),
        {"ik_llama.cpp": lambda: 1 / min(timeit.repeat(start_peer, number=1, repeat=2))},
    )


def calls_rate(options: argparse.Namespace, repeats: int, *arguments: object) -> float:
    return float(run_json(options.tools / "benchmark_calls", options.threads, repeats, *arguments)["rate"])


def padded_row(options: argparse.Namespace) -> Row:
    folder, visible, padding, repeats = options.models / "spec-27m-top2", 64, 64, 3
    work = Work(prompt=visible, batch=16, all_logits=True)

    def limit() -> float:
        weight_bytes = (folder / "model.safetensors").stat().st_size
        cost = Shape.of(folder).cost(work, weight_bytes, cache_number_bytes=4, kind="f32")
        return Machine(options.tools, options.threads).limit(cost, weight_bytes)

    return Row(
        f"{folder.name} batch {work.batch} x {padding + visible}, half padding",
        2.2,
        partial(calls_rate, options, repeats, "padded", folder, work.batch, padding, visible),
        {"PyTorch": partial(pytorch_peer.model_rate, folder, work, repeats, padding=padding)},
        limit,
    )


def swiglu_row(options: argparse.Namespace, rows: int) -> Row:
    width, hidden, pool_width = 512, 1365, 2048
    parameters, repeats = 3 * width * hidden, 15 + 5000 // rows
    cost = Cost(rows, {"f32": 2 * rows * parameters}, bytes_read=4 * parameters)
    return Row(
        f"budget_swiglu [{rows}, {width}]",
        2,
        partial(calls_rate, options, repeats, "swiglu", rows, width, hidden, pool_width),
        {"PyTorch": partial(pytorch_peer.swiglu_rate, rows, width, hidden, pool_width, repeats)},
        partial(Machine(options.tools, options.threads).limit, cost, cost.bytes_read),
    )


def table(options: argparse.Namespace) -> Iterator[Row]:
    yield from llama_rows(options)
    if options.model:
        return
    if options.ik:
        yield start_row(options)
    for model, work, target, repeats in NATIVE_ROWS:
        # Turns of about equal length: in a run of some milliseconds the second CPU has not yet got going.
        gyre = GyreBench(options, model, work, repeats * target)
        pytorch = partial(pytorch_peer.model_rate, options.models / model, work, repeats)
        yield Row(f"{model} {work}", target, gyre.rate, {"PyTorch": pytorch}, gyre.limit)
    yield padded_row(options)
    for rows in (1, 16, 512):
        yield swiglu_row(options, rows)


def add_peer_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tools", type=Path, required=True, help="the folder of the benchmark_* programs")
    parser.add_argument("--ik", type=Path, help="the folder of ik_llama.cpp's programs")
    parser.add_argument("--llama", type=Path, help="the folder of llama.cpp's programs")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each side takes at a row")
    parser.add_argument("--search", action="store_true", help="search the settings of those two again")


def main() -> None:
    parser = make_parser(__doc__)
    add_peer_options(parser)
    parser.add_argument("--model", help="run llama-135m's rows on this model instead: smollm2, llama-70m")
    parser.add_argument("--svg", type=Path, help="write a chart of the ratios")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    results = compare(table(options), options)
    if options.svg:
        from chart import write_chart  # only this needs matplotlib

        threads = f"{options.threads} thread{'s' * (options.threads > 1)}"
        write_chart(results, f"gyre's speed as a multiple of the best peer's, {threads}", options.svg)


if __name__ == "__main__":
    main()
