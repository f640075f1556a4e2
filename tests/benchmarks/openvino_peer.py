"""Times OpenVINO on a dense Llama's prompt. Its graph has one length and fills no cache, which favours it."""

import contextlib
import logging
import os
import sys
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

import torch
from pytorch_peer import load, rate_of
from work import Shape

os.environ["CI"] = "true"  # with which these two send no telemetry
import nncf  # noqa: E402
import openvino  # noqa: E402

nncf.set_log_level(logging.ERROR)

COMPRESSIONS = {
    "q8": {"mode": nncf.CompressWeightsMode.INT8_SYM},
    "q4": {"mode": nncf.CompressWeightsMode.INT4_SYM, "group_size": 32},
}


def graph_file(folder: Path, weights: str, length: int) -> Path:
    """Made on first use."""
    path = folder.with_name(f"{folder.name}.{weights}.{length}.xml")
    if path.exists():
        return path
    if weights in COMPRESSIONS:
        stored = openvino.Core().read_model(graph_file(folder, "stored", length))
        with contextlib.redirect_stdout(sys.stderr):
            openvino.save_model(nncf.compress_weights(stored, **COMPRESSIONS[weights]), path)
        return path
    model = load(folder)

    def last_logits(ids: torch.Tensor) -> object:
        """Goes round transformers' masks and caches, which torch.export cannot follow."""
        states = model.model.embed_tokens(ids)
        turns = model.model.rotary_emb(states, torch.arange(length).unsqueeze(0))
        for block in model.model.layers:
            states = block(states, position_embeddings=turns)
        return model.lm_head(model.model.norm(states[:, length - 1]))

    module = torch.nn.ModuleList([model])
    module.forward = last_logits  # type: ignore[method-assign, unused-ignore]
    exported = torch.export.export(module, (torch.zeros(1, length, dtype=torch.long),))
    openvino.save_model(openvino.convert_model(exported), path)
    return path


@lru_cache(maxsize=1)
def compiled(folder: Path, weights: str, length: int, exact: bool, threads: int) -> Callable[[], object]:
    """Unless it is to be exact, OpenVINO picks its own arithmetic: bf16 where the CPU has it."""
    settings = {"INFERENCE_NUM_THREADS": threads} | ({"INFERENCE_PRECISION_HINT": "f32"} if exact else {})
    graph = openvino.Core().compile_model(graph_file(folder, weights, length), "CPU", settings)
    ids = torch.randint(Shape.of(folder).vocabulary, (1, length)).numpy()
    return partial(graph.create_infer_request().infer, ids)


def prompt_rate(folder: Path, weights: str, length: int, exact: bool, threads: int, repeats: int) -> float:
    return rate_of(compiled(folder, weights, length, exact, threads), length, repeats)
