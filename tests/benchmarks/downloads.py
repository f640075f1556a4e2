"""Times all-MiniLM-L6-v2 against ONNX Runtime and OpenVINO, and three decoders against llama.cpp."""

import argparse
import json
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import onnxruntime
import openvino
from harness import GyreBench, Machine, Row, compare, is_chosen, make_parser, run
from hybrid_models import HYBRIDS, hybrid_cost
from llama_cpp import Settings
from pytorch_peer import rate_of
from speed import (
    DECODE,
    FLASH,
    NO_FLASH,
    PROMPT,
    QUANTISED_KEYS,
    REPACKED_ROWS,
    Peers,
    add_peer_options,
    llama_peers,
)
from work import Cost, Work


class HybridBench(GyreBench):
    def limit(self) -> float:
        cost = hybrid_cost(self.options.models / self.model, self.work, self.weight_bytes)
        return Machine(self.options.tools, self.options.threads).limit(cost, cost.bytes_read)


class EncoderBench(GyreBench):
    def limit(self) -> float:
        config = json.loads(Path(self.model, "config.json").read_text(encoding="utf-8"))
        width, layers, tokens = config["hidden_size"], config["num_hidden_layers"], self.work.tokens
        weights = layers * width * (4 * width + 2 * config["intermediate_size"])
        operations = {"f32": 4.0 * tokens * layers * width * self.work.prompt, "int8": 0.0}
        operations["int8" if self.weights == "q8" else "f32"] += 2 * tokens * weights
        cost = Cost(tokens, operations, weights * (1 if self.weights == "q8" else 4))
        return Machine(self.options.tools, self.options.threads).limit(cost, cost.bytes_read)


def graph_peers(options: argparse.Namespace, work: Work, repeats: int, exact: bool) -> Peers:
    """A peer is made for its turn alone, so that none of its threads spins during another's."""
    ids = np.random.default_rng(0).integers(1000, 30000, (work.batch, work.prompt))
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}

    def onnx_runtime(graph: str) -> Callable[[], Any]:
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = options.threads
        return partial(onnxruntime.InferenceSession(options.onnx / graph, settings).run, None, inputs)

    def open_vino(graph: str, precision: str) -> Callable[[], Any]:
        settings = {"INFERENCE_NUM_THREADS": options.threads, "INFERENCE_PRECISION_HINT": precision}
        model = openvino.Core().compile_model(options.onnx / graph, "CPU", settings)
        return partial(model.create_infer_request().infer, inputs)

    makers = {
        "ONNX Runtime f32": partial(onnx_runtime, "model.onnx"),
        "OpenVINO f32": partial(open_vino, "model.onnx", "f32"),
    }
    if not exact:
        makers["ONNX Runtime int8"] = partial(onnx_runtime, "model_quantized.onnx")
        makers["OpenVINO int8"] = partial(open_vino, "model_quantized.onnx", "f32")
        if "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            makers["OpenVINO bf16"] = partial(open_vino, "model.onnx", "bf16")

    def rate(make: Callable[[], Callable[[], Any]]) -> float:
        return rate_of(make(), work.tokens, repeats)

    return {name: partial(rate, make) for name, make in makers.items()}


def encoder_rows(options: argparse.Namespace) -> Iterator[Row]:
    for weights, target in (("q8", 2.0), ("stored", 1.5)):
        for work, repeats in ((Work(prompt=128, batch=32), 5), (Work(prompt=16), 500)):
            gyre = EncoderBench(options, str(options.minilm.resolve()), work, repeats, weights)
            peers = graph_peers(options, work, repeats, exact=weights == "stored")
            yield Row(f"MiniLM {weights} {work.batch} x {work.prompt}", target, gyre.rate, peers, gyre.limit)


def decoder_rows(options: argparse.Namespace) -> Iterator[Row]:
    prompt_settings = [FLASH, QUANTISED_KEYS, REPACKED_ROWS, Settings(switches="-fa")]
    for model in HYBRIDS:
        for work, target, candidates in ((PROMPT, 2, prompt_settings), (DECODE, 1.4, [FLASH, NO_FLASH])):
            gyre = HybridBench(options, model, work, 1, "q8", "f16")
            peers = llama_peers(options, gyre, candidates)
            yield Row(f"{model} q8 {work}", target, gyre.rate, peers, gyre.limit)


def print_cosines(options: argparse.Namespace) -> None:
    lines = [" ".join(paragraph.split()) for text in topics.values() for paragraph in text.split("\n\n")][::8]
    with tempfile.TemporaryDirectory() as folder:
        text, saved = Path(folder, "lines.txt"), Path(folder, "vectors.npy")
        text.write_text("\n".join(lines), encoding="utf-8")
        vectors = []
        for weights in ("stored", "q8"):
            run(options.gyre, "embed", options.minilm, text, "--weights", weights, "--save", saved)
            vectors.append(np.load(saved))
    cosines = (vectors[0] * vectors[1]).sum(axis=1)
    print(f"\ncosine of q8 to exact: mean {cosines.mean():.5f}, least {cosines.min():.5f};", end=" ")
    print(f"under 0.999 for {np.sum(cosines < 0.999)} of {len(lines)} texts")


def main() -> None:
    parser = make_parser(__doc__)
    add_peer_options(parser)
    parser.add_argument("--minilm", type=Path, required=True, help="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--onnx", type=Path, required=True, help="the onnx folder of Xenova/all-MiniLM-L6-v2")
    options = parser.parse_args()
    compare([*encoder_rows(options), *decoder_rows(options)], options)
    if is_chosen("MiniLM q8", options):
        print_cosines(options)


if __name__ == "__main__":
    main()
