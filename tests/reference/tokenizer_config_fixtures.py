"""Writes tests/fixtures/tokenizers/configs.json: what AutoTokenizer makes of a tokenizer's settings."""

import json
import tempfile
from pathlib import Path

from tokenizer_fixtures import FIXTURES, write
from tokenizer_styles import Json, with_changes
from transformers import AutoTokenizer

TEXTS = [
    "the river<s>the mill</s> the sea",
    " the <tool> a<call>b <pad><think> <end> the <image><a><b> river",
]
PLAIN = {"tokenizer_class": "PreTrainedTokenizerFast"}
LLAMA = {"tokenizer_class": "LlamaTokenizer"}
METASPACE = {"type": "Metaspace", "replacement": "\u2581", "prepend_scheme": "always", "split": False}
LISTED = {
    "1000": {"content": "<call>", "special": False, "normalized": True},
    "421": {"content": "<think>", "special": False, "normalized": True, "rstrip": True},
    "422": {"content": "<tool>", "special": True, "normalized": False, "lstrip": True},
    "423": {"content": "<pad>", "special": False, "normalized": False},
}
NAMED = {
    "additional_special_tokens": ["<b>", "<a>"],
    "image_token": "<image>",
    "pad_token": "<pad>",
    "eos_token": {"__type": "AddedToken", "content": "<end>", "lstrip": True, "normalized": False},
    "bos_token": "<s>",
    "unk_token": None,
}
OLDER_FILES = {
    "special_tokens_map.json": {"eos_token": {"content": "<end>", "rstrip": True}, "pad_token": "<pad>"},
    "added_tokens.json": {"<pad>": 423, "<tool>": 422, "<s>": 417},
}


def case(style: str, config: Json, changes: Json | None = None, others: Json | None = None) -> Json:
    files = {"tokenizer_config.json": config} | (others or {})
    file = with_changes(json.loads((FIXTURES / f"{style}.json").read_bytes()), changes or {})
    with tempfile.TemporaryDirectory() as folder:
        for name, content in (files | {"tokenizer.json": file}).items():
            write(Path(folder) / name, content)
        tokenizer = AutoTokenizer.from_pretrained(folder)
    ids = [tokenizer.encode(text) for text in TEXTS]
    return {
        "style": style,
        "changes": changes or {},
        "files": {name: json.dumps(content) for name, content in files.items()},
        "texts": TEXTS,
        "ids": ids,
        "without_special": [tokenizer.decode(row, skip_special_tokens=True) for row in ids],
    }


def main() -> None:
    metaspace = {"normalizer": None, "pre_tokenizer": METASPACE}
    cases = {
        "listed": case("qwen", PLAIN | {"added_tokens_decoder": LISTED, "model_max_length": float("inf")}),
        "named": case("qwen", PLAIN | NAMED),
        "listed and named": case("qwen", PLAIN | NAMED | {"added_tokens_decoder": LISTED}),
        "named by role": case("qwen", PLAIN | {"extra_special_tokens": {"tool_token": "<tool>"}}),
        "older files": case("qwen", PLAIN, others=OLDER_FILES),
        "older files unread": case("qwen", PLAIN | {"added_tokens_decoder": {}}, others=OLDER_FILES),
        "not legacy": case("byte_fallback", LLAMA | {"legacy": False}),
        "not legacy, by Metaspace": case("byte_fallback", LLAMA | {"legacy": False}, metaspace),
        "legacy, by Metaspace": case("byte_fallback", LLAMA | {"legacy": True}, metaspace),
        "not legacy, in another class": case("byte_fallback", PLAIN | {"legacy": False}),
        "no prefix": case("byte_fallback", LLAMA | {"add_prefix_space": False}),
    }
    write(FIXTURES / "configs.json", cases)


if __name__ == "__main__":
    main()
