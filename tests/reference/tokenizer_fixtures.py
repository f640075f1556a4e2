"""Writes tests/fixtures/tokenizers, with results from `tokenizers`, and the demo model's tokenizer.json."""

import json
import random
from pathlib import Path

from tokenizer_styles import (
    ENCODER_VARIANTS,
    ODDITIES,
    STYLES,
    VARIANTS,
    Json,
    encode,
    mixed_text,
    with_changes,
    without_special_pieces,
)
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures/tokenizers"

SHORT_TEXTS = [
    "",
    " the  river",
    "<s>the mill <mask> [sep] then</s>bathe the<|im_end|>",
    "WE'LL run 12345 e\u0301\u00b2\r\n\n      \u4e16\u754c\U0001f44d\u180e \ufb01n  ",
]
# What BERT's normalizer, the charsmap and the rules for words each treat in their own way.
ENCODER_TEXTS = [
    "\t The caf\u00c9 \u0130\u03a3's [SEP]it's\x00a\u00ad\ufffd\u0085b\u2028$5, x_1\u00bf\u200d?",
    "W\u0301 a\u0323\u0307 \u00b2\u0301\u0301 \u1112\u1161 \u2167\x04\r\nin\u2581the \u4e01\u4e01",
    "##ing. 1111111 <unk> \u3000",
]
LONG_TEXTS = [" ".join(ODDITIES), mixed_text(400, seed=2)]


def write(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, ensure_ascii=False, separators=(",", ":")) + "\n", encoding="utf-8")


def case(style: str, file: Json, changes: Json, texts: list[str]) -> Json:
    tokenizer = Tokenizer.from_str(json.dumps(with_changes(file, changes)))
    rng = random.Random(1)
    ids = [encode(tokenizer, text, special=True) for text in texts]
    noise = [[rng.randrange(tokenizer.get_vocab_size() + 20) for _ in range(12)] for _ in texts]
    return {
        "style": style,
        "changes": changes,
        "texts": texts,
        "ids": ids,
        "plain_ids": [encode(without_special_pieces(tokenizer), text, special=False) for text in texts],
        "decoded": [tokenizer.decode(row, skip_special_tokens=False) for row in ids],
        "noise": noise,
        "noise_decoded": [tokenizer.decode(row, skip_special_tokens=True) for row in noise],
    }


def framed(file: Json, texts: list[str], max_tokens: int | None, lowercase: bool = False) -> Json:
    """A text or a pair. `lowercase` does what sentence-transformers does for `do_lower_case`."""
    tokenizer = Tokenizer.from_str(json.dumps(file))
    if lowercase:
        tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), tokenizer.normalizer])
    whole = tokenizer.encode(*texts)
    if max_tokens:
        tokenizer.enable_truncation(max_tokens)
    result = tokenizer.encode(*texts)
    question = {"texts": texts, "max_tokens": max_tokens, "lowercase": lowercase}
    return question | {"ids": result.ids, "type_ids": result.type_ids, "truncated": len(result) < len(whole)}


def frames(file: Json) -> list[Json]:
    """Either text is the longer, or neither, and the room is odd or even, or none."""
    short, long, longer = "the", "on 1 2 3 4 5 6", "in 9 8 7 6 5 4 3 2"
    inputs = [[long], ["", ""], [short, long], [long, short], [long, longer], [longer, long], [long, long]]
    rows = [framed(file, texts, max_tokens) for texts in inputs for max_tokens in [11, 12]]
    rows += [framed(file, [short, long], max_tokens) for max_tokens in [None, 4]]
    return [*rows, framed(file, ["THE [SEP] \u0130N</s> \u03a3"], None, lowercase=True)]


def byte_tokenizer() -> Tokenizer:
    """Token i is byte i."""
    spell = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    letters = sorted(spell.alphabet())
    stand_ins = (letter for letter in letters if ord(letter) > 255)
    vocabulary = {chr(byte) if chr(byte) in letters else next(stand_ins): byte for byte in range(256)}
    tokenizer = Tokenizer(models.BPE(vocabulary, []))
    tokenizer.pre_tokenizer = spell
    tokenizer.decoder = decoders.ByteLevel()
    assert tokenizer.encode(LONG_TEXTS[0]).ids == list(LONG_TEXTS[0].encode())
    return tokenizer


def main() -> None:
    files = {style: train(mixed_text(50_000, seed=1), 160) for style, train in STYLES.items()}
    cases = {
        style: case(style, file, {}, SHORT_TEXTS + ENCODER_TEXTS + LONG_TEXTS)
        for style, file in files.items()
    }
    for name, (style, changes) in VARIANTS.items():
        cases[name] = case(
            style, files[style], changes, SHORT_TEXTS + (ENCODER_TEXTS if name in ENCODER_VARIANTS else [])
        )
    for name in ["word_piece", "cased", "short_words", "unigram"]:  # one for each kind of post-processor
        cases[name]["frames"] = frames(with_changes(files[cases[name]["style"]], cases[name]["changes"]))
    for name, value in (files | {"cases": cases}).items():
        write(FIXTURES / f"{name}.json", value)
    write(ROOT / "examples/models/tiny-top2/tokenizer.json", json.loads(byte_tokenizer().to_str()))


if __name__ == "__main__":
    main()
