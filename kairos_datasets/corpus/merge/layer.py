"""Combining two versions of one layer of one video. Tables are in the working form of ``merge_rows``."""

import operator
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import pyarrow as pa

from kairos_datasets.corpus.merge.losses import Losses
from kairos_datasets.corpus.merge.policy import Policy
from kairos_datasets.errors import InvalidInput

Row = dict[str, Any]
# Whose work the result is: the stored version's makers', the incoming one's, or some of each.
Makers = Literal["stored", "incoming", "both"]

# What tells a row from the others of its layer.
_NATURAL_KEY = {
    "shots": ["shot_id"],
    "frames": ["second"],
    "entities": ["entity_id"],
    "audio": ["start"],
    "captions": ["start", "end"],
}
_TRANSITION_COLUMNS = ("transition", "technique")


@dataclass
class Combined:
    """What becomes of a layer, or a question, of which there are two versions."""

    rows: pa.Table
    makers: Makers
    is_conflict: bool
    """The versions contradict each other, rather than one saying more."""
    losses: Losses = field(default_factory=Losses)
    left_out: Counter[str] = field(default_factory=Counter)
    """What the incoming version had and the result lacks."""
    voided_verdicts: Counter[str] = field(default_factory=Counter)
    """Verdicts that go because they are on another wording of the question."""


def content(rows: pa.Table) -> pa.Table:
    """Without the columns of the working form, which do not count in a comparison."""
    return rows.drop_columns(["_video", "_origin"])


def stated(row: Mapping[str, Any]) -> Row:
    """The values that say something."""
    return {name: value for name, value in row.items() if value not in (None, [])}


def combine_layer(table: str, stored: pa.Table, incoming: pa.Table, policy: Policy) -> Combined:
    """Unless the policy is to update or keep, the incoming layer takes the place of the stored one."""
    if policy.on_difference == "update":
        return _update(table, stored, incoming)
    losses = Losses()
    makers: Makers = "incoming"
    if table in _COMPLETERS:
        completed = _COMPLETERS[table](stored, incoming, losses)
        if content(completed).equals(content(stored)):
            return Combined(stored, "stored", is_conflict=False)
        if not completed.equals(incoming):
            makers = "both"
        incoming = completed
    if policy.on_difference == "keep":
        return Combined(stored, "stored", is_conflict=True, left_out=Counter(["differing layer"]))
    losses.rows[table] = _count_missing(_NATURAL_KEY[table], stored, incoming)
    return Combined(incoming, makers, is_conflict=True, losses=losses)


def _count_missing(key: list[str], stored: pa.Table, incoming: pa.Table) -> int:
    """How many stored rows have no incoming row to take their place."""
    if stored.select(key).equals(incoming.select(key)):
        return 0
    before = Counter(zip(*stored.select(key).to_pydict().values(), strict=True))
    after = Counter(zip(*incoming.select(key).to_pydict().values(), strict=True))
    return (before - after).total()


def _with_transitions_of(stored: pa.Table, incoming: pa.Table, losses: Losses) -> pa.Table:
    """Shots that say nothing of their transitions get those that were described at the same times."""
    by_start = {shot["start"]: shot for shot in stored.to_pylist()}
    shots = incoming.to_pylist()
    for shot in shots:
        before = by_start.pop(shot["start"], {})
        for name in _TRANSITION_COLUMNS:
            if shot[name] is None:
                shot[name] = before.get(name)
    described_ids = {shot["shot_id"] for shot in shots if shot["transition"]}
    for gone in by_start.values():
        if gone["transition"] and gone["shot_id"] not in described_ids:
            losses.values["transition"] += 1
    return pa.Table.from_pylist(shots, incoming.schema)


def _with_scores_of(stored: pa.Table, incoming: pa.Table, losses: Losses) -> pa.Table:
    """Captions without a score get that of the same text at the same times."""
    key_of = operator.itemgetter("start", "end", "text")
    scores = {key_of(caption): caption["score"] for caption in stored.to_pylist() if caption["score"] is not None}
    if not scores:
        return incoming
    captions = incoming.to_pylist()
    for caption in captions:
        if caption["score"] is None:
            caption["score"] = scores.get(key_of(caption))
    losses.values["score"] += len(scores.keys() - map(key_of, captions))
    return pa.Table.from_pylist(captions, incoming.schema)


# Each gives incoming rows what was added to the stored ones later, so that importing a file again loses nothing.
_COMPLETERS = {"shots": _with_transitions_of, "captions": _with_scores_of}


def _update(table: str, stored: pa.Table, incoming: pa.Table) -> Combined:
    groups = _by_key(_NATURAL_KEY[table], stored)
    given = _by_key(_NATURAL_KEY[table], incoming)
    changed = {}
    for key, rows in given.items():
        before = groups.get(key, [])
        after = _update_group(table, before, rows)
        if after is not before:
            changed[key] = after
    if not changed:
        return Combined(stored, "stored", is_conflict=False)
    is_conflict = not changed.keys().isdisjoint(groups)
    groups |= changed
    updated = pa.Table.from_pylist([row for rows in groups.values() for row in rows], stored.schema)
    # A stored row keeps its origin, so the two are equal only if nothing of the stored layer is left.
    return Combined(updated, "incoming" if groups == given else "both", is_conflict)


def _update_group(table: str, stored: list[Row], given: list[Row]) -> list[Row]:
    """The rows that share a key. Only sound and captions can have several, as when two people speak at once."""
    if len(stored) == len(given) == 1:
        given = [_updated(stored[0], given[0])]
    elif stored and {row.get("text") for row in given} <= {row.get("text") for row in stored} - {None}:
        by_text = {row["text"]: row for row in given}
        given = [_updated(row, by_text.get(row["text"], {})) for row in stored]
    if all(_is_among(row, stored) for row in given):
        return stored
    if len(given) < len(stored):
        raise InvalidInput(
            f"{len(stored)} rows of {table} start at {stored[0]['start']} s, so it is unclear which to change. "
            "Give all of them."
        )
    return given


def _updated(stored: Row, given: Row) -> Row:
    row = stored | stated(given)
    if "score" in row and row["text"] != stored["text"]:
        # The stored score was for other words.
        row["score"] = given["score"]
    return row


def _by_key(key: list[str], rows: pa.Table) -> dict[tuple[Any, ...], list[Row]]:
    groups = defaultdict(list)
    for row in rows.to_pylist():
        groups[tuple(row[name] for name in key)].append(row)
    return dict(groups)


def _is_among(row: Row, others: list[Row]) -> bool:
    """Whether one of the others says the same, wherever it came from."""
    return any(row | {"_origin": other["_origin"]} == other for other in others)
