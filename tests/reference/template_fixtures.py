"""Writes tests/fixtures/templates.json: small templates, with what transformers makes of them."""

import json
from pathlib import Path
from typing import Any

import tokenizers
import transformers

FIXTURE = Path(__file__).resolve().parents[1] / "fixtures/templates.json"

VARIABLES = {
    "s": " \u00a0Où est\tla 'gare' ?\n",
    "greek": "ΟΔΟΣ ΣΟΦΟΣ. İß ǆ ﬁn",
    "odd": "\"\\\x01\x7f\u200b\u2028\U0001f9ed'",
    "n": [3, 1, 2],
    "d": {"b": 1.0, "a": [True, None], "items": "key", "é": {}},
    "people": [
        {"name": "bo", "age": 30},
        {"name": "Al", "age": 30},
        {"name": "Cy", "age": 4, "pet": {"kind": "cat"}},
    ],
    "nothing": None,
}

# Each is printed as {{ EXPRESSION }}.
EXPRESSIONS = r"""
[1.0, 0.1, 1e16, 1e15, 1e-4, 1e-5, -0.0, 1.5e300, 123456789.125, 1_000, 1e308 * 10]
[s, odd, "it's", 'say "x"', '\x41\u00e9\101\q\n' "joined"]
d, (1,), (), d.keys(), d.values(), d.items(), missing, none, True
{1: 'a', 1.0: 'b', true: 'c', (1, 2): 'd', none: {'x': {}}}
7 // 2, -7 // 2, 7 % -2, -7 % 2, 7 / 2, 2 ** 10, 2 ** -1, -7.5 // 2, 7.5 % -2, true + true, -n[0] | abs
1 + 2 * 3 - 4, 2 * 3 ~ 4, 2 ** 3 ** 2, -2 ** 2, 'ab' * 2, 2 * [0], n + [4], (1,) + (2,), 'a' * -1
1 < 2 < 3, 1 < 2 > 3, 1 == 1.0, 'a' < 'é', [1, 2] < [1, 3], (1,) == [1], d == d, missing == other, none != 0
'ù' in s, 'a' in d, 4 not in n, 1 in missing, not 1 in n, not not n, '' in ''
0 or '' or 'x', 1 and [] and 2, none or missing, 'y' if n else 'n', 'y' if not n, 1 if 0 else 2 if 0 else 3
s[2], s[-2], s[99], s[2:5], s[::-1], s[-3:], s[5:2:-1], n[1:], n[:-1], n[::2], n[-9:9], n.0, s | length
d.b, d['items'], d.c, nothing.x, d.items is callable
d['keys'] is callable, d.pop is defined, n.append is defined
d.get('b'), d.get('c'), d.get('c', 2), d.copy(), n.index(1), n.count(2), dict(d, b=2), dict([(1, 2)])
s.strip(), s.lstrip(), s.rstrip(' ?\n'), s | trim, 'ùaù' | trim('ù'), nothing | trim, missing | trim
greek.lower(), greek.upper(), greek.title(), greek | title
greek | capitalize, 'ßa'.capitalize(), "it's a-b" | title
s.split(), s.split(None, 1), s.rsplit(None, 1), 'a,b,'.split(',')
'a,b,c'.rsplit(',', 1), ''.split(), ''.split(',')
'a\r\nb\n\nc\x85'.splitlines(), 'a\nb'.splitlines(true), 'a=b=c'.partition('='), 'a'.rpartition('=')
s.startswith((' ', 'x')), s.endswith('?'), s.find('est')
s.find('t', 8), s.rfind('a'), s.find('z'), s.count('a')
s.replace('a', 'AA'), 'aaa'.replace('a', 'b', 2)
'ùb'.replace('', '-'), 12 | replace(1, 3), 'ab'.removeprefix('a')
'12'.isdigit(), 'é'.isalpha(), ' '.isspace(), ''.isspace()
'a1'.islower(), 'A' is upper, 'ĸ' is upper, 'ª' is lower
'%s and %r: %d%% %.2f' % ('a', 'b', 3, 0.125), '%s' | format(n)
'{} {{}} {x}'.format(1, x=n), '{1}{0}'.format('a', 'b')
', '.join(['a', 'b']), n | join, people | join(', ', attribute='name'), d | join('|'), missing | join
d | tojson, odd | tojson, odd | tojson(ensure_ascii=true), (1, 1e22) | tojson, {1: 2, none: 3} | tojson
d | tojson(indent=2) ~ d | tojson(separators=(',', ':'), sort_keys=true) ~ [[], n] | tojson(indent='\t')
missing | default('x'), nothing | default('x'), '' | d('x', true)
missing | length, missing | list, missing | items | list
n | sort, n | sort(reverse=true)
people | sort(attribute='age,name') | map(attribute='name') | list, d | dictsort
{'a': 2, 'B': 1} | dictsort(true), {'a': 2, 'b': 1} | dictsort(by='value'), ['a', 'A', 'b'] | unique | list
n | first, n | last, s | first, d | last, [] | first
n | reverse | list, n | min, people | max(attribute='age'), n | sum
people | selectattr('pet') | list, people | rejectattr('age', 'gt', 5) | list
n | select('odd') | list, [0, 1] | reject | list
people | map(attribute='pet.kind', default='-') | list
n | map('string') | list, nothing | map('upper') | list
'yes' if [] | select else 'no', range(3) | list, range(5, 0, -2) | list, range(4)[1:] | length
' 4_2 ' | int, '4.9' | int, 'x' | int(7), -2.9 | int, nothing | int, '1e3' | float, 'x' | float, true | int
2.5 | round, 2.675 | round(2), 3 | round, 2.1 | round(0, 'ceil'), -2.11 | round(1, 'floor')
'a\n\nb\n' | indent, 'a\nb' | indent(2, true), 'a\n\nb' | indent('>', blank=true)
'<' | safe + '<"&', '<' + '>' | safe, '<' | safe ~ '<', ('a' | safe | upper)[0] + "'", "<'" | e | e
missing is iterable, missing is sequence, s is sequence
d is sequence, d.keys() is sequence, nothing is iterable
true is number, true is integer, 1 is true, 1.0 is float
d is mapping, nothing is not none, false is sameas false
6 is divisibleby 3, 2 is even, 1 is in n, 1 is eq(1), 2 is ge 3, missing is undefined, range is defined
strftime_now('%%') ~ strftime_now('%Y-%m-%d') | length
missing.x
missing + 1
'a' + 1
'a' < 1
1 in 'a'
1 / 0
nothing | length
nothing[1:]
n | select | length
missing | tojson
d.keys() | tojson
n.append(1)
s.nothing()
s | trim(1, 2)
s | no_such_filter
'%s %s' % 1
range(100001)
namespace(_x=1)
raise_exception('no')
1 +
(1
'open
007
f(a=1, 2)
""".strip().splitlines()

