"""Holds gyre's tokenizer against `tokenizers`: equal ids on 1 MB of mixed text, and speed on one thread.

    python tests/benchmarks/tokenizer.py build/tests/benchmark_tokenizer [TOKENIZER.json ...]

Beside the files given, it trains a tokenizer in each style of tests/reference/tokenizer_styles.py.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics

from tokenizers import Tokenizer

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "reference"))
from tokenizer_styles import STYLES, VARIANTS, Json, encode, mixed_text, with_changes  # noqa: E402

PROSE = "".join(topics.values())  # Python's language reference: English and code
STACK_BYTES = 128 * 1024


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
        """With and without special tokens, and decoded again."""
        peer, result = Tokenizer.from_file(str(path)), self.run(path, text)
        ids = encode(peer, text, special=True)
        expected = {
            "ids": ids,
            "plain_ids": encode(peer, text, special=False),
            "decoded": peer.decode(ids, skip_special_tokens=False),
        }
        wrong = [key for key, value in expected.items() if result[key] != value]
        return not wrong, f"{len(ids)} tokens, " + (f"differs in {wrong}" if wrong else "equal")

    def speed(self, path: Path, text: str) -> tuple[bool, str]:
        """The best of three alternating runs. The peer takes its faster path, which computes no offsets."""
        peer, peer_seconds, results = Tokenizer.from_file(str(path)), [], []
        for _ in range(3):
            start = time.perf_counter()
            peer.encode_batch_fast([text])
            peer_seconds.append(time.perf_counter() - start)
            results.append(self.run(path, text))
        ours, theirs = min(result["encode_seconds"] for result in results), min(peer_seconds)
        load, size = min(result["load_seconds"] for result in results), len(text.encode()) / 1e6
        rates = f"{size / ours:.1f} MB/s against {size / theirs:.1f}"
        return theirs >= 2 * ours, f"{rates}: {theirs / ours:.1f}x; loads in {load * 1e3:.0f} ms"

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
    arguments = parser.parse_intermixed_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"

    passed = True
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.program, Path(folder))
        text, training_text = mixed_text(1_000_000, 2, PROSE), mixed_text(300_000, 1, PROSE)
        files = {style: train(training_text, 4000) for style, train in STYLES.items()}
        jobs = [(str(path), path, text) for path in arguments.tokenizers]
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
