"""Small tokenizers in the styles of real models, trained with `tokenizers`, and awkward text for them."""

import base64
import json
import math
import random
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from tokenizer_charsmap import compile_charsmap
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

Json = dict[str, Any]

SPECIAL = ["<unk>", "<s>", "</s>", "<|im_start|>", "<|im_end|>"]
BERT_SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
# Rules that shrink, grow and drop text, that span two characters, and one that is a prefix of another.
CHARSMAP_RULES = {
    **{"\n": " ", "\r": " ", "\t": " ", "\u00a0": " ", "\u2581": " ", "\ufeff": " ", "\x04": ""},
    **{"\ufb01": "fi", "\u00b2": "2", "\u2167": "VIII", "\uff1c": "<", "W": "w", "W\u0301": "x"},
    **{"e\u0301": "\u00e9", "a\u0323": "a", "\u1112\u1161": "h", "\U0001f44d": "the"},
}
LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN_WORDS = LLAMA3_WORDS.replace("{1,3}", "")
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
TEKKEN_WORDS = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{UPPER}*{LOWER}+|[^\r\n\p{{L}}\p{{N}}]?{UPPER}+{LOWER}*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)

PROSE = "the wind turns in a widening ring and then the river runs on past the mill to the sea at night"
ODDITIES = [
    *["I'M", "WE'LL", "DON'T", "it's", "They'Re", "he'\u017f", "l\u2019eau", "camelCaseWord", "x_1 += f(y);"],
    *[
        "e\u0301",
        "\u00e9",
        "a\u0323\u0307",
        "a\u0307\u0323",
        "\u212b",
        "\ufb01",
        "\u0301",
        "\u1112\u1161\u11ab",
    ],
    *["\uac00\u11a7", "\u00b2", "\u2167", "\u0664\u0662", "\u0928\u092e\u0938\u094d\u0924\u0947", "\u2581"],
    *["\U0001f44d\U0001f3fd", "\U0001f469\u200d\U0001f4bb", "\u2764\ufe0f", "\U0001f1ef\U0001f1f5", "\ufeff"],
    *[
        "\x00",
        "\x04",
        "\x1c",
        "\x7f",
        "\u0085",
        "\u00a0",
        "\u180e",
        "\u2028",
        "\u3000",
        "\ufffd",
        "\U0010ffff",
    ],
    *["<|endoftext|>", "<|im_", "<s", "<0x41>", "<mask>", "[sep]", "<think>", "...", "--", *SPECIAL],
]


def mixed_text(size: int, seed: int, prose: str = PROSE) -> str:
    """At least `size` bytes: stretches of `prose` among numbers, blanks, CJK, emoji and special tokens."""
    rng = random.Random(seed)

    def stretch() -> str:
        start = rng.randrange(len(prose))
        return prose[start : start + rng.randint(1, 60)]

    def characters(first: int, last: int, most: int) -> Callable[[], str]:
        return lambda: "".join(chr(rng.randint(first, last)) for _ in range(rng.randint(1, most)))

    kinds = [
        *[stretch] * 4,
        *[lambda: rng.choice(ODDITIES)] * 4,
        lambda: rng.choice([" ", " ", "\n", "\r\n", "\t", " \n"]) * rng.randint(1, 12),
        characters(0x30, 0x39, 24),
        characters(0x20, 0x7E, 6),
        lambda: rng.choice([characters(0x4E00, 0x4E40, 8), characters(0x3041, 0x3096, 8)])(),
        lambda: rng.choice([characters(0x300, 0x36F, 3), characters(0x1F600, 0x1F64F, 3)])(),
    ]
    parts = []
    while size > 0:
        parts.append(rng.choice(kinds)() + rng.choice(["", " "]))
        size -= len(parts[-1].encode())
    return "".join(parts)


def add_bos(tokenizer: Tokenizer) -> processors.PostProcessor:
    return processors.TemplateProcessing(
        single="<s> $A", special_tokens=[("<s>", tokenizer.token_to_id("<s>"))]
    )


def train_byte_level(words: str, text: str, merges: int, ignore_merges: bool) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(ignore_merges=ignore_merges))
    spell = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Split(Regex(words), "isolated"), spell])
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=256 + merges, initial_alphabet=spell.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator([text], trainer)
    tokenizer.add_special_tokens(SPECIAL)
    return tokenizer


