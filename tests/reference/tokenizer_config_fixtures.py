"""Writes tests/fixtures/tokenizers/configs.json: what AutoTokenizer makes of a tokenizer's settings."""

import json
import tempfile
from pathlib import Path

from tokenizer_fixtures import FIXTURES, write
from tokenizer_styles import Json, normalizer, replace, with_changes
from tokenizers import Tokenizer, pre_tokenizers, processors
from transformers import AutoTokenizer

TEXTS = [
    "the river<s>the mill</s> the sea",
    " the <tool> a<call>b <pad><think> <end> the <image><a><b> river",
    "The caf\u00c9 [SEP] \u4e01\u4e02[MASK]in  the\x0bsea ",
]
PAIR_TOKENS = 12
PLAIN = {"tokenizer_class": "PreTrainedTokenizerFast"}
LLAMA = {"tokenizer_class": "LlamaTokenizer"}
METASPACE = {"type": "Metaspace", "replacement": "\u2581", "prepend_scheme": "always", "split": False}
BERT = {"tokenizer_class": "BertTokenizer"}
STORED_LENGTHS = {
    "truncation": {"direction": "Left", "max_length": 4, "strategy": "LongestFirst", "stride": 0},
    "padding": {
        "strategy": {"Fixed": 64},
        "direction": "Right",
        "pad_id": 0,
        "pad_type_id": 0,
        "pad_token": "[PAD]",
    },
}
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


def read_style(style: str) -> Json:
    file: Json = json.loads((FIXTURES / f"{style}.json").read_bytes())
    return file


def results(files: dict[str, str], unlisted: Json) -> Json:
    """Of a folder with these texts, and with the `unlisted` JSON files that the test makes for itself."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            (Path(folder) / name).write_bytes(text.encode())
        for name, content in unlisted.items():
            write(Path(folder) / name, content)
        tokenizer = AutoTokenizer.from_pretrained(folder)
    ids = [tokenizer.encode(text) for text in TEXTS]
    return {
        "files": files,
        "texts": TEXTS,
        "ids": ids,
        "without_special": [tokenizer.decode(row, skip_special_tokens=True) for row in ids],
        "pair_tokens": PAIR_TOKENS,
        "pair_ids": tokenizer.encode(TEXTS[0], TEXTS[2], truncation=True, max_length=PAIR_TOKENS),
        "max_length": tokenizer.model_max_length if tokenizer.model_max_length < 1e20 else None,
    }


def case(style: str, config: Json, changes: Json | None = None, others: Json | None = None) -> Json:
    files = {"tokenizer_config.json": config} | (others or {})
    file = with_changes(read_style(style), changes or {})
    texts = {name: json.dumps(content) for name, content in files.items()}
    return {"style": style, "changes": changes or {}} | results(texts, {"tokenizer.json": file})


def vocab_txt_case(config: Json, line_end: str) -> Json:
    """A token comes twice, and a line is blank."""
    tokens = [*read_style("word_piece")["model"]["vocab"]][:120]
    text = "".join(token + line_end for token in [*tokens, "", "t", "The", "sea"])
    return results({"vocab.txt": text, "tokenizer_config.json": json.dumps(config)}, {})


def main() -> None:
    metaspace = {"normalizer": None, "pre_tokenizer": METASPACE}
    spaces = normalizer(read_style("unigram")["normalizer"], replace("e+", "a"))
    qwen = Tokenizer.from_file(str(FIXTURES / "qwen.json"))
    qwen.add_special_tokens(["<pad>", "<mask>"])
    qwen.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    qwen.post_processor = processors.RobertaProcessing(
        *((token, qwen.token_to_id(token)) for token in ["</s>", "<s>"])
    )
    roberta = {
        key: json.loads(qwen.to_str())[key] for key in ["added_tokens", "pre_tokenizer", "post_processor"]
    }
    roberta["normalizer"] = None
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
        "bert, cased": case("word_piece", BERT | {"do_lower_case": False, "model_max_length": 512}),
        "bert, accents": case("word_piece", BERT | {"strip_accents": False, "tokenize_chinese_chars": False}),
        "cased, in another class": case("word_piece", PLAIN | {"do_lower_case": False, "max_len": 128}),
        "cut on the left": case("word_piece", BERT | {"truncation_side": "left", "model_max_length": 10**30}),
        "stored lengths": case("word_piece", BERT, STORED_LENGTHS),
        "stored side overruled": case("word_piece", BERT | {"truncation_side": "right"}, STORED_LENGTHS),
        "xlm-roberta": case("unigram", {"tokenizer_class": "XLMRobertaTokenizerFast"}, metaspace | spaces),
        "roberta": case("qwen", {"tokenizer_class": "RobertaTokenizer", "add_prefix_space": True}, roberta),
        "vocab.txt": vocab_txt_case(BERT, "\n"),
        "vocab.txt, CRLF": vocab_txt_case(BERT | {"do_lower_case": False, "sep_token": "[MASK]"}, "\r\n"),
    }
    write(FIXTURES / "configs.json", cases)


if __name__ == "__main__":
    main()
