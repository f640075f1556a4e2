"""Holds the `gyre` command to transformers, in f32, on a real checkpoint and real text.

    python tests/reference/real_model.py build/gyre path/to/SmolLM2-135M-Instruct

Compares the logits of every position, then a greedy continuation. Exits with 1 if either differs.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor
from transformers import AutoModelForCausalLM, GenerationConfig

TOKENS = 512
GREEDY_TOKENS = 64
TOLERANCE = 2e-3


def gyre_logits(command: Path, model: Path, ids: list[int], chunks: list[int]) -> Tensor:
    """[len(ids), vocab], with the ids fed through the cache in chunks of these lengths."""
    with tempfile.TemporaryDirectory() as folder:
        request = Path(folder) / "request.json"
        request.write_text(json.dumps({"input_ids": [ids], "chunks": chunks}))
        reply = subprocess.check_output([command.resolve(), "forward", model, request])
    return torch.from_numpy(np.array(json.loads(reply)["logits"][0], dtype=np.float32))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gyre", type=Path, help="the gyre command")
    parser.add_argument("model", type=Path, help="a Hugging Face model folder")
    parser.add_argument("--text", type=Path, help="default: from Python's language reference")
    arguments = parser.parse_args()
    text = arguments.text.read_text(encoding="utf-8") if arguments.text else topics["objects"]
    tokenizer = Tokenizer.from_file(str(arguments.model / "tokenizer.json"))
    prompt = tokenizer.encode(text).ids[:TOKENS]
    if len(prompt) < TOKENS:
        parser.error(f"the text has {len(prompt)} tokens; {TOKENS} are needed")

    peer: Any = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
    peer.generation_config = GenerationConfig(
        do_sample=False, max_new_tokens=GREEDY_TOKENS
    )  # never stops early
    with torch.inference_mode():
        ids = torch.tensor([prompt])
        expected = peer(ids).logits[0]
        greedy = peer.generate(ids, attention_mask=torch.ones_like(ids))[0, TOKENS:].tolist()

    # If gyre picks each of these tokens after the ones before it, its greedy run is the same.
    chunks = [TOKENS] + [1] * (GREEDY_TOKENS - 1)
    logits = gyre_logits(arguments.gyre, arguments.model, prompt + greedy[:-1], chunks)
    error = float((logits[:TOKENS] - expected).abs().max())
    agreeing = int((logits[TOKENS - 1 :].argmax(-1) == torch.tensor(greedy)).sum())
    print(f"largest error in the logits of {TOKENS} tokens: {error:.2e} (limit {TOLERANCE:.0e})")
    print(f"equal greedy tokens: {agreeing} of {GREEDY_TOKENS}: {tokenizer.decode(greedy)!r}")
    sys.exit(0 if error <= TOLERANCE and agreeing == GREEDY_TOKENS else 1)


if __name__ == "__main__":
    main()
