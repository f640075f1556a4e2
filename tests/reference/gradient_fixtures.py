"""Writes tests/fixtures/gradients: what autograd, AdamW and PEFT give for the other fixtures' models."""

import json
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import peft
import torch
from families import EAGER, IDS
from family_cases import FAMILIES, NO_BACKWARD_PASS
from kernel_fixtures import ALL_ACTIVATIONS, FIXTURES, Case, sample, write_fixture
from model_fixtures import CUSTOM
from native_model import FFN_KINDS, Transformer, rotate, route
from torch import Tensor
from torch.nn import functional
from transformers import AutoModelForCausalLM

FOLDER = FIXTURES / "gradients"
NO_PADDING = torch.tensor([[token or 1 for token in IDS]])  # transformers gives the padding's row no gradient

ADAPTERS: dict[str, Case] = {
    "llama": {
        "target_modules": "all-linear",
        "use_rslora": True,
        "rank_pattern": {"v_proj": 1, r"^model\.layers\.1\.mlp\..*": 3},
        "alpha_pattern": {"layers.0.self_attn.q_proj": 1},
    },
    "gpt2": {"target_modules": ["c_attn", "c_fc"], "fan_in_fan_out": True},
    "gpt_neox": {"target_modules": ["query_key_value"]},
}


def differentiate(function: Callable[..., Tensor], **inputs: Tensor) -> Case:
    """The inputs, a gradient `dy` of the result, and for each input its own as d + its name."""
    result = function(*(each.requires_grad_() for each in inputs.values()))
    dy = sample(*result.shape) if result.ndim else torch.ones_like(result)
    result.backward(dy)
    return {**inputs, "y": result, "dy": dy, **{f"d{name}": each.grad for name, each in inputs.items()}}


def attend(q: Tensor, k: Tensor, v: Tensor, *, causal: bool, window: int | None) -> Tensor:
    distance = torch.arange(len(q))[:, None] - torch.arange(len(q))
    allowed = (distance.abs() < (window or len(q))) & (distance >= 0 if causal else True)
    heads = [each.unflatten(1, (-1, 3)).transpose(0, 1)[None] for each in (q, k, v)]
    mixed = functional.scaled_dot_product_attention(*heads, attn_mask=allowed, enable_gqa=True)
    return mixed[0].transpose(0, 1).flatten(1)


def turn(x: Tensor) -> Tensor:
    """Two heads of 4, from position 3 on."""
    angles = torch.arange(3, 3 + len(x))[:, None, None] * torch.tensor([1, 0.01], dtype=torch.float64)
    return rotate(x.unflatten(1, (2, 4)), torch.polar(torch.ones_like(angles), angles)).flatten(1)


def chosen_weights(scores: Tensor, renormalize: bool) -> Tensor:
    return route(scores, 2, renormalize).weights


def kernel_cases() -> Case:
    def x() -> Tensor:
        return sample(3, 5, bound=4)

    ids = torch.tensor([2, 0, 2])
    distinct = torch.randperm(15).view(3, 5).double() / 4
    return {
        "linear": differentiate(functional.linear, x=x(), weight=sample(4, 5)),
        "activate": {name: differentiate(each, x=x()) for name, each in ALL_ACTIVATIONS.items()},
        "clip": differentiate(partial(torch.clamp, min=-2, max=2), x=x()),
        "softmax": differentiate(partial(torch.softmax, dim=1), x=x()),
        "rms_norm": differentiate(
            lambda x, gain: functional.rms_norm(x, [5], gain, 0.25), x=x(), gain=sample(5)
        ),
        "layer_norm": differentiate(
            lambda x, gain, bias: functional.layer_norm(x, [5], gain, bias),
            x=x(),
            gain=sample(5),
            bias=sample(5),
        ),
        "rope": differentiate(turn, x=sample(3, 8)),
        "embed": differentiate(partial(functional.embedding, ids), table=sample(4, 5)),
        "cross_entropy": differentiate(
            partial(functional.cross_entropy, target=ids, reduction="sum"), x=x() * 16
        ),
        "route": [
            {
                "renormalize": each,
                **differentiate(partial(chosen_weights, renormalize=each), x=distinct.clone()),
            }
            for each in (False, True)
        ],
        "attention": [
            {
                "causal": causal,
                "window": window,
                **differentiate(
                    partial(attend, causal=causal, window=window),
                    q=sample(5, 12),
                    k=sample(5, 6),
                    v=sample(5, 6),
                ),
            }
            for causal, window in ((True, None), (True, 2), (False, 3))
        ],
    }


