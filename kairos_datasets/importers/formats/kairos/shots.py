"""Shots, as the descriptions state them and the preparation's list completes them."""

import math
from typing import Any

from kairos_datasets.corpus.merge.video import TOLERANCE_S
from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.formats.kairos import keys
from kairos_datasets.importers.parsing.rows import Row
from kairos_datasets.importers.parsing.values import to_int, to_seconds, to_text
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.records import TECHNIQUES

# The values of a table's rows, each with its place. A record for each would double the time of an import.
PlacedRows = list[tuple[dict[str, Any], str]]
MAX_INDEX = 2**31 - 1


def shot_of_row(row: Row, offset_s: float) -> dict[str, Any]:
    transition = row.raw("transition") or None
    technique = None
    if isinstance(transition, dict):
        technique = str(transition.get("technique", "")).lower()
        transition = "; ".join(f"{name}: {value}" for name, value in transition.items() if value)
    return {
        "start": _shifted(row.get("shot_start", to_seconds), offset_s),
        "end": _shifted(row.get("shot_end", to_seconds), offset_s),
        "first_frame": row.get("first_frame", _to_frame_number),
        "last_frame": row.get("last_frame", _to_frame_number),
        "transition": transition and to_text(transition),
        "technique": technique if technique in TECHNIQUES else None,
    }


def _shifted(time_s: float | None, offset_s: float) -> float | None:
    return round(time_s - offset_s, 6) if time_s and offset_s else time_s


def _to_frame_number(value: Any) -> int:
    number = to_int(value)
    if not 0 <= number <= MAX_INDEX:
        raise InvalidInput(f"{number} is not a frame number")
    return number


def complete_shots(
    run: ImportRun, described: PlacedRows, prepared_list: Any, offset_s: float, duration_s: float | None
) -> PlacedRows:
    """All shots in order, each ending where the next begins."""
    shots = {shot["shot_id"]: (shot, place) for shot, place in described}
    prepared = _prepared_shots(prepared_list, offset_s)
    if prepared and described and all(_is_among(shot, prepared) for shot, _ in described):
        # The preparation also knows the shots that are too short to hold a second.
        _, first_place = described[0]
        for shot_id, prepared_shot in prepared.items():
            known, place = shots.get(shot_id, ({}, f"{first_place}, prepared shot {shot_id}"))
            stated = {name: value for name, value in known.items() if value is not None and name != "start"}
            shots[shot_id] = (prepared_shot | stated, place)
    elif prepared_list:
        run.notes["prepared shot lists passed over, as they do not match the descriptions"] += 1
    ordered = [shots[shot_id] for shot_id in sorted(shots)]
    next_starts_s = [shot["start"] for shot, _ in ordered[1:]] + [duration_s]
    for (shot, _), next_start_s in zip(ordered, next_starts_s, strict=False):
        shot["end"] = _end_of(shot, next_start_s)
    return ordered


def _is_among(shot: dict[str, Any], prepared: dict[int, dict[str, Any]]) -> bool:
    same = prepared.get(shot["shot_id"])
    return same is not None and abs(same["start"] - shot["start"]) <= TOLERANCE_S


def _end_of(shot: dict[str, Any], next_start_s: float | None) -> float:
    """The files give the time of a shot's last frame, or nothing."""
    end_s: float | None = shot["end"]
    last_second = shot.get("last_second", -1)
    if end_s is None or end_s <= last_second:
        limit_s = next_start_s if next_start_s and next_start_s > last_second else math.inf
        end_s = min(last_second + 1.0, limit_s)
    if next_start_s and 0 < next_start_s - end_s <= TOLERANCE_S:
        return next_start_s
    return end_s


def _prepared_shots(listed: Any, offset_s: float) -> dict[int, dict[str, Any]]:
    """By id. A list with any shot that cannot be read gives none."""
    if not isinstance(listed, list):
        return {}
    shots = {}
    for position, values in enumerate(listed):
        if not isinstance(values, dict) or keys.PREPARED_SHOT.missing(values):
            return {}
        row = Row("", values, keys.PREPARED_SHOT)
        try:
            row.need("shot_start", to_seconds)
            given_id = row.get("shot_id", to_int)
            shot_id = position if given_id is None else given_id
            shots[shot_id] = shot_of_row(row, offset_s) | {"shot_id": shot_id}
        except InvalidInput:
            return {}
    return shots
