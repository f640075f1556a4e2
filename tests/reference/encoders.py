"""Writes tests/fixtures/encoders: tiny checkpoints, and what transformers and sentence-transformers compute.

Each family has a sequence classifier and a model for masked words. `sentences`, `decoder` and `reranker` have
a tokenizer too. A case of `sentences` is that folder with some of its files replaced.
"""

import json
import shutil
import string
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from kernel_fixtures import FIXTURES, Case, sample, write_fixture
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from transformers import AutoConfig, AutoModel, AutoModelForMaskedLM, AutoModelForSequenceClassification

FOLDER = FIXTURES / "encoders"
SIZES: Case = {
    "vocab_size": 11,
    "hidden_size": 8,
    "intermediate_size": 6,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "max_position_embeddings": 40,
    "pad_token_id": 1,
}
FAMILIES: dict[str, Case] = {
    "bert": {"id2label": {0: "no", 1: "maybe", 2: "yes"}},
    "distilbert": {"intermediate_size": None, "hidden_dim": 6},
    "roberta": {"layer_norm_eps": 0.1, "pad_token_id": 2},
    "xlm-roberta": {"num_labels": 1, "type_vocab_size": 1},
    "mpnet": {"max_position_embeddings": 150},
    "modernbert": {
        "num_hidden_layers": 4,
        "local_attention": 6,
        "classifier_pooling": "mean",
        **dict.fromkeys(["bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 0),
    },
}
MODERNBERT_BIASES = dict.fromkeys(["norm_bias", "attention_bias", "mlp_bias", "classifier_bias"], True)

LETTERS = string.ascii_lowercase[:8]
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ":", *LETTERS, *(f"##{each}" for each in LETTERS)]
TEXTS = ["a bad cafe", "", "Fade, dead beef", "bag " * 9, "h"]


def rounded(numbers: Any) -> Any:
    return torch.as_tensor(numbers).double().round(decimals=6)


def tiny(auto: Any, family: str, **changes: object) -> Any:
    """Its values are exact in bfloat16, and large enough for every part to move the result."""
    keys = {
        key: value for key, value in (SIZES | FAMILIES.get(family, {}) | changes).items() if value is not None
    }
    model = auto.from_config(AutoConfig.for_model(family, **keys), dtype=torch.bfloat16)
    for name, parameter in model.named_parameters():
        parameter.copy_(sample(*parameter.shape, bound=0.5) + name.lower().endswith("norm.weight"))
    return model


def golden(name: str, auto: Any, family: str, **changes: object) -> Case:
    """Of one row, which has the padding id among its tokens."""
    tiny(auto, family, **changes).save_pretrained(FOLDER / name)
    model = auto.from_pretrained(FOLDER / name, dtype=torch.float32, attn_implementation="eager")
    ids = torch.randint(0, 11, (1, model.config.max_position_embeddings - 3))
    inputs = {"input_ids": ids}
    if family == "bert":
        inputs["token_type_ids"] = torch.randint(0, 2, ids.shape)
    classifies = auto is AutoModelForSequenceClassification
    hidden = model.base_model(**inputs).last_hidden_state[0]
    return {
        "name": name,
        **inputs,
        "ends": rounded(hidden[[0, -1]]),
        "logits": rounded(model(**inputs).logits) if classifies else None,
        "labels": list(model.config.id2label.values()) if classifies else None,
        "total": model.num_parameters() if classifies else None,
    }


def family_cases() -> Iterator[Case]:
    for family in FAMILIES:
        yield golden(family, AutoModelForSequenceClassification, family)
        yield golden(f"{family}_masked", AutoModelForMaskedLM, family, num_hidden_layers=1)
    changes = {**MODERNBERT_BIASES, "num_hidden_layers": 2, "classifier_pooling": "cls"}
    yield golden("modernbert_biased", AutoModelForSequenceClassification, "modernbert", **changes)


def defaults() -> Iterator[Case]:
    """The classifier that a config of nothing but its model_type and its class describes."""
    for family in FAMILIES:
        with torch.device("meta"):
            model = AutoModelForSequenceClassification.from_config(AutoConfig.for_model(family))
        keys = {"model_type": family, "architectures": [type(model).__name__]}
        yield {"keys": keys, "total": model.num_parameters(), "heads": model.config.num_attention_heads}


def save_with_tokenizer(model: Any, folder: Path) -> None:
    model.float().save_pretrained(folder)
    vocabulary = {token: number for number, token in enumerate(VOCABULARY)}
    transformers.BertTokenizer(vocabulary, model_max_length=20).save_pretrained(folder)


def save_sentence_model(name: str, family: str, pooling: str, dense: bool, **changes: object) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        save_with_tokenizer(tiny(AutoModel, family, vocab_size=len(VOCABULARY), **changes), Path(scratch))
        stages = [modules.Transformer(scratch), modules.Pooling(8, pooling)]
        if dense:
            stages.append(modules.Dense(8, 5, init_weight=sample(5, 8).float(), init_bias=sample(5).float()))
        model = SentenceTransformer(modules=[*stages, modules.Normalize()], prompts={"query": "fee: "})
        model.save(str(FOLDER / name), create_model_card=False)


def sentence_edits() -> Iterator[tuple[str, str, Case, Case]]:
    """A case's folder, name, replaced files (None: removed), and options."""
    stages = [
        {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for index, (path, kind) in enumerate([("", "Transformer"), ("1_Pooling", "Pooling")])
    ]
    modes = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
    flags = {
        "pooling_mode_max_tokens": True,
        "pooling_mode_cls_token": True,
        "pooling_mode_mean_tokens": False,
    }
    query = {"prompt_name": "query"}

    def pooled(**keys: object) -> Case:
        return {"modules.json": stages, "1_Pooling/config.json": {"word_embedding_dimension": 8, **keys}}

    settings = {"prompts": {"passage": "ace "}, "default_prompt_name": "passage", "truncate_dim": 3}
    dense = {"in_features": 8, "out_features": 5, "activation_function": "torch.nn.modules.linear.Identity"}
    yield "sentences", "as saved", {}, {}
    yield "sentences", "a prompt by name", {}, query
    yield "sentences", "the caller's prompt", {}, {"prompt": "dab"}
    yield "sentences", "every pooling", pooled(pooling_mode=modes), {}
    yield "sentences", "without the prompt", pooled(pooling_mode=modes, include_prompt=False), query
    yield "sentences", "older flags", pooled(**flags), {}
    yield "sentences", "a limit", {"sentence_bert_config.json": {"max_seq_length": 9}}, {}
    yield "sentences", "a default prompt", {"config_sentence_transformers.json": settings}, {}
    yield "sentences", "another activation", {"2_Dense/config.json": dense}, {}
    yield "sentences", "no stages", {"modules.json": None, "config_sentence_transformers.json": None}, {}
    yield "decoder", "as saved", {}, query
    yield "decoder", "no stages", {"modules.json": None, "config_sentence_transformers.json": None}, {}


@contextmanager
def edited(folder: str, files: Case) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(FOLDER / folder, scratch, dirs_exist_ok=True)
        for file, keys in files.items():
            Path(scratch, file).unlink(missing_ok=True)
            if keys is not None:
                Path(scratch, file).write_text(json.dumps(keys))
        yield scratch


def sentence_case(folder: str, name: str, files: Case, options: Case) -> Case:
    with edited(folder, files) as scratch:
        vectors = SentenceTransformer(scratch).encode(TEXTS, **options)
    return {"folder": folder, "name": name, "files": files, **options, "vectors": rounded(vectors)}


def pair_logits(folder: str) -> Any:
    pairs = [(TEXTS[0], text) for text in TEXTS]
    return rounded(CrossEncoder(folder).predict(pairs, activation_fn=torch.nn.Identity()))


def edited_reranker_case() -> Case:
    """With a limit of its own, and a tokenizer that gives no token types."""
    tokenizer = json.loads((FOLDER / "reranker/tokenizer_config.json").read_text())
    files = {
        "modules.json": [
            {"idx": 0, "name": "0", "path": "", "type": "sentence_transformers.models.Transformer"}
        ],
        "config_sentence_transformers.json": {"model_type": "CrossEncoder"},
        "sentence_bert_config.json": {"max_seq_length": 15, "transformer_task": "sequence-classification"},
        "tokenizer_config.json": {**tokenizer, "model_input_names": ["input_ids", "attention_mask"]},
    }
    with edited("reranker", files) as scratch:
        return {"files": files, "pair_logits": pair_logits(scratch)}


def classifier_case(name: str, **changes: object) -> Case:
    model = tiny(AutoModelForSequenceClassification, "bert", vocab_size=len(VOCABULARY), **changes)
    save_with_tokenizer(model, FOLDER / name)
    pipeline = transformers.pipeline("text-classification", str(FOLDER / name), top_k=None, truncation=True)
    scores = [{each["label"]: round(each["score"], 6) for each in text} for text in pipeline(TEXTS)]
    return {"scores": scores, "pair_logits": pair_logits(str(FOLDER / name))}


@torch.no_grad()
def main() -> None:
    torch.manual_seed(0)
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    write_fixture(FOLDER / "cases.json", list(family_cases()))
    write_fixture(FOLDER / "defaults.json", list(defaults()))
    save_sentence_model("sentences", "bert", "mean", dense=True)
    save_sentence_model("decoder", "qwen3", "lasttoken", dense=False, num_key_value_heads=1, head_dim=4)
    texts = {
        "texts": TEXTS,
        "sentences": [sentence_case(*edit) for edit in sentence_edits()],
        "classifier": classifier_case("classifier"),
        "reranker": classifier_case("reranker", id2label={0: "relevant"}),
        "edited_reranker": edited_reranker_case(),
    }
    write_fixture(FOLDER / "texts.json", texts)
    for path in FOLDER.glob("*/tokenizer.json"):
        path.write_text(json.dumps(json.loads(path.read_text())) + "\n")


if __name__ == "__main__":
    main()