def native_cases(kind: str) -> Case:
    """The gradients of the model in fixtures/models, and for a preset the losses of five steps."""
    golden = json.loads((FIXTURES / "models" / f"{kind}.json").read_text())
    model = Transformer(golden["config"], CUSTOM if kind == "custom" else None).double()
    named = dict(model.named_parameters())
    for name, parameter in named.items():
        parameter.data = torch.tensor(golden["tensors"][name], dtype=torch.float64)
    ids, mask = torch.tensor(golden["input_ids"]), torch.tensor(golden["attention_mask"]).bool()

    def backward(few: bool = False) -> float:
        """With `few`, of just two tokens, which leave some experts idle."""
        output = model(ids[:1, :2]) if few else model(ids, mask)
        if few:
            logits, targets = output.logits[0], ids[0, 1:3]
        else:
            logits = torch.cat([row[visible][:-1] for row, visible in zip(output.logits, mask, strict=True)])
            targets = torch.cat([row[visible][1:] for row, visible in zip(ids, mask, strict=True)])
        loss = functional.cross_entropy(logits, targets) + output.aux_loss
        model.zero_grad()
        loss.backward()
        return float(loss.item())

    backward()
    gradients = {name: 0 * each if each.grad is None else each.grad for name, each in named.items()}
    if kind == "custom":
        return {"gradients": gradients, "losses": []}
    groups = [
        {"params": [each for each in named.values() if each.ndim == rank], "weight_decay": decay}
        for rank, decay in ((1, 0.0), (2, 0.1))
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.95))
    losses = []
    for step in range(1, 6):
        losses.append(backward(few=step == 2))
        torch.nn.utils.clip_grad_norm_(named.values(), 1.0)
        share = step / 2 if step <= 2 else 0.1 + 0.45 * (1 + math.cos(math.pi * (step - 2) / 3))
        for group in optimizer.param_groups:
            group["lr"] = 0.02 * share
        optimizer.step()
    return {"gradients": gradients, "losses": [*losses, backward()]}


def load(family: str) -> Any:
    return AutoModelForCausalLM.from_pretrained(FIXTURES / "families" / family, dtype=torch.float32, **EAGER)


def descend(model: Any) -> Case:
    """transformers renames tensors as it loads them, so a gradient is held by its norm and its effect."""
    loss = model(NO_PADDING, labels=NO_PADDING).loss
    loss.backward()
    trained = [each for each in model.parameters() if each.grad is not None]
    norm = torch.nn.utils.get_total_norm([each.grad for each in trained])
    with torch.no_grad():
        for each in trained:
            each -= each.grad * (0.05 / norm)
        after = model(NO_PADDING, labels=NO_PADDING).loss
    return {"ids": NO_PADDING, "loss": loss, "norm": norm, "loss_after": after}


def family_cases() -> Iterator[Case]:
    for family in FAMILIES:
        yield {"family": family, **({} if family in NO_BACKWARD_PASS else descend(load(family)))}


def adapter_cases() -> Iterator[Case]:
    for family, settings in ADAPTERS.items():
        model = peft.get_peft_model(load(family), peft.LoraConfig(r=2, lora_alpha=3, **settings)).eval()
        for name, parameter in model.named_parameters():
            if "lora_" in name:
                parameter.data = sample(*parameter.shape, bound=0.5).float()
        model.peft_config["default"].base_model_name_or_path = f"tiny/{family}"
        model.save_pretrained(FOLDER / f"{family}_adapter", save_embedding_layers=False)
        (FOLDER / f"{family}_adapter" / "README.md").unlink()
        yield {"family": family, "logits": model(NO_PADDING).logits[0, -2:], **descend(model)}


def main() -> None:
    torch.manual_seed(1)
    write_fixture(FOLDER / "kernels.json", kernel_cases())
    write_fixture(FOLDER / "native.json", {kind: native_cases(kind) for kind in (*FFN_KINDS, "custom")})
    write_fixture(FOLDER / "families.json", list(family_cases()))
    write_fixture(FOLDER / "adapters.json", list(adapter_cases()))


if __name__ == "__main__":
    main()
