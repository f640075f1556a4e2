"""Writes tests/fixtures/models/*.json: a tiny model of each FFN kind, and its results in double."""

import dataclasses

import torch
from kernel_fixtures import FIXTURES, Case, sample, write_fixture
from native_model import FFN_KINDS, FfnSettings, Transformer
from torch import Tensor
from torch.nn import functional
from transformers.models.mixtral.modeling_mixtral import load_balancing_loss_func

SIZES = {"vocab_size": 7, "d_model": 8, "layers": 2, "heads": 2, "hidden": 13}
MASK = torch.tensor([[1, 1, 1, 1, 1], [0, 0, 1, 1, 1], [1, 0, 1, 1, 0]])

# No preset: every setting that the six kinds leave alone is changed.
CUSTOM = FfnSettings(
    widths=(3, 1, 4, 2, 2, 3),
    activation=functional.relu,
    gated=True,
    top_k=3,
    shared_expert=True,
    shared_gate=False,
)


def golden(kind: str, settings: FfnSettings | None = None) -> Case:
    torch.manual_seed(1)
    model = Transformer({**SIZES, "ffn": kind, "aux_coefficient": 0.25}, settings).double()
    for parameter in model.parameters():
        parameter.data = sample(*parameter.shape) + (1.25 if parameter.ndim == 1 else 0)
    routings = []
    for block in model.blocks:
        block.get_submodule("ffn").register_forward_hook(lambda _, __, out: routings.append(out[1]))
    ids = torch.randint(SIZES["vocab_size"], MASK.shape)
    output = model(ids, MASK, collect_routing=True)

    def visible_rows(values: Tensor) -> Tensor:
        return values.masked_fill(MASK[..., None] == 0, 0).flatten(0, 1)

    case = {
        "config": model.config,
        "parameter_counts": model.parameter_counts(),
        "tensors": dict(model.named_parameters()),
        "input_ids": ids,
        "attention_mask": MASK,
        "logits": visible_rows(output.logits),
        "hidden": visible_rows(output.hidden),
        "aux_loss": output.aux_loss,
        "routing": [layer.flatten(0, 1) for layer in output.routing],
    }
    if output.routing:
        scores = tuple(routing.probabilities.log() for routing in routings)
        pooled = load_balancing_loss_func(scores, scores[0].shape[1], model.settings.top_k)
        case["pooled_imbalance"] = pooled
    if settings:
        case["settings"] = {**dataclasses.asdict(settings), "activation": "relu"}
    return case


def main() -> None:
    for kind in FFN_KINDS:
        write_fixture(FIXTURES / "models" / f"{kind}.json", golden(kind))
    write_fixture(FIXTURES / "models" / "custom.json", golden("custom", CUSTOM))


if __name__ == "__main__":
    main()
