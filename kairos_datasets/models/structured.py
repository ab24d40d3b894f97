"""Wording prompts, asking for JSON, and finding it in a reply."""

import json
from collections.abc import Iterable
from typing import Any

TEXT = {"type": "string"}


def object_schema(**properties: Any) -> dict[str, Any]:
    """The schema of an object with exactly these properties, which is the only kind that strict servers take."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def section(title: str, lines: Iterable[str]) -> str:
    """A titled list for a prompt, or nothing if there are no lines."""
    one_liners = [" ".join(line.split()) for line in lines]
    if not one_liners:
        return ""
    bullets = "".join(f"- {line}\n" for line in one_liners)
    return f"{title}:\n{bullets}\n"


def first_object(reply: str) -> dict[str, Any]:
    """The first JSON object, whatever fence or talk surrounds it. Empty if there is none."""
    try:
        fields, _ = json.JSONDecoder().raw_decode(reply, reply.index("{"))
        # This fails on half a surrogate pair, which could not be stored.
        json.dumps(fields, ensure_ascii=False).encode()
    except ValueError, RecursionError:
        return {}
    return dict(fields)
