"""Lets llama-perplexity score every position of some windows against transformers in f32."""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from harness import run
from transformers import AutoModelForCausalLM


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
    padding = np.zeros((len(levels), levels.shape[1] % 2), np.uint16)
    return np.hstack([torch.cat([step, floor], 1).numpy().view(np.uint16), levels, padding]).tobytes()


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

    def divergence_of(self, program: Path, file: Path, threads: int) -> float:
        total = 0.0
        for path, positions in self.positions.items():
            sizes = ["-c", path.name, "-b", max(int(path.name), 32), "-t", threads]
            report = run(program, "-m", file, *sizes, "--kl-divergence", "--kl-divergence-base", path)
            running_means = re.findall(r"^ *\d+(?: +\S+ ± +\S+){2} +(\S+) ±", report, re.MULTILINE)
            total += positions * float(running_means[-1])
        return total / sum(self.positions.values())
