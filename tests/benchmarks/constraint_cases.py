"""What constraint.py times: a schema and an instance, or a regular expression and a text."""

from typing import Any


def record(**properties: Any) -> dict[str, Any]:
    return dict(type="object", properties=properties, required=list(properties), additionalProperties=False)


def text(**keywords: Any) -> dict[str, Any]:
    return {"type": "string", **keywords}


def listing(items: Any, **keywords: Any) -> dict[str, Any]:
    return {"type": "array", "items": items, **keywords}


NUMBER = {"type": "number"}
SUMMARY = (
    "The night train from Zürich left forty minutes late, because a freight wagon had lost its brakes "
    'near the border. The guard called it "a small matter" and handed out tea.'
)

CASES: dict[str, tuple[Any, Any]] = {
    "tool call": (
        record(
            name={"const": "get_weather"},
            arguments=record(town=text(), unit={"enum": ["celsius", "fahrenheit"]}),
        ),
        {"name": "get_weather", "arguments": {"town": "São Paulo", "unit": "celsius"}},
    ),
    "free text": (
        record(title=text(), summary=text(), tags=listing(text())),
        {"title": "A late train", "summary": SUMMARY, "tags": ["rail", "delay", "Switzerland"]},
    ),
    "bounded text": (
        record(title=text(minLength=1, maxLength=40), summary=text(maxLength=200)),
        {"title": "A late train", "summary": SUMMARY},
    ),
    "optional and extra keys": (
        {
            "type": "object",
            "properties": {
                "street": text(),
                "town": text(),
                "region": text(),
                "postcode": text(),
                "floor": NUMBER,
            },
            "required": ["street"],
        },
        {"street": "12 Mill Lane", "town": "Leeds", "postcode": "LS1 4AB", "note": "ring twice"},
    ),
    "list of records": (
        listing(
            record(
                item=text(),
                count={"type": "integer", "minimum": 1, "maximum": 999},
                price={"type": "number", "minimum": 0},
                note={"anyOf": [text(), {"type": "null"}]},
            ),
            maxItems=20,
        ),
        [
            {"item": "Brass hinge", "count": 12, "price": 3.45, "note": None},
            {"item": "Oak plank, 2 m", "count": 4, "price": 27.9, "note": "planed on both sides"},
            {"item": "Wood glue", "count": 1, "price": 6, "note": None},
        ],
    ),
    "recursive": (
        {
            "$defs": {"node": record(label=text(), children=listing({"$ref": "#/$defs/node"}))},
            "$ref": "#/$defs/node",
        },
        {
            "label": "animals",
            "children": [
                {"label": "birds", "children": [{"label": "owls", "children": []}]},
                {"label": "fish", "children": []},
            ],
        },
    ),
    "patterns and formats": (
        record(
            id=text(format="uuid"),
            user=text(pattern="^[a-z][a-z0-9_]{2,15}$"),
            email=text(format="email"),
            joined=text(format="date-time"),
        ),
        {
            "id": "3f2b8c1e-9d4a-4e7b-a6c5-0b1d2e3f4a5b",
            "user": "night_owl7",
            "email": "night.owl@example.org",
            "joined": "2024-02-29T08:30:00Z",
        },
    ),
    "any JSON": (
        {},
        {"ok": True, "sizes": [1, 2.5, -30], "owner": {"name": "Reception", "rooms": ["A1", "B2"]}},
    ),
    "regex of words": (
        r"[A-Z][a-z]+( [a-z]+)*\.",
        "The night train left forty minutes late because a freight wagon had lost its brakes.",
    ),
}
