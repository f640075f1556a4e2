"""Times whole optimizer steps of gyre and of PyTorch, eager and compiled, and compares their peak memory."""

import argparse
import multiprocessing
import os
import statistics
import subprocess
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import peft
import pytorch_peer
import torch
from harness import Machine, Row, compare, is_chosen, make_parser, print_header, print_line, run_json
from torch.nn import functional
from work import Cost, Shape, Work

SHARE_THAT_SUFFICES = 0.75


@dataclass(frozen=True)
class Training:
    folder: Path
    work: Work
    repeats: int
    arithmetic: str
    rank: int = 0  # of an adapter, if only that is trained

    def __str__(self) -> str:
        adapter = f" LoRA {self.rank}" * (self.rank > 0)
        precision = "bf16" if self.arithmetic == "bf16" else "f32"
        return f"{self.folder.name}{adapter} {precision} {self.work.batch} x {self.work.prompt}"

    def command(self, options: argparse.Namespace) -> list[str]:
        words = [options.gyre, "bench", self.folder, "--train", "--json", "--threads", options.threads]
        words += ["--batch", self.work.batch, "--prompt", self.work.prompt, "--repeats", self.repeats]
        words += ["--arithmetic", self.arithmetic, *["--lora", self.rank] * (self.rank > 0)]
        return [str(word) for word in words]

    def gyre_rate(self, options: argparse.Namespace) -> float:
        return float(run_json(*self.command(options))["train"])

    def limit(self, options: argparse.Namespace) -> float:
        """Each product of the forward pass has two in the backward pass, or one if its weights are frozen."""
        kind = "bf16" if self.arithmetic == "bf16" else "f32_by_bf16"
        forward = Shape.of(self.folder).cost(self.work, 0, 4, kind).operations
        operations = {kind: forward[kind] * (2 if self.rank else 3), "f32": forward["f32"] * 3}
        return Machine(options.tools, options.threads).limit(Cost(self.work.tokens, operations, 0), 1 << 20)


def pytorch_step(training: Training, compiled: bool) -> Callable[[], None]:
    model = pytorch_peer.load.__wrapped__(training.folder)
    if training.rank:
        model = peft.get_peft_model(model, peft.LoraConfig(r=training.rank, target_modules="all-linear"))
    trained = [each for each in model.parameters() if each.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=1e-5, fused=True)
    ids = torch.randint(Shape.of(training.folder).vocabulary, (training.work.batch, training.work.prompt))
    forward = torch.compile(model, dynamic=None) if compiled else model

    def step() -> None:
        with torch.autocast("cpu", torch.bfloat16, enabled=training.arithmetic == "bf16"):
            output = forward(ids, use_cache=False)
            loss = functional.cross_entropy(output.logits[:, :-1].flatten(0, 1), ids[:, 1:].flatten())
        (loss + getattr(output, "aux_loss", 0)).backward()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        optimizer.zero_grad()

    for _ in range(3 if compiled else 1):  # a sparse model is compiled again once its experts' rows vary
        step()
    return step


def pytorch_rate(training: Training, step: Callable[[], Callable[[], None]]) -> float:
    return training.work.tokens / statistics.median(timeit.repeat(step(), number=1, repeat=training.repeats))


def trainings(models: Path) -> Iterator[tuple[Training, float]]:
    """With their targets."""
    has_bf16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    for arithmetic in ["exact", "bf16"] if has_bf16 else ["exact"]:
        for ffn in ("dense", "top2"):
            work = Work(prompt=128, batch=16, all_logits=True)
            yield Training(models / f"spec-1m-{ffn}", work, 9, arithmetic), 3 if arithmetic == "bf16" else 2.5
        for ffn in ("dense", "top2"):
            yield Training(models / f"spec-27m-{ffn}", Work(256, batch=4, all_logits=True), 3, arithmetic), 2
        yield Training(models / "llama-135m", Work(256, batch=2, all_logits=True), 3, arithmetic, rank=8), 2


def row_of(training: Training, target: float, options: argparse.Namespace) -> Row:
    modes = {"PyTorch": False, "PyTorch, compiled": True}
    peers: dict[str, Callable[[], float]] = {
        name: partial(pytorch_rate, training, cache(partial(pytorch_step, training, compiled)))
        for name, compiled in modes.items()
        if not (compiled and options.eager)
    }
    ours = partial(training.gyre_rate, options)
    return Row(str(training), target, ours, peers, partial(training.limit, options), SHARE_THAT_SUFFICES)


def own_peak(training: Training) -> int:
    """The kilobytes that this process has held at most, after two eager steps."""
    pytorch_step(training, compiled=False)()
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def gyre_peak(command: list[str]) -> int:
    """The same of gyre, which is read while it runs: a child's total would include this process's."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
            status = Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")
            peak = int(status[1].split()[0]) if len(status) > 1 else peak
    return peak


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--tools", type=Path, required=True, help="the folder of the benchmark_* programs")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each side takes at a row")
    parser.add_argument("--eager", action="store_true", help="leave out torch.compile, which takes minutes")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    chosen = [each for each in trainings(options.models) if is_chosen(str(each[0]), options)]
    compare([row_of(training, target, options) for training, target in chosen], options)
    print()
    print_header("peak memory, in MB", "gyre", "PyTorch", "share")
    for training, _ in chosen:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            theirs = pool.apply(own_peak, [training])
        ours = gyre_peak(training.command(options))
        share = f"{ours / theirs:.0%}{' (missed)' * (2 * ours > theirs)}"
        print_line([str(training), f"{ours / 1000:,.0f}", f"{theirs / 1000:,.0f}", share])


if __name__ == "__main__":
    main()
