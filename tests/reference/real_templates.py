"""Compares `gyre render` with transformers on a folder of real chat templates.

usage: real_templates.py GYRE FOLDER

Each *.jinja file gets a byte-level tokenizer whose added tokens, none of them flagged special, are the
template's tags. Text and ids must equal transformers', and gyre must raise wherever transformers does.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import tokenizers
import transformers

Json = dict[str, Any]

PARAMETERS = {
    "town": {"type": "string", "description": 'Où, as in "Besançon" & <elsewhere>'},
    "days": {"type": "integer", "description": "How far ahead", "default": 1, "minimum": 0.5},
    "unit": {"type": "string", "description": "The scale", "enum": ["°C", "°F"]},
    "hours": {"type": "array", "description": "When", "items": {"type": "number"}},
    "view": {
        "type": "object",
        "description": "How",
        "properties": {"map": {"type": "boolean"}},
        "required": ["map"],
    },
}


def tool(name: str, description: str, properties: Json) -> Json:
    parameters = {"type": "object", "properties": properties, "required": list(properties)[:1]}
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }


TOOLS = [tool("weather", "It's the forecast.\nNo more.", PARAMETERS), tool("time", "Now", {})]
ARGUMENTS = {
    "town": 'L\'Haÿ "les" Roses\n',
    "days": 2,
    "hours": [1.0, 1e-7],
    "view": {"map": True, "key": None},
}


def say(role: str, content: object, **more: object) -> Json:
    return {"role": role, "content": content, **more}


def call(number: int, name: str, arguments: object) -> Json:
    return {"id": f"call0000{number}", "type": "function", "function": {"name": name, "arguments": arguments}}


def result(number: int, name: str, content: str) -> Json:
    return say("tool", content, name=name, tool_call_id=f"call0000{number}")


def requests() -> dict[str, Json]:
    system, question = say("system", " Be brief. "), say("user", "\u00a0Où est la gare ? 世界\n")
    talk = [system, question, say("assistant", "Là.\n", reasoning_content="\nHm.\n"), say("user", "Merci")]
    one_call = [
        question,
        say("assistant", "", tool_calls=[call(1, "weather", ARGUMENTS)]),
        result(1, "weather", "9 °C"),
    ]
    two_calls = say(
        "assistant", "I'll look.", tool_calls=[call(1, "weather", ARGUMENTS), call(2, "time", {})]
    )
    results = [result(1, "weather", '{"rain": true}'), result(2, "time", "noon")]
    as_string = say("assistant", None, tool_calls=[call(1, "weather", json.dumps(ARGUMENTS))])
    as_variables = {"functions": json.dumps(TOOLS), "datetime": "1 May 2026"}
    opened = {"add_generation_prompt": True}
    return {
        "plain": {"messages": [question], **opened},
        "parts": {"messages": [say("user", [{"type": "text", "text": "Hello"}])], **opened},
        "turns": {"messages": talk, **opened},
        "finished": {"messages": talk[:3]},
        "continued": {"messages": talk[1:3], "continue_final_message": True},
        "inline thought": {
            "messages": [question, say("assistant", "<think>\nHm.\n</think>\n\nLà."), question],
            **opened,
        },
        "thinking": {
            "messages": talk[1:],
            "variables": {"enable_thinking": True, "thinking": True},
            **opened,
        },
        "no thinking": {"messages": talk, "variables": {"enable_thinking": False}, **opened},
        "tools": {"messages": [system, question], "tools": TOOLS, **opened},
        "one call": {"messages": one_call, "tools": TOOLS, **opened},
        "two calls": {
            "messages": [system, question, two_calls, *results, *talk[2:]],
            "tools": TOOLS,
            **opened,
        },
        "simple tool": {
            "messages": [system, *one_call],
            "tools": TOOLS[1:],
            "variables": as_variables,
            **opened,
        },
        "string arguments": {"messages": [question, as_string, results[0]], "tools": TOOLS[:1], **opened},
    }


def write_tokenizer(source: str, folder: Path) -> Any:
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    core = tokenizers.Tokenizer(tokenizers.models.BPE({letter: i for i, letter in enumerate(alphabet)}, []))
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = tokenizers.decoders.ByteLevel()
    core.add_tokens(sorted(set(re.findall(r"<[|\uff5c/\w\u2581:]+>|\[/?[A-Z_]{2,}\]", source))))
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, chat_template=source, bos_token="<s>", eos_token="</s>"
    )
    tokenizer.save_pretrained(folder)
    return tokenizer


def compare(gyre: str, folder: Path, tokenizer: Any, request: Json) -> tuple[str, str]:
    """The outcome, and what to say about it."""
    run = subprocess.run(
        [gyre, "render", folder, "-"], input=json.dumps(request), capture_output=True, text=True
    )
    if run.returncode not in (0, 1):
        return "differs", f"exit code {run.returncode}"
    options = {key: value for key, value in request.items() if key not in ("messages", "variables")}
    try:
        text = tokenizer.apply_chat_template(
            request["messages"], tokenize=False, **options, **request.get("variables", {})
        )
    except Exception as error:
        return ("both raise", "") if run.returncode else ("differs", f"only transformers raises: {error}")
    if run.returncode:
        return "refused", run.stderr.strip()
    got = json.loads(run.stdout)
    if got["text"] != text:
        return "differs", f"{got['text']!r}, not {text!r}"
    return (
        ("same", "")
        if got["ids"] == tokenizer.encode(text, add_special_tokens=False)
        else ("differs", "the ids")
    )


def main(gyre: str, templates: str) -> int:
    totals: Counter[str] = Counter()
    paths = sorted(Path(templates).glob("*.jinja"))
    for path in paths:
        with tempfile.TemporaryDirectory() as folder:
            tokenizer = write_tokenizer(path.read_text(encoding="utf-8"), Path(folder))
            outcomes = {
                name: compare(gyre, Path(folder), tokenizer, request) for name, request in requests().items()
            }
        counts = Counter(outcome for outcome, _ in outcomes.values())
        totals += counts
        print(f"{path.stem}: {dict(counts)}")
        for name, (outcome, remark) in outcomes.items():
            if remark:
                print(f"  {name} {outcome}: {remark}")
    summary = ", ".join(
        f"{totals[outcome]} {outcome}" for outcome in ("same", "both raise", "refused", "differs")
    )
    print(f"{len(paths)} templates, {totals.total()} conversations: {summary}")
    return 1 if totals["differs"] or not paths else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 3 else __doc__)
