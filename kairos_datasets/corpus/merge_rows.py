"""Combining the stored rows of some videos with incoming ones.

Here a table has, in place of ``video_id`` and ``domain``, the columns ``_video`` (a number) and ``_origin`` (the
number of an incoming row, or -1 for a stored one).
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kairos_datasets.corpus.arrays import Ints, as_numpy, repeat_text
from kairos_datasets.corpus.fit import fit_rows, settle_durations
from kairos_datasets.schema.arrow import to_arrow
from kairos_datasets.schema.records import ANNOTATION_TABLES, VideoRecord

_ORDER = {
    "shots": ["start"],
    "frames": ["second"],
    "entities": ["entity_id"],
    "audio": ["start", "kind"],
    "captions": ["start", "end"],
    "qa": ["benchmark", "question_id"],
}
# What is added or replaced as a whole: a video's layer, or a single question.
_UNIT = {"audio": ["kind"], "qa": ["benchmark", "question_id"]}


class Conflict(NamedTuple):
    table: str
    origin: int
    video: int
    unit: str
    with_stored: bool
    """False if two incoming versions disagree."""


@dataclass
class Merged:
    videos: Sequence[VideoRecord]
    tables: dict[str, pa.Table] = field(default_factory=dict)
    """All seven, in their stored form."""
    origins: dict[str, Ints] = field(default_factory=dict)
    conflicts: list[Conflict] = field(default_factory=list)
    changed_videos: set[int] = field(default_factory=set)
    notes: Counter[str] = field(default_factory=Counter)


def working_form(rows: pa.Table, videos: Ints, origins: Ints) -> pa.Table:
    rows = rows.drop_columns(["video_id", "domain"])
    return rows.append_column("_video", pa.array(videos, pa.int64())).append_column("_origin", pa.array(origins))


def merge_rows(
    videos: Sequence[VideoRecord], stored: Mapping[str, pa.Table], incoming: Mapping[str, Sequence[pa.Table]]
) -> Merged:
    """Lay incoming rows over stored ones. Where they differ the incoming ones win, and a conflict is noted.

    Each table comes in rounds that hold any video's layer at most once.
    """
    merged = Merged(videos)
    frames = _combine("frames", stored["frames"], incoming["frames"], merged)
    merged.videos = settle_durations(videos, as_numpy(frames["_video"]), as_numpy(frames["second"], 0), merged.notes)
    durations = np.array([video.duration for video in merged.videos], np.float64)
    video_ids = [video.video_id for video in videos]
    merged.tables["videos"] = to_arrow("videos", merged.videos)
    for name in ANNOTATION_TABLES:
        old, *rounds = (
            fit_rows(name, rows, durations[as_numpy(rows["_video"])], merged.notes)
            for rows in (stored[name], *incoming[name])
        )
        rows = frames if name == "frames" else _combine(name, old, rounds, merged)
        merged.origins[name] = as_numpy(rows["_origin"])
        merged.tables[name] = (
            _content(rows)
            .add_column(0, "video_id", repeat_text(video_ids, as_numpy(rows["_video"])))
            .add_column(1, "domain", pa.repeat(videos[0].domain, len(rows)))
        )
    return merged


def _combine(name: str, stored: pa.Table, rounds: Sequence[pa.Table], merged: Merged) -> pa.Table:
    if not rounds:
        return _sort(name, stored)
    incoming = rounds[0]
    for later in rounds[1:]:
        incoming, conflicts, _ = _overlay(name, incoming, later)
        merged.conflicts += [conflict._replace(with_stored=False) for conflict in conflicts]
    rows, conflicts, changed_videos = _overlay(name, stored, incoming)
    merged.conflicts += conflicts
    merged.changed_videos |= changed_videos
    return rows


def _overlay(name: str, old: pa.Table, new: pa.Table) -> tuple[pa.Table, list[Conflict], set[int]]:
    """The rows of both, the conflicts, and the videos to which ``new`` brought something."""
    old, new = _sort(name, old), _sort(name, new)
    if not len(old) or not len(new):
        return old if len(old) else new, [], set(pc.unique(new["_video"]).to_pylist())
    old_units, new_units = _units(name, old), _units(name, new)
    shared = [unit for unit in new_units if unit in old_units]
    changed_videos = {unit[0] for unit in new_units if unit not in old_units}
    conflicts, keep_old, keep_new, completed = [], np.ones(len(old), bool), np.ones(len(new), bool), []
    before, after = (
        _content(rows).take(np.concatenate([np.zeros(0, np.int64), *(units[unit] for unit in shared)]))
        for rows, units in ((old, old_units), (new, new_units))
    )
    # Importing the same file again is the usual case, and one comparison settles it.
    all_same = all(len(old_units[unit]) == len(new_units[unit]) for unit in shared) and before.equals(after)
    for unit in shared:
        keep_old[old_units[unit]] = False
        if all_same or _content(was := old.take(old_units[unit])).equals(_content(now := new.take(new_units[unit]))):
            continue
        if name == "qa" and (question := _complete(was, now)) is not None:
            keep_new[new_units[unit]] = False
            completed.append(question)
            if _content(question).equals(_content(was)):
                continue
        else:
            label = f"question {unit[2]!r} of {unit[1]!r}" if name == "qa" else (*unit, name)[1]
            conflicts.append(Conflict(name, now["_origin"][0].as_py(), unit[0], label, with_stored=True))
        changed_videos.add(unit[0])
    rows = pa.concat_tables([old.filter(keep_old), new.filter(keep_new), *completed])
    return _sort(name, rows), conflicts, changed_videos


def _complete(old: pa.Table, new: pa.Table) -> pa.Table | None:
    """One question from two versions that differ only where one of them says nothing, such as on the evidence."""
    if len(old) != 1 or len(new) != 1:
        return None
    (was,), (now,) = _content(old).to_pylist(), new.to_pylist()
    stated = {name: value for name, value in was.items() if value not in (None, [])}
    if any(now[name] not in (None, [], value) for name, value in stated.items()):
        return None
    return pa.Table.from_pylist([now | stated], new.schema)


def _units(name: str, rows: pa.Table) -> dict[tuple[Any, ...], Ints]:
    keys = ["_video", *_UNIT.get(name, [])]
    numbered = rows.select(keys).append_column("row", pa.array(np.arange(len(rows))))
    groups = numbered.group_by(keys, use_threads=False).aggregate([("row", "list")])
    members = groups["row_list"].combine_chunks()
    units = zip(*(groups[key].to_pylist() for key in keys), strict=True)
    return dict(zip(units, np.split(as_numpy(members.flatten()), as_numpy(members.offsets)[1:-1]), strict=True))


def _content(rows: pa.Table) -> pa.Table:
    return rows.drop_columns(["_video", "_origin"])


def _sort(name: str, rows: pa.Table) -> pa.Table:
    order = as_numpy(pc.sort_indices(rows, [(column, "ascending") for column in ("_video", *_ORDER[name])]))
    return rows if np.array_equal(order, np.arange(len(rows))) else rows.take(order)