TEMPLATES = [
    "  {% if true %}\n  a\n  {% endif %}\n b {# c #}\n\t{# d #}\ne\n\n",
    "a \n {%- if true -%} \n b \u00a0{{- 1 -}} \n {%+ endif +%}\n  {%+ if 1 %}c{% endif %} {#- x -#} d",
    "a\r\nb\rc {{ 'd\r\ne' }}\r\n",
    "  {{ 1 }}\n  {{ 2 }}  {% if 1 %}x{% endif %} { } {{ '}}' }} {{ {'a': {'b': 1}} }}",
    "{% raw %}\n{{ a }} {% if %}\n  {% endraw %}\nb {%- raw -%} c {%- endraw %}",
    "{% for x in n %}{% if x == 1 %}a{% elif x == 2 %}b{% else %}c{% endif %}{% endfor %}",
    "{% for x in n %}{{ loop.index, loop.index0, loop.revindex, loop.revindex0, loop.first, "
    "loop.last, loop.length,"
    " loop.previtem, loop.nextitem, loop.cycle('a', 'b') }}{% endfor %}",
    "{% for k, v in d.items() if v %}{{ k }}{{ loop.length }}{% endfor %}{% for c in 'où' %}{{ c }}"
    ".{% endfor %}",
    "{% for a, (b, c) in [(1, 'xy')] %}{{ c }}{% endfor %}{% for x in missing %}{% else %}none{% endfor %}",
    "{% for x in range(9) %}{% if x == 1 %}{% continue %}{% elif x == 3 %}{% break %}{% endif %}"
    "{{ x }}{% endfor %}",
    "{% for x in n %}{% break %}{% else %}else{% endfor %}",
    "{% set ns = namespace(on=true) %}{% for x in n if ns.on %}{{ x }}{% set ns.on = false %}{% endfor %}",
    "{% set x = 1 %}{% for i in n %}{{ x }}{% set x = i %}{{ x }}{% endfor %}{{ x }}{{ i }}",
    "{% if true %}{% set x = 1 %}{% endif %}{{ x }}{% set a, b = 1, 2 %}{{ b }}{% set n = n[1:] %}{{ n }}",
    "{% for i in [1] %}[{{ s }}]{% endfor %}{% set s = 1 %}",
    "{% for i in [1] %}[{{ n }}]{% endfor %}{% if true %}{% set n = 1 %}{% endif %}",
    "{% set x | upper | trim %} a{{ 1 }} {% set y = 1 %}{% endset %}[{{ x }}{{ y }}"
    "]{% filter upper %}b{% endfilter %}",
    "{% generation %}a{% set y = 1 %}{% endgeneration %}{{ y }}",
    "{% macro f(a, b=a + 1, c=2) %}{{ a }}{{ b }}{{ c }}{% endmacro %}{{ f(1) }} {{ f(1, c=none) | length }}",
    "{% macro f(a) %}{{ a }}{{ x }}{{ i }}{% endmacro %}{% set x = 1 %}{% for i in n %}{{ f() }}{% endfor %}",
    "{% macro f(k) %}{{ k }}{{ f(k - 1) if k }}{% endmacro %}{{ f(30) }}",
    "{% set g = n | select %}{{ g | list }}{{ g | list }}",
    "{% set ns = namespace() %}{% set ns.me = ns %}{% set ns.x = 1 %}{{ ns.me.me['x'] }}",
    "{% if false %}{{ s | no_such_filter }}{% endif %}fine",
    "{% for x in [] %}{{ s | no_such_filter }}{% endfor %}",
    "{% macro f(a) %}{% endmacro %}{{ f(1, 2) }}",
    "{% macro f(a) %}{% endmacro %}{{ f(b=2) }}",
    "{% set d.x = 1 %}",
    "{% set a, b = n %}",
    "{% for x in nothing %}{% endfor %}",
    "{% break %}",
    "{% if true %}",
    "{% endfor %}",
    "{# open",
]

