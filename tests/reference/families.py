"""Writes tests/fixtures/families: a tiny checkpoint of each family, and what transformers computes from it.

A case is a checkpoint with some keys of its config.json changed or dropped.
"""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import torch
from family_cases import EPSILON_KEYS, FAMILIES, FUSED, ORIGINAL, SIZES, WRAPPERS, edits
from kernel_fixtures import FIXTURES, Case, sample, write_fixture
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

FOLDER = FIXTURES / "families"
IDS = [3, 9, 1, 4, 10, 0, 7, 7, 2, 5, 8, 6, 1, 9, 3, 0, 10, 4, 2, 8, 5, 6, 7, 1]
KEPT_POSITIONS = 3  # the last ones, which depend on all before them
EAGER = {"attn_implementation": "eager", "experts_implementation": "eager"}


def randomize(model: Any) -> None:
    """Values exact in bfloat16, and large enough for every part to move the logits."""
    adds_one = model.config.model_type.startswith(("gemma2", "gemma3", "qwen3_5"))
    for name, parameter in model.named_parameters():
        is_gain = ("norm" in name or ".ln_" in name) and name.endswith(".weight")
        around_one = is_gain and (not adds_one or "linear_attn" in name)
        parameter.copy_(sample(*parameter.shape, bound=0.5) + around_one)
    for name, buffer in model.named_buffers():
        if name.endswith("layer_scalar"):
            buffer.copy_(sample(1, bound=0.5) + 1)


def keys_of(family: str) -> Case:
    return {key: value for key, value in (SIZES | FAMILIES[family]).items() if value is not None}


def write_checkpoint(family: str) -> None:
    config = AutoConfig.for_model(family, **keys_of(family))
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16, **EAGER)
    randomize(model)
    model.save_pretrained(FOLDER / family)
    if family in FUSED:
        model.save_pretrained(FOLDER / f"{family}_fused", save_original_format=False)


def context_length(model: Any) -> int:
    """YaRN stretches the original length by its factor, and long RoPE ends at it."""
    config = model.config
    parameters = getattr(config, "rope_parameters", {})
    ropes = [parameters] if "rope_type" in parameters else parameters.values()  # or one for each layer type
    if parameters.get("rope_type") == "longrope":
        return int(parameters[ORIGINAL])
    reaches = [each["factor"] * each[ORIGINAL] for each in ropes if each["rope_type"] == "yarn"]
    return int(max([config.max_position_embeddings, *reaches]))


def active_parameters(model: Any) -> int:
    """All but the routed experts that a token does not choose."""
    count = 0
    for name, parameter in model.named_parameters():
        routed = ".experts." in name  # [experts, ...]
        count += parameter[: model.config.num_experts_per_tok].numel() if routed else parameter.numel()
    return count


def last_logits(output: Any) -> list[list[float]]:
    return [[round(x, 6) for x in row] for row in output.logits[0, -KEPT_POSITIONS:].tolist()]


def wrapped_case(wrapper: str) -> Case:
    config = AutoConfig.for_model(
        wrapper, text_config=keys_of(f"{wrapper}_text"), vision_config=WRAPPERS[wrapper]
    )
    model = AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)
    randomize(model)
    model.save_pretrained(FOLDER / wrapper)
    model = AutoModelForImageTextToText.from_pretrained(FOLDER / wrapper, dtype=torch.float32, **EAGER)
    return {"family": wrapper, "ids": IDS, "logits": last_logits(model(torch.tensor([IDS]), use_cache=False))}


def golden(family: str, name: str, changes: Case, dropped: list[str]) -> Case:
    saved = json.loads((FOLDER / family / "config.json").read_text())
    dropped = [key for key in dropped if key in saved]
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(FOLDER / family / "model.safetensors", scratch)
        kept = {key: value for key, value in saved.items() if key not in dropped}
        Path(scratch, "config.json").write_text(json.dumps(kept | changes))
        model = AutoModelForCausalLM.from_pretrained(scratch, dtype=torch.float32, **EAGER)
    # transformers' granitemoe reports no router scores, and so no loss.
    has_loss = hasattr(model.config, "router_aux_loss_coef") and family != "granitemoe"
    output = model(
        torch.tensor([IDS]), use_cache=False, **({"output_router_logits": True} if has_loss else {})
    )
    return {
        "family": family,
        "name": name,
        "changes": changes,
        "dropped": dropped,
        "ids": IDS,
        "logits": last_logits(output),
        "aux_loss": model.config.router_aux_loss_coef * output.aux_loss.item() if has_loss else None,
        "total": model.num_parameters(),
        "active": active_parameters(model),
        "context_length": context_length(model),
        "epsilon": getattr(model.config, EPSILON_KEYS.get(family, "rms_norm_eps")),
    }


def defaults(family: str) -> Case:
    """The model that a config of nothing but its model_type describes."""
    config = AutoConfig.for_model(family)
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config, **EAGER)
    return {
        "family": family,
        "total": model.num_parameters(),
        "active": active_parameters(model),
        "heads": config.num_attention_heads,
        "window": getattr(config, "sliding_window", None) or None,
    }


@torch.no_grad()
def main() -> None:
    torch.manual_seed(0)
    for family in FAMILIES:
        write_checkpoint(family)
    write_fixture(FOLDER / "wrapped.json", [wrapped_case(wrapper) for wrapper in WRAPPERS])
    for path in FOLDER.glob("*/generation_config.json"):
        path.unlink()
    write_fixture(FOLDER / "cases.json", [golden(*edit) for edit in edits()])
    write_fixture(FOLDER / "defaults.json", [defaults(family) for family in FAMILIES])


if __name__ == "__main__":
    main()
