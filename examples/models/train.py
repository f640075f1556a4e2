"""Trains the demo model, tiny-top2, to continue English text a byte at a time.

bible -l 9999 gen1:1-rev22:21 > kjv.txt
PYTHONPATH=tests/reference python examples/models/train.py kjv.txt examples/models/tiny-top2
"""

import argparse
import math
import re
from pathlib import Path

import torch
from native_model import Transformer, save
from torch import Tensor
from torch.nn import functional

CONFIG = {
    "vocab_size": 256,
    "d_model": 128,
    "layers": 4,
    "heads": 4,
    "hidden": 514,
    "ffn": "top2",
    "aux_coefficient": 0.01,
}
CONTEXT = 512  # bytes in a training example
BATCH = 4
WARM_UP_STEPS = 50


def read_verses(path: Path) -> tuple[Tensor, Tensor]:
    """The bytes to train on and those held out: a verse a line, without numbers and headings."""
    verses = re.findall(rb"^ +\d+ (.*\n)", path.read_bytes(), re.MULTILINE)
    training = b"".join(verse for index, verse in enumerate(verses) if index % 100 != 99)
    return torch.tensor(list(training)), torch.tensor(list(b"".join(verses[99::100])))


def losses(model: Transformer, examples: Tensor) -> tuple[Tensor, Tensor]:
    """Nats per byte on examples of [batch, CONTEXT + 1], and the routers' loss."""
    with torch.autocast("cpu", torch.bfloat16):
        output = model(examples[:, :-1])
    logits = output.logits.float().flatten(0, 1)
    return functional.cross_entropy(logits, examples[:, 1:].flatten()), output.aux_loss


def train(model: Transformer, text: Tensor, steps: int) -> None:
    # Muon learns much faster than AdamW in a run this short, but suits only the hidden matrices.
    named = dict(model.named_parameters())
    hidden = {name for name in named if re.search(r"\.(attention|experts)\.", name)}
    optimizers = [
        torch.optim.Muon([named[name] for name in sorted(hidden)], lr=0.008, weight_decay=0.05),
        torch.optim.AdamW([named[name] for name in named if name not in hidden], lr=0.004),
    ]

    def rate(step: int) -> float:
        return min((step + 1) / WARM_UP_STEPS, 1 - step / steps)

    schedules = [torch.optim.lr_scheduler.LambdaLR(optimizer, rate) for optimizer in optimizers]
    windows = text.unfold(0, CONTEXT + 1, 1)
    for step in range(steps):
        loss, aux_loss = losses(model, windows[torch.randint(len(windows), (BATCH,))])
        model.zero_grad()
        torch.autograd.backward(loss + aux_loss)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            schedule.step()
        if step % 100 == 0:
            print(f"step {step}: {loss.item() / math.log(2):.3f} bits per byte", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=1500)
    arguments = parser.parse_args()
    torch.manual_seed(1)
    training, held_out = read_verses(arguments.text)
    model = Transformer(CONFIG)
    train(model, training, arguments.steps)
    save(model, arguments.folder, torch.bfloat16)
    with torch.inference_mode():
        loss, _ = losses(model, held_out.unfold(0, CONTEXT + 1, CONTEXT))
    print(f"held out: {loss.item() / math.log(2):.3f} bits per byte")


if __name__ == "__main__":
    main()
