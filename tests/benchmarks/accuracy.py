"""Mean KL divergence from the f32 model, and bytes of weights: gyre's formats beside the peers'.

Both sides use a half-precision cache and score every position of the same windows of the same tokens.
"""

import argparse
import re
import struct
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
import torch
from harness import is_chosen, make_parser, print_header, print_line, run_json
from llama_cpp import FILE_TYPES, Peer, Settings
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM

MODEL = "smollm2"
WINDOW = 512
# The most that gyre's divergence may be, as a multiple of the peer's. `stored` checks the method.
TARGETS = {"stored": None, "q8": 1.25, "q4": 1.0}


def halves(window: list[int]) -> Iterator[tuple[list[int], slice]]:
    """Chunks that make llama-perplexity score each of a window's positions once, and those positions.

    Of a chunk of n tokens it scores positions n // 2 to n - 2, so the window goes in as ever shorter
    prefixes. It never scores position 0; but a token that follows only itself gives the same logits.
    """
    end = len(window) - 1
    while end > 1:
        first = (end + 1) // 2
        yield window[: end + 1], slice(first, end)
        end = first
    yield [window[0], *window[:2]], slice(0, 1)


def packed(log_probabilities: torch.Tensor) -> bytes:
    """Rows as llama-perplexity stores them: an f32 step and floor, then a 16-bit level for each token."""
    span = 24
    floor = log_probabilities.amax(-1, keepdim=True) - span
    step = torch.full_like(floor, span / 65535)
    levels = ((log_probabilities - floor).clamp_min(0) / step).round().numpy().astype(np.uint16)
    return np.hstack([torch.cat([step, floor], 1).numpy().view(np.uint16), levels]).tobytes()


class Reference:
    """The f32 model's predictions, from transformers, as files for llama-perplexity: one a chunk length."""

    def __init__(self, model_folder: Path, windows: list[list[int]], folder: Path) -> None:
        model = AutoModelForCausalLM.from_pretrained(model_folder, dtype=torch.float32)
        chunks: dict[int, list[list[int]]] = defaultdict(list)
        for window in windows:
            for chunk, _ in halves(window):
                chunks[len(chunk)].append(chunk)
        for length, same_length in chunks.items():
            header = b"_logits_" + struct.pack("3i", length, model.config.vocab_size, len(same_length))
            (folder / str(length)).write_bytes(header + np.array(same_length, np.int32).tobytes())
        self.positions: dict[Path, int] = defaultdict(int)
        for window in windows:
            with torch.inference_mode():
                predictions = model(torch.tensor([window])).logits[0].log_softmax(-1)
            for chunk, scored in halves(window):
                path = folder / str(len(chunk))
                with path.open("ab") as file:
                    file.write(packed(predictions[scored]))
                self.positions[path] += scored.stop - scored.start

    def divergence_of(self, peer: Peer, file_type: str) -> float:
        total = 0.0
        for path, positions in self.positions.items():
            arguments = ["-c", WINDOW + 1, "--kl-divergence", "--kl-divergence-base", path]
            report = peer.call("llama-perplexity", MODEL, Settings(file_type, "-fa -rtr"), *arguments)
            running_means = re.findall(r"^ *\d+(?: +\S+ ± +\S+){2} +(\S+) ±", report, re.MULTILINE)
            total += positions * float(running_means[-1])
        return total / sum(self.positions.values())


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


def gyre_score(options: argparse.Namespace, setting: list[str], tokens: int) -> tuple[float, int]:
    """Divergence and bytes."""
    model = [options.models / MODEL, *setting, "--cache", "f16", "--threads", options.threads]
    score = run_json(options.gyre, "score", *model, options.text, "--window", WINDOW, "--json")
    if score["tokens"] != tokens:
        raise SystemExit(f"gyre found {score['tokens']} tokens in the text, `tokenizers` {tokens}")
    sizes = run_json(options.gyre, "bench", *model, "--prompt", 0, "--generate", 1, "--json")
    return score["kl_divergence"], sizes["weight_bytes"]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--ik", type=Path, required=True, help="the folder of ik_llama.cpp's programs")
    parser.add_argument("--text", type=Path, required=True, help="prose and code, 8,000 tokens or more")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    peer = Peer(options.ik, options.models, options.threads)
    tokenizer = Tokenizer.from_file(str(options.models / MODEL / "tokenizer.json"))
    tokens = tokenizer.encode(options.text.read_bytes().decode()).ids
    windows = [tokens[start : start + WINDOW + 1] for start in range(0, len(tokens) - 1, WINDOW)]

    print(f"{len(tokens) - 1:,} positions in windows of {WINDOW}\n")
    print_header("weights", "gyre's KL", "peer's KL", "ratio", "at most", "gyre's bytes", "peer's bytes")
    if is_chosen(name := "bf16 arithmetic against PyTorch's", options):
        ours, our_bytes = gyre_score(options, ["--arithmetic", "bf16"], len(tokens))
        theirs = pytorch_divergence(options.models / MODEL, windows)
        verdict = [f"{ours / theirs:.2f}x", f"1x{' (missed)' * (ours > theirs)}"]
        print_line([name, f"{ours:.5f}", f"{theirs:.5f}", *verdict, f"{our_bytes:,}", ""])
    with tempfile.TemporaryDirectory() as folder:
        reference = None
        for weights, target in TARGETS.items():
            file_type = FILE_TYPES[weights][0]
            name = f"{weights} against {file_type}"
            if not is_chosen(name, options):
                continue
            reference = reference or Reference(options.models / MODEL, windows, Path(folder))
            ours, our_bytes = gyre_score(options, ["--weights", weights], len(tokens))
            theirs = reference.divergence_of(peer, file_type)
            their_bytes = sum(
                tensor.n_bytes for tensor in gguf.GGUFReader(peer.file(MODEL, file_type)).tensors
            )
            verdict = ["", ""]
            if target:
                missed = ours > target * theirs or our_bytes > their_bytes
                verdict = [f"{ours / theirs:.2f}x", f"{target:g}x{' (missed)' * missed}"]
            print_line([name, f"{ours:.5f}", f"{theirs:.5f}", *verdict, f"{our_bytes:,}", f"{their_bytes:,}"])


if __name__ == "__main__":
    main()
