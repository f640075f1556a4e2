"""Holds the `gyre` command to sentence-transformers and transformers, in f32, on real encoders and texts.

    python tests/reference/real_encoders.py build/gyre FOLDER...

A sequence classifier's logits are compared for texts and for pairs; any other model's embeddings.
Exits with 1 if any differs.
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
from sentence_transformers import SentenceTransformer
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

TOLERANCE = 2e-4  # of the largest expected number
TEXTS = [
    "A gripping, funny and humane film.",
    "",
    "  Ünïcödé, naïve café; ＦＵＬＬ width\tand 🙂 ",
    "東京は日本の首都です。 Москва — столица России.",
    "How many people live in Berlin?",
    " ".join(topics["objects"].split()),  # longer than most models take
]


def gyre_says(*command: object) -> Any:
    return json.loads(subprocess.check_output([str(word) for word in command], stderr=subprocess.DEVNULL))


def embeddings(gyre: Path, model: Path, lines: Path) -> tuple[Any, Any]:
    lines.write_text("\n".join(TEXTS), encoding="utf-8")
    expected = SentenceTransformer(str(model), model_kwargs={"dtype": torch.float32}).encode(
        TEXTS, batch_size=1
    )
    return gyre_says(gyre, "embed", model, lines)["embeddings"], expected


@torch.no_grad()
def logits(gyre: Path, model: Path, lines: Path) -> tuple[Any, Any]:
    texts, query = [text for text in TEXTS if text], TEXTS[4]
    lines.write_text("\n".join(texts), encoding="utf-8")
    replies = [gyre_says(gyre, "classify", model, lines, *options) for options in ([], ["--query", query])]
    tokenizer = AutoTokenizer.from_pretrained(model)
    peer = AutoModelForSequenceClassification.from_pretrained(model, dtype=torch.float32)
    items = [(text,) for text in texts] + [(query, text) for text in texts]
    expected = [
        peer(**tokenizer(*item, truncation=True, return_tensors="pt")).logits[0].numpy() for item in items
    ]
    return [each["logits"] for reply in replies for each in reply["predictions"]], expected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gyre", type=Path, help="the gyre command")
    parser.add_argument("models", type=Path, nargs="+", help="Hugging Face model folders")
    arguments = parser.parse_args()
    worst = 0.0
    for model in arguments.models:
        classifies = AutoConfig.from_pretrained(model).architectures[0].endswith("ForSequenceClassification")
        compare = logits if classifies else embeddings
        with tempfile.TemporaryDirectory() as folder:
            got, expected = map(np.array, compare(arguments.gyre.resolve(), model, Path(folder, "lines")))
        error = np.abs(got - expected).max() / np.abs(expected).max()
        print(
            f"{model.name}: {compare.__name__} are off by {error:.1e} of the largest (limit {TOLERANCE:.0e})"
        )
        worst = max(worst, error)
    sys.exit(0 if worst <= TOLERANCE else 1)


if __name__ == "__main__":
    main()
