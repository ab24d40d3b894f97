"""Wording prompts, asking for JSON, and finding it in a reply."""

import json
from collections.abc import Iterable
from typing import Any

TEXT = {"type": "string"}


def object_schema(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def section(title: str, lines: Iterable[str]) -> str:
    listed = "".join(f"- {' '.join(line.split())}\n" for line in lines)
    return f"{title}:\n{listed}\n" if listed else ""


def first_object(reply: str) -> dict[str, Any]:
    """The first JSON object, whatever fence or talk surrounds it. Empty if there is none."""
    try:
        found: dict[str, Any] = json.JSONDecoder().raw_decode(reply, reply.index("{"))[0]
        json.dumps(found, ensure_ascii=False).encode()  # Half a surrogate pair could not be stored.
    except ValueError, RecursionError:
        return {}
    return found
