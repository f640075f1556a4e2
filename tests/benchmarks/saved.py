"""Times the quantized folders of SmolLM2 that accuracy.py leaves: how soon they start, how fast they run."""

import argparse
import timeit
from collections.abc import Callable, Iterator
from functools import partial

from harness import GyreBench, Row, compare, make_parser, run, run_json
from llama_cpp import Peer, Settings
from speed import DECODE, PROMPT, add_peer_options

MODEL = "smollm2"
PEER_TYPES = {"q4": ["Q4_0"], "q6": ["Q4_K_M", "Q6_0"], "q8": ["Q8_0"]}
FIRST_WORDS = "Once upon a time"


def first_token(options: argparse.Namespace, weights: str) -> list[object]:
    settings = ["--cache", "f16", "--threads", options.threads, "--prompt", FIRST_WORDS, "--max-tokens", 1]
    return [options.gyre, "generate", options.models / f"{MODEL}.gyre.{weights}", *settings]


def starts_per_second(start: Callable[[], object]) -> float:
    """From the start of the process to its end; the files are in memory."""
    return 1 / min(timeit.repeat(start, number=1, repeat=3))


def rows(options: argparse.Namespace) -> Iterator[Row]:
    peer = Peer(options.ik, options.models, options.threads)
    for weights, file_types in PEER_TYPES.items():
        repacking = [Settings(file_type, "-fa -rtr") for file_type in file_types]
        arguments = ["-c", 256, "--no-warmup", "-p", FIRST_WORDS, "-n", 1]
        start_peer = partial(peer.call, "llama-cli", MODEL, repacking[0], *arguments)
        yield Row(
            f"{weights} first token, starts/s",
            2,
            partial(starts_per_second, partial(run, *first_token(options, weights))),
            {f"ik_llama.cpp {file_types[0]}": partial(starts_per_second, start_peer)},
        )
        for work in (PROMPT, DECODE) if weights == "q6" else ():  # speed.py has the other formats
            saved = GyreBench(options, f"{MODEL}.gyre.{weights}", work, 3, weights, "f16")
            peers = {
                f"ik_llama.cpp {each.file_type}": partial(peer.rate, MODEL, each, work, 3)
                for each in repacking
            }
            yield Row(f"{weights} {work}", None, saved.rate, {**peers})


def print_cost_of_calibration(options: argparse.Namespace) -> None:
    for weights in PEER_TYPES:
        folders = [options.models / MODEL, options.models / f"{MODEL}.gyre.{weights}"]
        for work, ratio in run_json(
            options.tools / "benchmark_calibrated", *folders, options.threads
        ).items():
            verdict = f"at least 0.97{' (missed)' * (ratio < 0.97)}"
            print(f"{weights} {work}: calibrated, {ratio:.3f} of its speed when rounded at load; {verdict}")


def print_memory(options: argparse.Namespace) -> None:
    for weights in PEER_TYPES:
        report = run("/usr/bin/time", "-f", "%M", *first_token(options, weights))
        peak = 1024 * next(int(line) for line in report.splitlines() if line.isdigit())
        size = (options.models / f"{MODEL}.gyre.{weights}" / "quantized.safetensors").stat().st_size
        verdict = f"{peak / size:.2f} times its file; at most 1.1{' (missed)' * (peak > 1.1 * size)}"
        print(f"{weights}: the process peaks at {peak / 1e6:.1f} MB, {verdict}")


def main() -> None:
    parser = make_parser(__doc__)
    add_peer_options(parser)
    options = parser.parse_args()
    compare(rows(options), options)
    print()
    print_cost_of_calibration(options)
    print_memory(options)


if __name__ == "__main__":
    main()
