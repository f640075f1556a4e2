"""A piece of work that is timed, and the operations and bytes that no engine can avoid in it."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Work:
    """Either a prompt, or `generate` cached steps that follow `depth` tokens; both per sequence."""

    prompt: int = 0
    generate: int = 0
    depth: int = 0
    batch: int = 1
    all_logits: bool = False

    @property
    def tokens(self) -> int:
        return self.batch * (self.prompt + self.generate)

    @property
    def positions(self) -> int:
        return self.prompt + self.depth + self.generate

    def __str__(self) -> str:
        if self.prompt:
            return f"{'forward' if self.all_logits else 'prompt'} {self.prompt}"
        if self.batch > 1:
            return f"decode, batch {self.batch}"
        return f"decode at {self.depth}" if self.depth else f"decode {self.generate}"


@dataclass(frozen=True)
class Cost:
    """What one pass needs. A multiply-add is two operations."""

    tokens: int
    operations: dict[str, float]  # by the names of benchmark_limits' ceilings
    bytes_read: float


@dataclass(frozen=True)
class Shape:
    vocabulary: int
    width: int
    layers: int
    heads: int
    kv_heads: int
    head_dim: int
    expert_width: int
    expert_matrices: int = 3
    experts: int = 1
    top_k: int = 1

    @staticmethod
    def of(folder: Path) -> "Shape":
        """Reads a llama or mixtral config, or a native one of the kind dense or top2."""
        config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        if "d_model" in config:
            width, heads = config["d_model"], config["heads"]
            experts, top_k = {"dense": (1, 1), "top2": (4, 2)}[config["ffn"]]
            attention = (config["layers"], heads, heads, width // heads)
            ffn = (config["hidden"] // experts, 2, experts, top_k)
            return Shape(config["vocab_size"], width, *attention, *ffn)
        width, heads = config["hidden_size"], config["num_attention_heads"]
        return Shape(
            vocabulary=config["vocab_size"],
            width=width,
            layers=config["num_hidden_layers"],
            heads=heads,
            kv_heads=config.get("num_key_value_heads") or heads,
            head_dim=config.get("head_dim") or width // heads,
            expert_width=config["intermediate_size"],
            experts=config.get("num_local_experts", 1),
            top_k=config.get("num_experts_per_tok", 1),
        )

    def cost(self, work: Work, weight_bytes: float, cache_number_bytes: int, kind: str) -> Cost:
        """The cost of a whole prompt, or of the average decode step, for a model with a tied head.

        `kind` names the ceiling of its products.
        """
        head = self.vocabulary * self.width
        kv_width = 2 * self.kv_heads * self.head_dim
        key_value = self.width * kv_width
        query_output = 2 * self.width * self.heads * self.head_dim
        expert = self.expert_matrices * self.width * self.expert_width

        tokens = work.batch * (work.prompt or 1)
        outputs = tokens if work.all_logits else work.batch
        # Of a token whose logits nobody wants, the last layer needs only the key and the value.
        full_layers = tokens * (self.layers - 1) + outputs
        products = tokens * self.layers * key_value + outputs * head
        products += full_layers * (query_output + self.top_k * expert)
        keys_seen = work.depth + (work.prompt + work.generate + 1) / 2
        attention = full_layers * keys_seen * 2 * self.heads * self.head_dim

        def parameters(experts: float) -> float:
            return head + self.layers * (key_value + query_output + experts * expert)

        experts_read = self.experts * (1 - (1 - self.top_k / self.experts) ** tokens)
        bytes_read = weight_bytes * parameters(experts_read) / parameters(self.experts)
        if work.generate:
            bytes_read += work.batch * keys_seen * self.layers * kv_width * cache_number_bytes
        operations = Counter({kind: 2 * products})
        operations["int16" if cache_number_bytes == 2 else "f32"] += round(2 * attention)
        return Cost(tokens, {**operations}, bytes_read)