def train_llama3(text: str, merges: int) -> Json:
    tokenizer = train_byte_level(LLAMA3_WORDS, text, merges, ignore_merges=True)
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), add_bos(tokenizer)])
    file: Json = json.loads(tokenizer.to_str())
    del file["model"]["merges"][-merges // 4 :]  # leaves words that only `ignore_merges` can reach
    return file


def train_qwen(text: str, merges: int) -> Json:
    tokenizer = train_byte_level(QWEN_WORDS, text, merges, ignore_merges=False)
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.add_tokens(["<think>"])
    file: Json = json.loads(tokenizer.to_str())
    file["model"]["merges"] = [" ".join(pair) for pair in file["model"]["merges"]]  # the older spelling
    return file


def train_byte_fallback(text: str, merges: int) -> Json:
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()  # for training only, as in SentencePiece
    reserved = [*SPECIAL, *(f"<0x{byte:02X}>" for byte in range(256))]
    letters = 40 + merges // 20
    trainer = trainers.BpeTrainer(
        vocab_size=len(reserved) + letters + merges,
        special_tokens=reserved,
        limit_alphabet=letters,
        show_progress=False,
    )
    # Merges that spell a special token are the one place where gyre departs from `tokenizers`, on purpose.
    tokenizer.train_from_iterator(re.split("|".join(map(re.escape, SPECIAL)), text), trainer)
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.post_processor = add_bos(tokenizer)
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    file: Json = json.loads(tokenizer.to_str())
    return file | {"pre_tokenizer": None, "added_tokens": file["added_tokens"][: len(SPECIAL)]}


def word_parts(tokenizer: Tokenizer, text: str, size: int) -> list[tuple[str, int]]:
    """The commonest stretches of words, with their counts. One that begins a word starts with a space.

    The trainers of `tokenizers` give another WordPiece or Unigram on each run, so this stands in for them.
    """
    words = tokenizer.pre_tokenizer.pre_tokenize_str(tokenizer.normalizer.normalize_str(text))
    counts = Counter(
        (" " if begin == 0 else "") + word[begin:end]
        for word, _ in words
        for begin in range(len(word))
        for end in range(begin + 1, min(begin + 8, len(word)) + 1)
    )
    characters = [part for part in counts.most_common() if len(part[0].strip()) == 1][: size * 2 // 3]
    return characters + [part for part in counts.most_common() if len(part[0].strip()) > 1][: size // 3]


def train_word_piece(text: str, size: int) -> Json:
    tokenizer = Tokenizer(models.WordPiece())
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    parts = [part[1:] if part[0] == " " else f"##{part}" for part, _ in word_parts(tokenizer, text, 2 * size)]
    tokens = dict.fromkeys([*BERT_SPECIAL, *parts, "'s", "The", "\u00e9"])
    tokenizer.model = models.WordPiece({token: index for index, token in enumerate(tokens)})
    tokenizer.add_special_tokens(BERT_SPECIAL)
    tokenizer.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]",
        pair="[CLS] $A [SEP] $B:1 [SEP]:1",
        special_tokens=[(token, tokenizer.token_to_id(token)) for token in ["[CLS]", "[SEP]"]],
    )
    tokenizer.decoder = decoders.WordPiece()
    file: Json = json.loads(tokenizer.to_str())
    return file


def train_unigram(text: str, size: int) -> Json:
    """As XLM-RoBERTa's. Scores are multiples of 1/4, so that many spellings tie."""
    tokenizer = Tokenizer(models.Unigram())
    tokenizer.normalizer = normalizers.Precompiled(base64.b64decode(compile_charsmap(CHARSMAP_RULES)))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    parts = [(" ", len(text) // 100), *word_parts(tokenizer, text.replace("▁", " "), 2 * size)]
    scored = [(part.replace(" ", "▁"), round(4 * math.log(count / len(text))) / 4) for part, count in parts]
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "<|im_end|>"]
    scored = [entry for entry in scored if entry[0] not in special]
    tokenizer.model = models.Unigram([*((token, 0.0) for token in special), *scored], unk_id=3)
    tokenizer.add_special_tokens(special)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    )
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokenizer.decoder = decoders.Metaspace()
    file: Json = json.loads(tokenizer.to_str())
    return file


STYLES = {
    "llama3": train_llama3,
    "qwen": train_qwen,
    "byte_fallback": train_byte_fallback,
    "word_piece": train_word_piece,
    "unigram": train_unigram,
}


def byte_level(*before: Json, use_regex: bool = False, add_prefix_space: bool = False) -> Json:
    step = {
        "type": "ByteLevel",
        "add_prefix_space": add_prefix_space,
        "trim_offsets": True,
        "use_regex": use_regex,
    }
    return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [*before, step]}}


def split(pattern: Json, behavior: str = "Isolated", invert: bool = False) -> Json:
    return byte_level({"type": "Split", "pattern": pattern, "behavior": behavior, "invert": invert})


def metaspace(scheme: str, cuts: bool) -> Json:
    step = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": cuts}
    return {"normalizer": None, "pre_tokenizer": step} | ({"decoder": step} if cuts else {})


def added(content: str, *flags: str) -> Json:
    names = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    return {"id": 9000, "content": content} | {name: name in flags for name in names}


def normalizer(*steps: Json) -> Json:
    return {"normalizer": {"type": "Sequence", "normalizers": list(steps)}}


def bert_normalizer(**changes: bool) -> Json:
    flags = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None, "lowercase": True}
    return {"normalizer": {"type": "BertNormalizer"} | flags | changes}


def replace(pattern: str, content: str) -> Json:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def strip(left: bool, right: bool) -> Json:
    return {"type": "Strip", "strip_left": left, "strip_right": right}


