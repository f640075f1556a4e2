"""Writes tests/fixtures/kernels/*.json: what PyTorch and transformers give for each kernel.

Inputs are exact in every floating-point format; outputs are computed in double.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from native_model import Activation, budget_width, rotate, route
from torch import Tensor
from torch.nn import functional
from transformers import LlamaConfig
from transformers.models.llama import modeling_llama
from transformers.models.qwen3_5 import modeling_qwen3_5

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"

Case = dict[str, Any]

ACTIVATIONS: dict[str, Activation] = {
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "silu": functional.silu,
    "relu": functional.relu,
}
ALL_ACTIVATIONS: dict[str, Activation] = {**ACTIVATIONS, "sigmoid": torch.sigmoid, "tanh": torch.tanh}


def sample(*shape: int, bound: float = 1.0) -> Tensor:
    """Sixteenths of `bound`, from -bound to bound: short in JSON and exact in bfloat16."""
    return torch.randint(-16, 17, shape).double() * (bound / 16)


def write_fixture(path: Path, content: Case | list[Case]) -> None:
    """One case or key a line, with 14 significant digits."""

    def text(value: object) -> str:
        exact = json.dumps(value, default=Tensor.tolist)
        rounded = json.loads(exact, parse_float=lambda number: float(f"{float(number):.14g}"))
        return json.dumps(rounded, separators=(",", ":"))

    if isinstance(content, list):
        body = "[\n" + ",\n".join(map(text, content)) + "\n]\n"
    else:
        body = "{\n" + ",\n".join(f'"{key}":{text(content[key])}' for key in content) + "\n}\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(body)


def swiglu(x: Tensor, gate: Tensor, value: Tensor, out: Tensor) -> Tensor:
    """Weights are [in, out]."""
    return (functional.silu(x @ gate) * (x @ value)) @ out


def budget_case(name: str, arrays: list[Any], budget: float) -> Case:
    x, gate, value, out = (torch.as_tensor(array, dtype=torch.float64) for array in arrays)
    width = x.shape[-1]
    hidden = min(gate.shape[1], budget_width(budget, width))
    output = swiglu(x, gate[:, :hidden], value[:, :hidden], out[:hidden])
    return {
        "name": name,
        "shape": list(x.shape),
        "x": x.reshape(-1, width),
        "w_g": gate,
        "w_v": value,
        "w_o": out,
        "base_params": budget,
        "output": output.reshape(-1, width),
        "hidden_width": hidden,
        "parameter_count": 3 * width * hidden,
    }


def budget_swiglu_cases() -> Iterator[Case]:
    identity = [[1, 0], [0, 1]]
    pool = [[[1, 0, 1], [0, 1, 1]], [[1, 1, 0], [1, 0, 1]], [[1, 0], [0, 1], [1, 1]]]
    yield budget_case("two of three", [[[1, 2]], *pool], 12)
    yield budget_case("width one", [[[2]], [[1, 0]], [[3, 1]], [[2], [4]]], 3)
    yield budget_case("the whole pool", [[[1, -1]], identity, identity, identity], 100)
    for name, shape, budget in [
        ("half-way rounds up", (3, 4), 30),
        ("just below half-way", (3, 4), 29.999),
        ("negative budget", (2, 3), -5),
        ("huge budget", (2, 3), 1e300),
        ("rank 1", (5,), 60),
        ("rank 3", (2, 3, 5), 75),
        ("rank 4", (2, 1, 3, 3), 50),
    ]:
        width = shape[-1]
        weights = [sample(width, 7), sample(width, 7), sample(7, width)]
        yield budget_case(name, [sample(*shape, bound=2), *weights], budget)


def linear_cases() -> Iterator[Case]:
    for rows, inputs, outputs in [(1, 1, 1), (1, 19, 5), (7, 5, 19)]:
        x, weight, bias = sample(rows, inputs), sample(outputs, inputs), sample(outputs)
        yield {
            "x": x,
            "weight": weight,
            "bias": bias,
            "output": functional.linear(x, weight),
            "biased": functional.linear(x, weight, bias),
        }


def rms_norm_cases() -> Iterator[Case]:
    # At the smallest scale the default epsilon, which depends on the type, shapes the result.
    for width, bound, epsilon in [(1, 1, None), (19, 4, None), (5, 1, 0.25), (5, 2**-12, None)]:
        x, gain = sample(3, width, bound=bound), sample(width, bound=2)
        x[1] = 0
        yield {
            "x": x,
            "gain": gain,
            "epsilon": epsilon,
            "float": functional.rms_norm(x.float(), [width], gain.float(), epsilon),
            "double": functional.rms_norm(x, [width], gain, epsilon),
        }


def rope_cases() -> Iterator[Case]:
    for pairs, head_dim, base, first in [
        ("neighbours", 2, 10000.0, 0),
        ("neighbours", 6, 10000.0, 1000),
        ("halves", 6, 10000.0, 0),
        ("halves", 10, 500000.0, 100000),
    ]:
        x = sample(3, 2, head_dim)
        frequencies = base ** -(torch.arange(0, head_dim, 2).double() / head_dim)
        angles = torch.arange(first, first + 3)[:, None, None] * frequencies
        if pairs == "neighbours":
            output = rotate(x, torch.exp(1j * angles))
        else:
            angles = angles.tile(2)
            output = x * angles.cos() + modeling_llama.rotate_half(x) * angles.sin()
        yield {
            "pairs": pairs,
            "head_dim": head_dim,
            "base": base,
            "first_position": first,
            "x": x.flatten(1),
            "output": output.flatten(1),
        }


def rope_scaling_cases() -> Iterator[Case]:
    """transformers keeps its frequencies in f32."""
    original = {"rope_theta": 10000.0, "factor": 4.0, "original_max_position_embeddings": 256}
    for parameters in [
        {"rope_type": "linear", "rope_theta": 10000.0, "factor": 4.0},
        {"rope_type": "llama3", **original, "low_freq_factor": 1.0, "high_freq_factor": 4.0},
        {"rope_type": "yarn", **original, "truncate": True},
        {"rope_type": "yarn", **original, "truncate": False},
    ]:
        settings = {"head_dim": 32, "max_position_embeddings": 1024, "rope_parameters": parameters}
        rope = modeling_llama.LlamaRotaryEmbedding(LlamaConfig.from_dict(settings))
        yield {**parameters, "frequencies": rope.inv_freq, "magnitude": rope.attention_scaling}


def masked_attention_cases(*, causal: bool) -> Iterator[Case]:
    for time, heads, kv_heads, head_dim, window, scale in [
        (1, 1, 1, 1, None, None),
        (6, 2, 2, 3, None, None),
        (5, 4, 2, 2, None, 0.25),
        (7, 3, 1, 3, 3, None),
        (4, 1, 1, 4, None, 100.0),  # scores that overflow a plain exp
    ]:
        q, k, v = (sample(count, time, head_dim, bound=2) for count in (heads, kv_heads, kv_heads))
        reach = (window or time) - 1
        allowed = torch.ones(time, time, dtype=torch.bool).tril(0 if causal else reach).triu(-reach)
        output = functional.scaled_dot_product_attention(q, k, v, allowed, scale=scale, enable_gqa=True)
        arrays = {"q": q, "k": k, "v": v, "output": output}
        yield {
            "heads": heads,
            "kv_heads": kv_heads,
            "head_dim": head_dim,
            "window": window,
            "scale": scale,
            **{name: array.transpose(0, 1).flatten(1) for name, array in arrays.items()},
        }


def attention_cases() -> Iterator[Case]:
    return masked_attention_cases(causal=True)


def bidirectional_attention_cases() -> Iterator[Case]:
    return masked_attention_cases(causal=False)


def layer_norm_cases() -> Iterator[Case]:
    for rows, width, mean, epsilon in [(1, 1, 0, None), (3, 19, 0, 0.5), (2, 32, 64, None)]:
        x, gain, bias = sample(rows, width, bound=4) + mean, sample(width), sample(width)
        output = functional.layer_norm(x, [width], gain, bias, epsilon or 1e-5)
        yield {"x": x, "gain": gain, "bias": bias, "epsilon": epsilon, "output": output}


def swiglu_cases() -> Iterator[Case]:
    for rows, width, hidden in [(1, 1, 1), (4, 5, 19)]:
        x, out = sample(rows, width, bound=2), sample(hidden, width)
        gate, value = sample(width, hidden), sample(width, hidden)
        yield {"x": x, "w_g": gate, "w_v": value, "w_o": out, "output": swiglu(x, gate, value, out)}


def activation_cases() -> Iterator[Case]:
    x = torch.cat([torch.arange(-6, 6.1, 0.375), torch.tensor([-1e4, -100, -20, 20, 100, 1e4])])
    for name, activation in ALL_ACTIVATIONS.items():
        yield {"name": name, "x": x, "output": activation(x.double())}


def convolution_cases() -> Iterator[Case]:
    for rows, taps in ((6, 4), (2, 4), (3, 1)):
        x, weight = sample(rows, 5), sample(5, taps)
        output = functional.conv1d(x.T, weight[:, None], padding=taps - 1, groups=5).T[:rows]
        yield {"x": x, "weight": weight, "output": output}


def delta_rule_cases() -> Iterator[Case]:
    """transformers computes it in float32, and divides q by the root of its width, here by 2."""
    q, k, v = sample(1, 6, 2, 4), sample(1, 6, 2, 4, bound=0.5), sample(1, 6, 4, 3)
    log_decay, beta = -sample(1, 6, 4).abs(), sample(1, 6, 4).abs()
    output, _ = modeling_qwen3_5.torch_recurrent_gated_delta_rule(2 * q, k, v, g=log_decay, beta=beta)
    tensors = {"q": q, "k": k, "v": v, "decay": log_decay.exp(), "beta": beta, "output": output}
    yield {name: each[0].flatten(1) for name, each in tensors.items()}


def route_cases() -> Iterator[Case]:
    ties = torch.tensor([[2, 1, 0, -1], [0, 0, 0, 0], [1, 3, 3, 1], [-500, 400, 399, 0]]).double()
    for scores, top_k in [(ties, 1), (ties, 2), (sample(3, 19, bound=4), 5), (sample(2, 3), 3)]:
        for renormalize in (False, True):
            routing = route(scores, top_k, renormalize)
            yield {
                "scores": scores,
                "top_k": top_k,
                "renormalize": renormalize,
                **routing._asdict(),
            }


def main() -> None:
    for cases in (
        budget_swiglu_cases,
        linear_cases,
        rms_norm_cases,
        rope_cases,
        rope_scaling_cases,
        attention_cases,
        bidirectional_attention_cases,
        layer_norm_cases,
        swiglu_cases,
        activation_cases,
        route_cases,
        convolution_cases,
        delta_rule_cases,
    ):
        torch.manual_seed(1)
        name = cases.__name__.removesuffix("_cases")
        write_fixture(FIXTURES / "kernels" / f"{name}.json", list(cases()))


if __name__ == "__main__":
    main()
