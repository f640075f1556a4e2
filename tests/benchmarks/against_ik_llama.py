"""Times gyre and ik_llama.cpp in turns, the peer at its best settings for each row."""

import argparse
import timeit
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from harness import GyreBench, Row, compare, make_timing_parser, run
from ik_llama import FILE_TYPES, Peer, Settings, search
from work import Work

PROMPT = Work(prompt=512)
DECODE = Work(generate=64)
SHORT_DECODE = Work(generate=32)

# What --search and repeated trials of its leaders found on AMD Zen 3 and Zen 5.
QUANTISED_KEYS = Settings(keys="q8_0")
SMALL_BATCHES = Settings(keys="q8_0", micro_batch=256)
QUANTISED_CACHE = Settings(keys="q8_0", values="q8_0")
REPACKED_ROWS = Settings("Q8_K_R8", keys="q8_0")
FLASH = Settings()
NO_FLASH = Settings(switches="-mqkv -rtr")

# model, weights, work, target, timed runs a turn, the peer's candidates
TABLE = [
    ("llama-135m", "q8", PROMPT, 2, 3, [QUANTISED_KEYS, SMALL_BATCHES, REPACKED_ROWS]),
    ("llama-135m", "q8", Work(prompt=4096), 1.7, 1, [QUANTISED_KEYS, QUANTISED_CACHE, REPACKED_ROWS]),
    ("llama-135m", "q8", DECODE, 1.3, 3, [NO_FLASH]),
    ("llama-135m", "q8", Work(generate=32, depth=4096), 2, 1, [QUANTISED_CACHE]),
    ("llama-135m", "q8", Work(generate=16, batch=16), 2.5, 3, [QUANTISED_CACHE, FLASH, REPACKED_ROWS]),
    ("llama-135m", "q4", PROMPT, 2.3, 3, [QUANTISED_KEYS, QUANTISED_CACHE]),
    ("llama-135m", "q4", DECODE, 1.4, 3, [NO_FLASH]),
    ("llama-135m", "stored", DECODE, 1.3, 1, [NO_FLASH]),
    ("llama-12m", "q8", PROMPT, 2, 40, [QUANTISED_KEYS, SMALL_BATCHES, REPACKED_ROWS]),
    ("llama-12m", "q8", DECODE, 2, 70, [FLASH, NO_FLASH, REPACKED_ROWS]),
    ("moe-350m", "q8", PROMPT, 1.9, 3, [QUANTISED_KEYS, QUANTISED_CACHE]),
    ("moe-350m", "q8", DECODE, 1.15, 3, [NO_FLASH]),
    ("llama-600m", "q8", PROMPT, 1.6, 1, [replace(QUANTISED_KEYS, switches="-fa -mqkv"), REPACKED_ROWS]),
    ("llama-600m", "q8", SHORT_DECODE, 1.05, 1, [NO_FLASH]),
    ("llama-600m", "q4", PROMPT, 2, 1, [QUANTISED_KEYS]),
    ("llama-600m", "q4", SHORT_DECODE, 1.35, 1, [NO_FLASH]),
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


def start_row(options: argparse.Namespace, peer: Peer) -> Row:
    """From the start of the process to its end, with one token generated; the files are in memory."""
    model, prompt = "smollm2", "Once upon a time"

    def start_gyre() -> None:
        settings = ["--weights", "q8", "--cache", "f16", "--threads", options.threads]
        run(
            options.gyre, "generate", options.models / model, *settings, "--prompt", prompt, "--max-tokens", 1
        )

    def start_peer() -> None:
        settings = Settings("Q8_0", "-fa -rtr")
        peer.call("llama-cli", model, settings, "-c", 256, "--no-warmup", "-p", prompt, "-n", 1)

    return Row(
        f"{model} q8 load to first token, starts/s",
        0.5,
        lambda: 1 / min(timeit.repeat(start_gyre, number=1, repeat=2)),
        lambda: 1 / min(timeit.repeat(start_peer, number=1, repeat=2)),
    )


def table(options: argparse.Namespace) -> Iterator[Row]:
    peer = Peer(options.peer, options.models, options.threads)
    for model, weights, work, target, repeats, candidates in TABLE:
        if options.model and model != "llama-135m":
            continue
        gyre = GyreBench(options, options.model or model, work, repeats, weights, cache="f16")
        file_types = FILE_TYPES[weights]
        typed = [
            each if each.file_type in file_types else replace(each, file_type=file_types[0])
            for each in candidates
        ]
        theirs = PeerBench(peer, gyre, typed, options.search)
        name = f"{gyre.model} {weights} {work}"
        yield Row(name, None if options.model else target, gyre.rate, theirs.rate, gyre.limit)
    if not options.model:
        yield start_row(options, peer)


def main() -> None:
    parser = make_timing_parser(__doc__)
    parser.add_argument("--peer", type=Path, required=True, help="the folder of ik_llama.cpp's programs")
    parser.add_argument("--model", help="run llama-135m's rows on this model instead: smollm2, llama-70m")
    parser.add_argument("--search", action="store_true", help="search the peer's settings for each row again")
    parser.add_argument("--svg", type=Path, help="write a chart of the ratios")
    options = parser.parse_args()
    results = compare(table(options), "ik_llama.cpp", options)
    if options.svg:
        from chart import write_chart  # only this needs matplotlib

        threads = f"{options.threads} thread{'s' * (options.threads > 1)}"
        write_chart(results, f"gyre's speed as a multiple of ik_llama.cpp's, {threads}", options.svg)


if __name__ == "__main__":
    main()