BERT_PROCESSING = {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]}
BYTE_PIECES = [
    ["<unk>", 0],
    *([f"<0x{byte:02X}>", -9] for byte in range(0x61, 0xD0)),
    ["▁", -2],
    ["e", -3],
    ["e", -4],
]

FLAGGED = [
    *[added("<mask>", "lstrip", "special"), added("[sep]", "rstrip"), added("the", "single_word")],
    *[added("e\u0301", "normalized"), added("</s>", "normalized", "special"), added("<|im_")],
    *[added("<|im_end|>", "special"), added("  ", "normalized"), added("    ", "normalized")],
]

# name: (style, the keys that differ from it; those of "model" are replaced one by one)
VARIANTS: dict[str, tuple[str, Json]] = {
    "smollm": ("llama3", byte_level({"type": "Digits", "individual_digits": True}, use_regex=True)),
    "whole_numbers": ("llama3", byte_level({"type": "Digits", "individual_digits": False})),
    "prefix_space": ("qwen", byte_level(use_regex=True, add_prefix_space=True)),
    "tekken": ("llama3", split({"Regex": TEKKEN_WORDS})),
    "removed": ("qwen", split({"Regex": r"[\p{Han}\p{L}]+"}, "Removed", invert=True)),
    "contiguous": ("qwen", split({"Regex": r"\s"}, "Contiguous")),
    "merged_with_previous": ("qwen", split({"String": " "}, "MergedWithPrevious")),
    "empty_matches": ("qwen", split({"Regex": r"(?=e)|\d*$"}, "MergedWithNext")),
    "nfkd": ("qwen", {"normalizer": {"type": "NFKD"}}),
    "added_flags": ("qwen", {"added_tokens": FLAGGED}),
    "added_after_prepend": ("byte_fallback", {"added_tokens": [added("the", "normalized"), added("[sep]")]}),
    "mistral": ("byte_fallback", metaspace("first", cuts=False)),
    "metaspace_words": ("byte_fallback", metaspace("always", cuts=True)),
    "fused_unknown": ("byte_fallback", {"model": {"byte_fallback": False}}),
    "each_unknown": ("byte_fallback", {"model": {"byte_fallback": False, "fuse_unk": False}}),
    "dropped_unknown": ("byte_fallback", {"model": {"byte_fallback": False, "unk_token": None}}),
}
ENCODER_VARIANTS: dict[str, tuple[str, Json]] = {
    "cased": ("word_piece", bert_normalizer(lowercase=False) | {"post_processor": BERT_PROCESSING}),
    "accents_kept": ("word_piece", bert_normalizer(strip_accents=False, handle_chinese_chars=False)),
    "not_cleaned": ("word_piece", bert_normalizer(clean_text=False, lowercase=False, strip_accents=True)),
    "short_words": ("word_piece", {"model": {"max_input_chars_per_word": 4}, "post_processor": None}),
    "no_cleanup": ("word_piece", {"decoder": {"type": "WordPiece", "prefix": "##", "cleanup": False}}),
    "whitespace": ("word_piece", {"normalizer": None, "pre_tokenizer": {"type": "Whitespace"}}),
    "punctuation": ("qwen", byte_level({"type": "Punctuation", "behavior": "MergedWithPrevious"})),
    "lowercase": ("qwen", normalizer({"type": "NFD"}, {"type": "Lowercase"}, {"type": "StripAccents"})),
    "strip_left": ("qwen", normalizer(strip(left=True, right=False), replace("(?<=e)", "-"))),
    "strip_right": ("qwen", normalizer(strip(left=False, right=True), replace(" {2,}", "_"))),
    "unigram_bytes": (
        "unigram",
        {"added_tokens": [], "model": {"vocab": BYTE_PIECES, "unk_id": 0, "byte_fallback": True}},
    ),
}
VARIANTS |= ENCODER_VARIANTS


def with_changes(file: Json, changes: Json) -> Json:
    return file | changes | {"model": file["model"] | changes.get("model", {})}


def without_special_pieces(tokenizer: Tokenizer) -> Tokenizer:
    """A copy whose WordPiece or Unigram cannot spell a word with a special token, as gyre's never do."""
    file = json.loads(tokenizer.to_str())
    model = file["model"]
    special = {token["content"] for token in file["added_tokens"] if token["special"]}

    def hidden(token: str) -> str:
        return f"\U000e0fff{token}" if token in special else token

    if model["type"] == "Unigram":
        model["vocab"] = [[hidden(token), score] for token, score in model["vocab"]]
    elif model["type"] == "WordPiece":
        model["vocab"] = {hidden(token): index for token, index in model["vocab"].items()}
        model["unk_token"] = hidden(model["unk_token"])
    return Tokenizer.from_str(json.dumps(file))


def encode(tokenizer: Tokenizer, text: str, special: bool) -> list[int]:
    """With special tokens recognised and the post-processor run, or with neither."""
    tokenizer.encode_special_tokens = not special
    ids: list[int] = tokenizer.encode(text, add_special_tokens=special).ids
    return ids
