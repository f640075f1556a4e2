"""Holds gyre's constraints to the JSON-Schema-Test-Suite, and what they generate to Python's jsonschema.

    python tests/reference/schema_suite.py build/tests/benchmark_constraint SUITE

SUITE is a checkout of json-schema-org/JSON-Schema-Test-Suite at 5441877f; later commits move its files out
of the drafts' folders. For each schema that gyre accepts, a valid instance must fit in canonical form, an
invalid one in no form, and every random text must be valid.
"""

import argparse
import itertools
import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import jsonschema

TOKENIZER = Path(__file__).resolve().parents[1] / "fixtures" / "tokenizers" / "llama3.json"
DIALECTS = {
    "draft2020-12": "https://json-schema.org/draft/2020-12/schema",
    "draft7": "http://json-schema.org/draft-07/schema#",
}
OPTIONAL = ["ecmascript-regex", "non-bmp-regex"]  # Python's re differs here, so these get no random texts
MOST_ORDERS = 120


def number_text(number: float) -> str:
    return str(int(number)) if number == int(number) else format(Decimal(repr(number)), "f")


def spellings(value: Any, space: str) -> Iterator[str]:
    """The canonical text with the keys in each order, since the right one depends on the branch taken."""

    def joined(parts: list[list[str]]) -> Iterator[str]:
        return (f",{space}".join(chosen) for chosen in itertools.product(*parts))

    def some(inner: Any) -> list[str]:
        return list(itertools.islice(spellings(inner, space), MOST_ORDERS))

    if isinstance(value, dict):
        members = [[f"{some(key)[0]}:{space}{text}" for text in some(inner)] for key, inner in value.items()]
        for order in itertools.permutations(members):
            yield from ("{" + text + "}" for text in joined(list(order)))
    elif isinstance(value, list):
        yield from (f"[{text}]" for text in joined([some(item) for item in value]))
    else:
        yield number_text(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def forms(test: dict[str, Any]) -> list[list[str]]:
    """Lists of texts. Of a valid instance one in each must fit, and of an invalid one none at all."""
    canonical = [list(itertools.islice(spellings(test["data"], space), MOST_ORDERS)) for space in ("", " ")]
    return canonical if test["valid"] else [*canonical, [json.dumps(test["data"])]]


def load(files: list[Path], dialect: str) -> list[dict[str, Any]]:
    groups = [{**group, "file": path} for path in files for group in json.loads(path.read_text("utf-8"))]
    for group in groups:
        if isinstance(group["schema"], dict):
            group["schema"].setdefault("$schema", dialect)
    return groups


def ask(program: Path, groups: list[dict[str, Any]], walks: int) -> list[dict[str, Any]]:
    def request(group: dict[str, Any]) -> str:
        texts = [text for test in group["tests"] for form in forms(test) for text in form]
        return json.dumps({"schema": json.dumps(group["schema"]), "texts": texts, "walks": walks})

    output = subprocess.check_output([program, TOKENIZER], input="\n".join(map(request, groups)).encode())
    return [json.loads(line) for line in output.splitlines()[1:]]


def faults(group: dict[str, Any], reply: dict[str, Any], may_reject: bool) -> Iterator[str]:
    if "refused" in reply:
        if "allows no text" in reply["refused"] and any(test["valid"] for test in group["tests"]):
            yield "called unsatisfiable"
        return
    answers = iter(reply["fits"])
    for test in group["tests"]:
        fits = [any([next(answers) for _ in form]) for form in forms(test)]
        if test["valid"] and not all(fits) and not may_reject:
            yield f"rejects {test['data']!r}"
        if not test["valid"] and any(fits):
            yield f"admits {test['data']!r}"
    validator = jsonschema.validators.validator_for(group["schema"])(group["schema"])
    for text in filter(None, reply.get("walks", [])):
        if r"\\p{" not in json.dumps(group["schema"]) and not validator.is_valid(json.loads(text)):
            yield f"generates {text!r}"


def check(title: str, groups: list[dict[str, Any]], replies: list[dict[str, Any]], may_reject: bool) -> bool:
    found = [
        f"  FAIL {group['file'].stem}, {group['description']}: {fault}"
        for group, reply in zip(groups, replies, strict=True)
        for fault in faults(group, reply, may_reject)
    ]
    accepted = [group for group, reply in zip(groups, replies, strict=True) if "refused" not in reply]
    walks = [text for reply in replies for text in reply.get("walks", [])]
    print(
        f"{title}: {len(accepted)} of {len(groups)} schemas accepted ({len(accepted) / len(groups):.0%}), "
        f"{sum(len(group['tests']) for group in accepted)} instances, "
        f"{len(walks) - walks.count(None)} of {len(walks)} random texts finished, {len(found)} faults",
        *found,
        sep="\n",
    )
    return not found


def print_refusals(replies: list[dict[str, Any]]) -> None:
    causes = Counter(
        re.sub(r'^the schema:? (#\S*: )?| is "[^"]*"(?=, but)|, as \d.*', "", reply["refused"])
        for reply in replies
        if "refused" in reply
    )
    for cause, count in causes.most_common():
        print(f"  {count:3} {cause}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--walks", type=int, default=20, help="random texts for each schema")
    parser.add_argument("--refusals", action="store_true", help="count the reasons for refusing a schema")
    arguments = parser.parse_args()

    passed = True
    for draft, dialect in DIALECTS.items():
        folder = arguments.suite / "tests" / draft
        groups = load(sorted(folder.glob("*.json")), dialect)
        replies = ask(arguments.program, groups, arguments.walks)
        passed &= check(draft, groups, replies, may_reject=False)
        if arguments.refusals:
            print_refusals(replies)

        groups = load([folder / "optional" / f"{name}.json" for name in OPTIONAL], dialect)
        passed &= check(f"{draft} patterns", groups, ask(arguments.program, groups, 0), may_reject=False)

        # gyre takes a format only beside a type, and leaves out its rare forms.
        groups = load(sorted((folder / "optional" / "format").glob("*.json")), dialect)
        for group in groups:
            group["schema"]["type"] = "string"
        passed &= check(f"{draft} formats", groups, ask(arguments.program, groups, 0), may_reject=True)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
