"""Writes tests/fixtures/tokenizers, with results from `tokenizers`, and the demo model's tokenizer.json."""

import json
import random
from pathlib import Path

from tokenizer_styles import ODDITIES, STYLES, VARIANTS, Json, encode, mixed_text, with_changes
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures/tokenizers"

SHORT_TEXTS = [
    "",
    " the  river",
    "<s>the mill <mask> [sep] then</s>bathe the<|im_end|>",
    "WE'LL run 12345 e\u0301\u00b2\r\n\n      \u4e16\u754c\U0001f44d\u180e \ufb01n  ",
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
        "plain_ids": [encode(tokenizer, text, special=False) for text in texts],
        "decoded": [tokenizer.decode(row, skip_special_tokens=False) for row in ids],
        "noise": noise,
        "noise_decoded": [tokenizer.decode(row, skip_special_tokens=True) for row in noise],
    }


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
    cases = {style: case(style, file, {}, SHORT_TEXTS + LONG_TEXTS) for style, file in files.items()}
    for name, (style, changes) in VARIANTS.items():
        cases[name] = case(style, files[style], changes, SHORT_TEXTS)
    for name, value in (files | {"cases": cases}).items():
        write(FIXTURES / f"{name}.json", value)
    write(ROOT / "examples/models/tiny-top2/tokenizer.json", json.loads(byte_tokenizer().to_str()))


if __name__ == "__main__":
    main()
