"""Mean KL divergence from the f32 model, and bytes of weights: gyre's formats beside llama.cpp's.

Both sides calibrate on the same text, use a half-precision cache, and score every position of the same
windows of another text.
"""

import argparse
import math
import shutil
import tempfile
import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import gguf
import torch
from chart import Point, write_divergence_chart
from harness import is_chosen, make_parser, print_header, print_line, run, run_json
from peer_divergence import Reference
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM

WINDOW = 512
PLAIN_TYPES = ("Q8_0", "Q4_0")  # the peer's other types get an importance matrix


@dataclass(frozen=True)
class Row:
    """gyre may have `ratio` times the peer's divergence, within the limits and the peer's bytes."""

    weights: str  # a format or a size
    calibrated: bool
    peer: str
    ratio: float | None = None
    most_divergence: float = math.inf
    most_bytes: float = math.inf


AT_LOAD = [Row("q4", False, "Q4_0", 1), Row("q6", False, "Q5_K_M"), Row("q8", False, "Q8_0", 1)]
FINER = [Row("88MB", True, "Q5_K_M"), Row("q6", True, "Q4_K_M", 1 / 3), Row("q8", True, "Q8_0", 1 / 2)]
CALIBRATED = {
    "gpt2": [Row("q4", True, "IQ4_XS", 1 / 2, 0.041, 73e6), *FINER],
    "smollm2": [Row("q4", True, "IQ4_NL", 1, 0.063, 76e6), *FINER],
}


@torch.inference_mode()
def pytorch_divergence(model_folder: Path, windows: list[list[int]]) -> float:
    """Of transformers in bf16 from transformers in f32."""
    models = [
        AutoModelForCausalLM.from_pretrained(model_folder, dtype=dtype)
        for dtype in (torch.float32, torch.bfloat16)
    ]
    total = 0.0
    for window in windows:
        exact, rounded = (
            model(torch.tensor([window[:-1]])).logits.double().log_softmax(-1) for model in models
        )
        total += float((exact.exp() * (exact - rounded)).sum())
    return total / sum(len(window) - 1 for window in windows)


@dataclass
class Model:
    """One of the models, with the files that either side makes of it."""

    options: argparse.Namespace
    name: str
    scratch: Path
    peer_points: dict[str, Point] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return Path(self.options.models, self.name)

    def beside(self, ending: str) -> Path:
        return self.folder.with_name(f"{self.name}.{ending}")

    @cached_property
    def windows(self) -> list[list[int]]:
        tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        tokens = tokenizer.encode(self.options.text.read_bytes().decode()).ids
        return [tokens[start : start + WINDOW + 1] for start in range(0, len(tokens) - 1, WINDOW)]

    @property
    def positions(self) -> int:
        return sum(len(window) - 1 for window in self.windows)

    @cached_property
    def reference(self) -> Reference:
        return Reference(self.folder, self.windows, Path(tempfile.mkdtemp(dir=self.scratch)))

    @cached_property
    def importance_matrix(self) -> Path:
        path = self.scratch / "imatrix.gguf"
        settings = [
            "-f",
            self.options.calibration,
            "-c",
            WINDOW,
            "-t",
            self.options.threads,
            "--process-output",
        ]
        run(self.options.llama / "llama-imatrix", "-m", self.beside("gguf"), "-o", path, *settings)
        return path

    def peer(self, file_type: str) -> Point:
        """With an importance matrix goes an 8-bit head, which the peer gains much from."""
        if file_type not in self.peer_points:
            file, threads = self.scratch / "peer.gguf", self.options.threads
            settings = []
            if file_type not in PLAIN_TYPES:
                settings = ["--imatrix", self.importance_matrix, "--output-tensor-type", "q8_0"]
                settings += ["--token-embedding-type", "q8_0"]
            run(
                self.options.llama / "llama-quantize",
                *settings,
                self.beside("gguf"),
                file,
                file_type,
                threads,
            )
            size = sum(int(tensor.n_bytes) for tensor in gguf.GGUFReader(file).tensors)
            divergence = self.reference.divergence_of(self.options.llama / "llama-perplexity", file, threads)
            self.peer_points[file_type] = Point("llama.cpp", file_type, size, divergence)
        return self.peer_points[file_type]

    def divergence(self, *model: object) -> float:
        settings = ["--cache", "f16", "--threads", self.options.threads, "--window", WINDOW, "--json"]
        score = run_json(self.options.gyre, "score", *model, self.options.text, *settings)
        if score["tokens"] != self.positions + 1:
            raise SystemExit(f"gyre found {score['tokens']} tokens, `tokenizers` {self.positions + 1}")
        return float(score["kl_divergence"])

    def size(self, *model: object) -> int:
        """Of the weights alone, as the peer's is: a file's header counts on neither side."""
        return int(run_json(self.options.gyre, "inspect", *model, "--json")["weight_bytes"])

    def at_load(self, weights: str) -> Point:
        model = [self.folder, "--weights", weights]
        return Point("gyre at load", weights, self.size(*model), self.divergence(*model))

    def calibrated(self, weights: str) -> tuple[Point, float]:
        """Also the seconds that it took. The folder stays, for saved.py."""
        saved = self.beside(f"gyre.{weights}")
        shutil.rmtree(saved, ignore_errors=True)
        settings = ["--size" if weights.endswith("MB") else "--weights", weights, "--out", saved, "--json"]
        settings += ["--text", self.options.calibration, "--threads", self.options.threads]
        start = time.monotonic()
        run(self.options.gyre, "quantize", self.folder, *settings)
        seconds = time.monotonic() - start
        divergence = self.divergence(saved, "--reference", self.folder)
        return Point("gyre quantize", weights, self.size(saved), divergence), seconds


