"""gyre's native model in PyTorch: the source of the golden values, and the peer in benchmarks.

docs/model.md defines it. The attribute names are the tensor names of a checkpoint.
"""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import load_model, save_file
from torch import Tensor, nn
from torch.nn import functional

FFN_KINDS = ("dense", "swiglu", "top1", "top2", "shared", "top2_active")
ROPE_BASE = 10000.0

Activation = Callable[[Tensor], Tensor]
KeysAndValues = tuple[Tensor, Tensor]  # each [batch, heads, positions, head_dim]


@dataclass(frozen=True)
class FfnSettings:
    """A feed-forward layer, as gyre::FfnConfig describes it."""

    widths: tuple[int, ...]  # the shared expert's comes last
    activation: Activation = functional.gelu
    gated: bool = False
    top_k: int = 0  # 0: one expert and no router
    renormalize: bool = False
    shared_expert: bool = False
    shared_gate: bool = True  # the shared expert is multiplied by the sigmoid of its score


def budget_width(budget: float, width: int) -> int:
    """The SwiGLU width whose three matrices come nearest to `budget` parameters."""
    return max(1, math.floor(budget / (3 * width) + 0.5))


def ffn_preset(kind: str, hidden: int) -> FfnSettings:
    units = hidden - 2  # the router's four rows cost two hidden units
    quarters = tuple((units + 3 - expert) // 4 for expert in range(4))
    return {
        "dense": FfnSettings((hidden,)),
        "swiglu": FfnSettings((budget_width(2 * hidden, 1),), functional.silu, gated=True),
        "top1": FfnSettings(quarters, top_k=1),
        "top2": FfnSettings(quarters, top_k=2, renormalize=True),
        "shared": FfnSettings(quarters, top_k=1, shared_expert=True),
        "top2_active": FfnSettings((units // 2,) * 4, top_k=2, renormalize=True),
    }[kind]


class Routing(NamedTuple):
    experts: Tensor  # [tokens, top_k], best first
    weights: Tensor  # [tokens, top_k]
    probabilities: Tensor  # [tokens, experts]

    def imbalance(self) -> Tensor:
        """1 when the load is even, and the number of experts when one takes it all."""
        count = self.probabilities.shape[-1]
        share = self.experts.flatten().bincount(minlength=count).double() / self.experts.numel()
        return count * share.to(self.probabilities.dtype).dot(self.probabilities.mean(0))


def route(scores: Tensor, top_k: int, renormalize: bool) -> Routing:
    probabilities = scores.softmax(-1, dtype=torch.promote_types(scores.dtype, torch.float32))
    ranked, order = probabilities.sort(stable=True, dim=-1, descending=True)  # ties: lower index
    weights = ranked[:, :top_k]
    if renormalize:
        weights = weights / weights.sum(-1, keepdim=True)
    return Routing(order[:, :top_k], weights, probabilities)


class Expert(nn.Module):
    def __init__(self, d_model: int, width: int, settings: FfnSettings) -> None:
        super().__init__()
        self.activation = settings.activation
        self.gate = nn.Linear(d_model, width, bias=False) if settings.gated else None
        self.up = nn.Linear(d_model, width, bias=False)
        self.down = nn.Linear(width, d_model, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        up = self.up(x)
        hidden = self.activation(up) if self.gate is None else self.activation(self.gate(x)) * up
        out: Tensor = self.down(hidden)
        return out


class FeedForward(nn.Module):
    def __init__(self, d_model: int, settings: FfnSettings) -> None:
        super().__init__()
        self.settings = settings
        self.experts = nn.ModuleList(Expert(d_model, width, settings) for width in settings.widths)
        self.router = nn.Linear(d_model, len(self.experts), bias=False) if settings.top_k else None

    def forward(self, x: Tensor) -> tuple[Tensor, Routing | None]:
        """x is [tokens, d_model], with no padding among them."""
        if self.router is None:
            return self.experts[0](x), None
        settings = self.settings
        scores = self.router(x)
        routed = len(settings.widths) - settings.shared_expert
        routing = route(scores[:, :routed], settings.top_k, settings.renormalize)

        # Sorting the choices by expert gives each expert its tokens in one product.
        choices = routing.experts.flatten()
        order = choices.argsort(stable=True)
        tokens = order // settings.top_k
        groups = x.index_select(0, tokens).split(choices.bincount(minlength=routed).tolist())
        results = torch.cat([self.experts[i](rows) for i, rows in enumerate(groups) if len(rows)])
        weighted = results * routing.weights.flatten()[order, None]
        out = torch.zeros_like(x).index_add_(0, tokens, weighted.to(x.dtype))
        if settings.shared_expert:
            gate = scores[:, routed:].sigmoid() if settings.shared_gate else 1
            out = out + gate * self.experts[routed](x)
        return out, routing


class Layout(NamedTuple):
    """Where the tokens of a call stand; the same for every layer."""

    turns: Tensor  # complex [batch or 1, time, 1, head_dim / 2]: RoPE's rotations
    allowed: Tensor | None  # bool [batch or 1, 1, time, positions]; None: plainly causal
    visible: Tensor | None  # the rows of [batch * time] that are not padding; None: all


def rotate(x: Tensor, turns: Tensor) -> Tensor:
    """Turns neighbouring pairs of the last axis, as complex numbers."""
    pairs = torch.view_as_complex(x.to(turns.dtype.to_real()).reshape(*x.shape[:-1], -1, 2))
    return torch.view_as_real(pairs * turns).flatten(-2).to(x.dtype)


class Attention(nn.Module):
    def __init__(self, d_model: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.q, self.k, self.v, self.o = (nn.Linear(d_model, d_model, bias=False) for _ in "qkvo")

    def forward(self, x: Tensor, layout: Layout, past: KeysAndValues | None) -> tuple[Tensor, KeysAndValues]:
        by_head = (*x.shape[:2], self.heads, -1)
        q = rotate(self.q(x).view(by_head), layout.turns).transpose(1, 2)
        k = rotate(self.k(x).view(by_head), layout.turns).transpose(1, 2)
        v = self.v(x).view(by_head).transpose(1, 2)
        if past is not None:
            k, v = torch.cat([past[0], k], 2), torch.cat([past[1], v], 2)
        mixed = functional.scaled_dot_product_attention(
            q, k, v, attn_mask=layout.allowed, is_causal=layout.allowed is None and past is None
        )
        return self.o(mixed.transpose(1, 2).flatten(2)), (k, v)


class Block(nn.Module):
    def __init__(self, d_model: int, heads: int, settings: FfnSettings) -> None:
        super().__init__()
        self.norm1 = nn.RMSNorm(d_model)
        self.attention = Attention(d_model, heads)
        self.norm2 = nn.RMSNorm(d_model)
        self.ffn = FeedForward(d_model, settings)

    def forward(
        self, x: Tensor, layout: Layout, past: KeysAndValues | None
    ) -> tuple[Tensor, KeysAndValues, Routing | None]:
        attended, present = self.attention(self.norm1(x), layout, past)
        rows = (x + attended).flatten(0, 1)
        if layout.visible is None:
            fed, routing = self.ffn(self.norm2(rows))
            rows = rows + fed
        else:
            fed, routing = self.ffn(self.norm2(rows[layout.visible]))
            rows = rows.index_add(0, layout.visible, fed)
        return rows.view_as(x), present, routing


class Output(NamedTuple):
    logits: Tensor  # [batch, time, vocab]; meaningless at padding
    aux_loss: Tensor
    cache: list[KeysAndValues] | None
    routing: list[Tensor]  # for each sparse layer [batch, time, top_k]; -1 at padding
    hidden: Tensor  # [batch, time, d_model], after the last norm


class Transformer(nn.Module):
    """`config` holds the keys of config.json; `settings` replaces the preset that it names."""

    def __init__(self, config: Mapping[str, Any], settings: FfnSettings | None = None) -> None:
        super().__init__()
        self.config = dict(config)
        self.settings = settings or ffn_preset(config["ffn"], config["hidden"])
        d_model, heads = config["d_model"], config["heads"]
        self.embedding = nn.Embedding(config["vocab_size"], d_model)
        self.blocks = nn.ModuleList(Block(d_model, heads, self.settings) for _ in range(config["layers"]))
        self.norm = nn.RMSNorm(d_model)
        self.head = nn.Linear(d_model, config["vocab_size"], bias=False)
        self.head.weight = self.embedding.weight
        head_dim = d_model // heads
        self.frequencies = ROPE_BASE ** (torch.arange(0, head_dim, 2).double() / -head_dim)
        for parameter in self.parameters():
            if parameter.ndim == 2:
                nn.init.normal_(parameter, std=0.02)

    def layout(self, time: int, cached: int, mask: Tensor | None) -> Layout:
        positions = torch.arange(cached, cached + time)[None]
        allowed = visible = None
        padded = mask is not None and not mask.all()
        if padded or (cached > 0 and time > 1):
            allowed = torch.ones(1, 1, time, cached + time, dtype=torch.bool).tril(cached)
            if padded and mask is not None:
                mask = mask.bool()
                allowed = allowed & mask[:, None, None]
                positions = (mask.cumsum(1) - 1)[:, cached:]
                visible = mask[:, cached:].flatten().nonzero()[:, 0]
        angles = positions[:, :, None, None] * self.frequencies
        precision = torch.promote_types(self.embedding.weight.dtype, torch.complex64)
        return Layout(torch.polar(torch.ones_like(angles), angles).to(precision), allowed, visible)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        cache: list[KeysAndValues] | None = None,
        use_cache: bool = False,
        collect_routing: bool = False,
    ) -> Output:
        """`attention_mask` covers the cached positions and then the call's."""
        batch, time = input_ids.shape
        cached = cache[0][0].shape[2] if cache else 0
        layout = self.layout(time, cached, attention_mask)
        x = self.embedding(input_ids)
        imbalance = x.new_zeros(())
        presents, choices = [], []
        for layer, block in enumerate(self.blocks):
            past = cache[layer] if cache else None
            x, present, routing = block(x, layout, past)
            if use_cache:
                presents.append(present)
            if routing is not None:
                imbalance = imbalance + routing.imbalance()
                if collect_routing:
                    chosen = torch.full((batch * time, self.settings.top_k), -1)
                    chosen[slice(None) if layout.visible is None else layout.visible] = routing.experts
                    choices.append(chosen.view(batch, time, -1))
        aux_loss = imbalance * (self.config["aux_coefficient"] / max(len(self.blocks), 1))
        hidden = self.norm(x)
        return Output(self.head(hidden), aux_loss, presents if use_cache else None, choices, hidden)

    def parameter_counts(self) -> dict[str, int]:
        settings = self.settings
        total = sum(parameter.numel() for parameter in self.parameters())
        routed = sorted(settings.widths[: len(settings.widths) - settings.shared_expert])
        chosen = settings.top_k or 1
        unit = (3 if settings.gated else 2) * self.config["d_model"] * len(self.blocks)
        return {
            "total": total,
            "active_min": total - unit * sum(routed[chosen:]),
            "active_max": total - unit * sum(routed[:-chosen]),
        }


def load(folder: Path) -> Transformer:
    """A model in f32 from config.json and model.safetensors."""
    model = Transformer(json.loads((folder / "config.json").read_text()))
    load_model(model, folder / "model.safetensors")
    return model.eval()


def save(model: Transformer, folder: Path, dtype: torch.dtype = torch.float32) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(model.config, indent=2) + "\n")
    tensors = {name: parameter.detach().to(dtype) for name, parameter in model.named_parameters()}
    save_file(tensors, folder / "model.safetensors")
