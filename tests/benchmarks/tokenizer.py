"""Holds gyre's tokenizer against `tokenizers`: equal ids on 1 MB of mixed text, and speed on one thread.

    python tests/benchmarks/tokenizer.py build/tests/benchmark_tokenizer [TOKENIZER.json | FOLDER ...]

A folder is read by transformers' AutoTokenizer. Beside those given, it trains a tokenizer in each style of
tests/reference/tokenizer_styles.py, unless told --only-given.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics

from tokenizers import Tokenizer
from transformers import AutoTokenizer

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "reference"))
from tokenizer_styles import STYLES, VARIANTS, Json, encode, mixed_text, with_changes, without_special_pieces  # noqa: E402

PROSE = "".join(topics.values())  # Python's language reference: English and code
STACK_BYTES = 128 * 1024
PAIR_TOKENS = 48  # as in tokenizer.cpp


def load_peer(path: Path) -> Tokenizer:
    peer = (
        AutoTokenizer.from_pretrained(path).backend_tokenizer
        if path.is_dir()
        else Tokenizer.from_file(str(path))
    )
    peer.no_truncation()
    peer.no_padding()
    return peer


def lines_of(text: str) -> list[str]:
    return [line for line in text.split("\n") if line]


def cpu_seconds(peer: Tokenizer, texts: list[str]) -> float:
    """The peer takes its faster path, which computes no offsets."""
    start = time.process_time()
    peer.encode_batch_fast(texts)
    return time.process_time() - start


class Bench:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder = program, folder

    def save(self, name: str, file: Json) -> Path:
        path = self.folder / f"{name}.json"
        path.write_text(json.dumps(file, ensure_ascii=False), encoding="utf-8")
        return path

    def run(self, path: Path, text: str) -> Json:
        text_file = self.folder / "text"
        text_file.write_bytes(text.encode())
        output = subprocess.check_output(
            [self.program, path, text_file],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_STACK, (STACK_BYTES, STACK_BYTES)),
        )
        result: Json = json.loads(output)
        return result

    def ids(self, path: Path, text: str) -> tuple[bool, str]:
        """With and without special tokens, decoded again, and as pairs of lines that are cut to fit."""
        peer, result, lines = load_peer(path), self.run(path, text), lines_of(text)
        ids = encode(peer, text, special=True)
        peer.enable_truncation(PAIR_TOKENS)
        pairs = peer.encode_batch(list(zip(lines[::2], lines[1::2], strict=False)))
        peer.no_truncation()
        expected = {
            "ids": ids,
            "plain_ids": encode(without_special_pieces(peer), text, special=False),
            "decoded": peer.decode(ids, skip_special_tokens=False),
            "pairs": [[pair.ids, pair.type_ids] for pair in pairs],
        }
        wrong = [key for key, value in expected.items() if result[key] != value]
        return not wrong, f"{len(ids)} tokens, " + (f"differs in {wrong}" if wrong else "equal")

    def speed(self, path: Path, text: str) -> tuple[bool, str]:
        """Medians of five alternating runs: the text as a whole, and a line at a time."""
        peer, lines = load_peer(path), lines_of(text)
        runs = [
            self.run(path, text)
            | {"peer_encode": cpu_seconds(peer, [text]), "peer_line": cpu_seconds(peer, lines)}
            for _ in range(5)
        ]

        def median(key: str) -> float:
            return statistics.median(float(run[key]) for run in runs)

        size, ours, theirs = len(text.encode()) / 1e6, median("encode_seconds"), median("peer_encode")
        line, peer_line = (median(key) / len(lines) * 1e6 for key in ["line_seconds", "peer_line"])
        return theirs >= 3 * ours, (
            f"{size / ours:.1f} MB/s against {size / theirs:.1f}: {theirs / ours:.1f}x; "
            f"a line in {line:.1f} us against {peer_line:.1f}: {peer_line / line:.1f}x; "
            f"loads in {median('load_seconds') * 1e3:.0f} ms"
        )

    def repeats(self, path: Path, _text: str) -> tuple[bool, str]:
        """Four times as many repeats of a character must take well under the 16 times of quadratic work."""

        def seconds(text: str) -> float:
            return min(float(self.run(path, text)["encode_seconds"]) for _ in range(2))

        times = [(seconds(c * 25_000), seconds(c * 100_000)) for c in "a 1\n=\u4e00\u0301"]
        growth, longest = max(long / short for short, long in times), max(long for _, long in times)
        return growth < 8, f"100,000 repeats take at most {longest * 1e3:.0f} ms, {growth:.1f} times 25,000"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("tokenizers", type=Path, nargs="*")
    parser.add_argument("--check", choices=["ids", "speed", "repeats"], action="append")
    parser.add_argument("--only-given", action="store_true")
    arguments = parser.parse_intermixed_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"

    passed = True
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.program, Path(folder))
        text, training_text = mixed_text(1_000_000, 2, PROSE), mixed_text(300_000, 1, PROSE)
        jobs = [(str(path), path, text) for path in arguments.tokenizers]
        variants = []
        if not arguments.only_given:
            files = {style: train(training_text, 4000) for style, train in STYLES.items()}
            jobs += [(style, bench.save(style, file), text) for style, file in files.items()]
            variants = [
                (name, bench.save(name, with_changes(files[style], changes)), text[:50_000])
                for name, (style, changes) in VARIANTS.items()
            ]
        for check in arguments.check or ["ids", "speed", "repeats"]:
            for name, path, sample in jobs + (variants if check == "ids" else []):
                ok, report = getattr(bench, check)(path, sample)
                print(f"{'ok  ' if ok else 'FAIL'} {check:8}{name}: {report}", flush=True)
                passed &= ok
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
