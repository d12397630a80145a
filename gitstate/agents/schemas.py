"""The shapes of answers, as JSON Schema, for the CLIs that can hold a model to one."""

from typing import Any

Schema = dict[str, Any]

_TEXT: Schema = {"type": "string"}


def _object(*required: str, **properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(required)}


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items}


_COMMIT = _object("summary", type=_TEXT, scope=_TEXT, summary=_TEXT, what=_TEXT, why=_TEXT)
WORK = _object(
    summary=_TEXT,
    concerns=_list(_TEXT),
    replies=_list(_object("text", finding={"type": ["integer", "string"]}, text=_TEXT)),
    lessons=_list(_object("text", "file", text=_TEXT, file=_TEXT)),
    follow_ups=_list(_object("title", title=_TEXT, details=_TEXT)),
    commit=_COMMIT,
    blocked=_TEXT,
    no_change=_TEXT,
    needs_plan=_TEXT,
)
REVIEW = _object(
    "verdict",
    summary=_TEXT,
    findings=_list(
        _object(
            "message", file=_TEXT, line={"type": "integer"}, message=_TEXT, severity=_TEXT, suggestion=_TEXT
        )
    ),
    verdict={"type": "string", "enum": ["approve", "changes_requested", "comment"]},
    wrong_lessons=_list({"type": "integer"}),
    commit=_COMMIT,
)


def strict(schema: Schema) -> Schema:
    """The schema as OpenAI's API demands it: every property is required, and an optional one may be null."""
    if isinstance(schema["type"], list):
        return {"anyOf": [{"type": name} for name in schema["type"]]}
    if schema["type"] == "array":
        return _list(strict(schema["items"]))
    if schema["type"] != "object":
        return schema
    properties = {
        name: strict(part) if name in schema["required"] else _or_null(strict(part))
        for name, part in schema["properties"].items()
    }
    return _object(*properties, **properties) | {"additionalProperties": False}


def _or_null(schema: Schema) -> Schema:
    return {"anyOf": [*schema.get("anyOf", [schema]), {"type": "null"}]}
