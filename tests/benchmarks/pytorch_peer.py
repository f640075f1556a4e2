"""Times PyTorch."""

import statistics
import sys
import timeit
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional
from work import Shape, Work

sys.path.append(str(Path(__file__).resolve().parents[1] / "reference"))
import native_model  # noqa: E402


@torch.inference_mode()
def rate_of(call: Callable[[], object], tokens: int, repeats: int) -> float:
    """Median tokens/s, after one call to warm up."""
    return tokens / statistics.median(timeit.repeat(call, number=1, repeat=1 + repeats)[1:])


@lru_cache(maxsize=2)
def load(folder: Path, dtype: torch.dtype = torch.float32) -> Any:
    if folder.name.startswith("spec"):
        return native_model.load(folder)
    from transformers import AutoModelForCausalLM  # slow to import

    return AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)


def model_rate(
    folder: Path, work: Work, repeats: int, dtype: torch.dtype = torch.float32, padding: int = 0
) -> float:
    """Each sequence of a prompt has `padding` masked positions before it, which do not count."""
    model = load(folder, dtype)
    ids = torch.randint(Shape.of(folder).vocabulary, (work.batch, padding + work.positions))
    mask = (torch.arange(ids.shape[1]) >= padding).expand_as(ids) if padding else None
    prompt = partial(model, ids, mask) if work.all_logits else partial(model, ids, logits_to_keep=1)

    def decode() -> None:
        past = None
        for token in ids.split(1, dim=1):
            past = model(token, cache=past, use_cache=True).cache

    return rate_of(prompt if work.prompt else decode, work.tokens, repeats)


def swiglu_rate(rows: int, width: int, hidden: int, pool_width: int, repeats: int) -> float:
    x = torch.randn(rows, width)
    gate, value = torch.randn(2, width, pool_width) / 50
    out = torch.randn(pool_width, width) / 50

    def swiglu() -> torch.Tensor:
        return (functional.silu(x @ gate[:, :hidden]) * (x @ value[:, :hidden])) @ out[:hidden]

    return rate_of(swiglu, rows, repeats)