TURNS = "{% for m in messages %}<{{ m.role }}>{{ m.content }}</>{% endfor %}"
QUESTION = {"role": "user", "content": "Why?"}
CONVERSATIONS: list[dict[str, Any]] = [
    {
        "source": "{{ messages }} {{ tools }} {{ documents }} {{ add_generation_prompt }} {{ bos_token }}",
        "messages": [{"role": "assistant", "content": None, "reasoning": "hm", "tool_calls": [{"id": None}]}],
    },
    *(
        {
            "source": source,
            "messages": [QUESTION, {"role": "assistant", "content": content}],
            "continue": True,
        }
        for source, content in [
            (TURNS, "Because "),
            (TURNS, ""),
            (TURNS.replace("m.content", "m.content | trim"), "Because "),
            (TURNS.replace("m.content", "m.content | upper"), "Because"),
            (
                "{{ messages[-1].content | map(attribute='text') | join }}.",
                [{"text": "a"}, {"text": "b"}, {}],
            ),
        ]
    ),
]


def main() -> None:
    core = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, bos_token="<s>")
    cases = [{"source": source} for source in [*("{{ " + line + " }}" for line in EXPRESSIONS), *TEMPLATES]]
    lines = []
    for case in [*cases, *CONVERSATIONS]:
        try:
            text = tokenizer.apply_chat_template(
                case.get("messages", [QUESTION]),
                chat_template=case["source"],
                continue_final_message="continue" in case,
                tokenize=False,
                **VARIABLES,
            )
        except Exception:
            text = None  # gyre must raise too
        lines.append(json.dumps({**case, "text": text}))
    body = ",\n".join(lines)
    FIXTURE.write_text(f'{{"variables": {json.dumps(VARIABLES)}, "cases": [\n{body}\n]}}\n', encoding="utf-8")


if __name__ == "__main__":
    main()
