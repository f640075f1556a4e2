"""Compiles a few normalization rules into SentencePiece's `precompiled_charsmap`."""

import base64
import itertools
import struct

BLOCK = 256  # units; a node's children differ from its base in the low byte only
HAS_LEAF, IS_LEAF = 1 << 8, 1 << 31


def compile_charsmap(rules: dict[str, str]) -> str:
    """In Base64: the size of a double-array trie, its units, and the replacements, each ended by a zero."""
    replacements = b""
    starts = {}
    for key, replacement in rules.items():
        starts[key.encode()] = len(replacements)
        replacements += replacement.encode() + b"\0"

    units = {0: 0}
    bases = set()

    def place(prefix: bytes, index: int) -> None:
        """Finds room for the children of the node at `index`. A leaf is the child for the byte 0."""
        labels = sorted({(key + b"\0")[len(prefix)] for key in starts if key.startswith(prefix)})
        base = next(
            base
            for base in itertools.count(1)
            if base not in bases and all(base ^ label not in units for label in labels)
        )
        bases.add(base)
        units[index] |= (index ^ base) << 10 | (HAS_LEAF if prefix in starts else 0)
        units.update({base ^ label: label or IS_LEAF | starts[prefix] for label in labels})
        for label in filter(None, labels):
            place(prefix + bytes([label]), base ^ label)

    place(b"", 0)
    count = (max(units) // BLOCK + 1) * BLOCK
    trie = struct.pack(f"<{count}I", *(units.get(index, 0) for index in range(count)))
    return base64.b64encode(struct.pack("<I", len(trie)) + trie + replacements).decode()
