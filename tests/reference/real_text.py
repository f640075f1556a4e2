"""Holds `gyre generate` and `gyre chat` on a real model to transformers' f32 text and log-probabilities.

python tests/reference/real_text.py build/gyre path/to/SmolLM2-135M-Instruct
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer

MAX_TOKENS = 64
PROMPTS = [
    "The capital of France is",
    "Once upon a time, in a village by the sea,",
    "def fibonacci(n):\n",
    "Café menus in 東京 list 12 drinks ☕. The first is",
    "<|im_start|>user\nWhy is the sky blue?<|im_end|>\n<|im_start|>assistant\n",
]
TURNS = ["Hello! My name is Ada.", "What is 2 + 2?", "What is my name?"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gyre", type=Path, help="the gyre command")
    parser.add_argument("model", type=Path, help="a Hugging Face model folder")
    arguments = parser.parse_args()
    tokenizer = Tokenizer.from_file(str(arguments.model / "tokenizer.json"))
    templates: Any = AutoTokenizer.from_pretrained(arguments.model)
    peer: Any = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)

    def peer_text(prompt: str, add_bos: bool) -> str:
        ids = torch.tensor([tokenizer.encode(prompt, add_special_tokens=add_bos).ids])
        mask = torch.ones_like(ids)
        output = peer.generate(ids, attention_mask=mask, max_new_tokens=MAX_TOKENS, do_sample=False)
        return tokenizer.decode(output[0, ids.shape[1] :].tolist())

    def gyre_text(command: str, text: str, *more: str) -> str:
        options = ["--max-tokens", str(MAX_TOKENS), "--temperature", "0", *more]
        line = [arguments.gyre.resolve(), command, arguments.model, *options]
        return subprocess.check_output(line, input=text.encode(), stderr=subprocess.DEVNULL).decode()

    pairs = [(gyre_text("generate", prompt), peer_text(prompt, add_bos=True)) for prompt in PROMPTS]
    messages = []
    for turn in TURNS:
        messages.append({"role": "user", "content": turn})
        prompt = templates.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        messages.append({"role": "assistant", "content": peer_text(prompt, add_bos=False)})
    replies = "".join(message["content"] + "\n" for message in messages[1::2])
    pairs.append((gyre_text("chat", "\n".join(TURNS)), replies))

    for ours, theirs in pairs:
        print(f"equal: {ours!r}" if ours == theirs else f"DIFFERENT: {ours!r}\ntransformers: {theirs!r}")

    report = json.loads(gyre_text("generate", PROMPTS[1], "--json", "--logprobs", "3"))
    prompt_ids = tokenizer.encode(PROMPTS[1]).ids
    with torch.no_grad():
        logits = peer(torch.tensor([prompt_ids + report["ids"]])).logits[0, len(prompt_ids) - 1 : -1]
    expected = logits.log_softmax(-1).topk(3).values
    got = torch.tensor([[each["logprob"] for each in step["top"]] for step in report["logprobs"]])
    error = (got - expected).abs().max().item()
    print(f"the three likeliest log-probabilities differ by at most {error:.1e}")
    sys.exit(0 if error < 1e-3 and all(ours == theirs for ours, theirs in pairs) else 1)


if __name__ == "__main__":
    main()