def print_row(name: str, row: Row, model: Model) -> Point:
    ours, seconds = model.calibrated(row.weights) if row.calibrated else (model.at_load(row.weights), 0)
    theirs = model.peer(row.peer)
    target = ""
    if row.ratio:
        divergence = min(row.ratio * theirs.divergence, row.most_divergence)
        size = min(theirs.size, row.most_bytes)
        missed = ours.divergence > divergence or ours.size > size
        target = f"{divergence:.5f} in {size / 1e6:.1f}{' (missed)' * missed}"
    figures = [f"{point.divergence:.5f} | {point.size / 1e6:.1f}" for point in (ours, theirs)]
    print_line([name, figures[0], row.peer, figures[1], target, f"{seconds:.0f}" * row.calibrated])
    return ours


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--llama", type=Path, required=True, help="the folder of llama.cpp's programs")
    parser.add_argument("--text", type=Path, required=True, help="prose and code, 4,000 tokens or more")
    parser.add_argument("--calibration", type=Path, required=True, help="other text, 20,000 tokens or more")
    parser.add_argument("--also", action="append", default=[], help="another model, to round at load")
    parser.add_argument("--svg", type=Path, help="write a chart of divergence against bytes")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    print_header("gyre", "KL", "MB", "peer", "its KL", "its MB", "at most", "seconds")
    charts, notes = {}, []
    for name in [*CALIBRATED, *options.also]:
        with tempfile.TemporaryDirectory() as scratch:
            model = Model(options, name, Path(scratch))
            rows = {
                f"{name} {row.weights} {'calibrated' if row.calibrated else 'at load'}": row
                for row in CALIBRATED.get(name, []) + AT_LOAD
            }
            points = [
                print_row(title, row, model) for title, row in rows.items() if is_chosen(title, options)
            ]
            if points and name in CALIBRATED:
                charts[name] = [*points, *model.peer_points.values()]
            notes.append(f"{name}: {model.positions:,} positions in windows of {WINDOW}")
            if name == "smollm2" and is_chosen("bf16 arithmetic", options):
                ours = model.divergence(model.folder, "--arithmetic", "bf16")
                theirs = pytorch_divergence(model.folder, model.windows)
                notes.append(f"{name} in bf16 arithmetic: gyre {ours:.5f}, PyTorch {theirs:.5f}")
    print("", *notes, sep="\n")
    if options.svg:
        write_divergence_chart(charts, options.svg)


if __name__ == "__main__":
    main()
