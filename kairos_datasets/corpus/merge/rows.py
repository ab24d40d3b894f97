"""Combining the stored rows of some videos with incoming ones.

Here a table has, in place of ``video_id`` and ``domain``, the columns ``_video`` (a number) and ``_origin`` (the
number of an incoming row, or -1 for a stored one).
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kairos_datasets.corpus.arrays import Floats, Ints, as_numpy, repeat_text
from kairos_datasets.corpus.merge.credit import Credit, credited
from kairos_datasets.corpus.merge.fit import fit_rows, settle_durations
from kairos_datasets.corpus.merge.layer import Combined, Makers, combine_layer, content
from kairos_datasets.corpus.merge.policy import Policy
from kairos_datasets.corpus.merge.question import combine_question
from kairos_datasets.corpus.merge.video import TOLERANCE_S
from kairos_datasets.errors import InvalidInput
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
# The video's number, and the values of those columns.
Unit = tuple[Any, ...]


class Difference(NamedTuple):
    """A layer or question that came in two versions."""

    table: str
    origin: int
    video: int
    unit: str
    combined: Combined
    with_stored: bool
    """False if both versions are incoming ones."""


@dataclass
class Merged:
    videos: Sequence[VideoRecord]
    tables: dict[str, pa.Table] = field(default_factory=dict)
    """All seven, in their stored form."""
    origins: dict[str, Ints] = field(default_factory=dict)
    differences: list[Difference] = field(default_factory=list)
    changed_videos: set[int] = field(default_factory=set)
    makers: defaultdict[int, dict[str, Makers]] = field(default_factory=lambda: defaultdict(dict))
    """By video and layer, for the layers that had incoming rows."""
    left_out: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)


class _Overlaid(NamedTuple):
    rows: pa.Table
    differences: list[Difference]
    changed_videos: set[int]
    makers: dict[tuple[int, str], Makers]


def working_form(rows: pa.Table, videos: Ints, origins: Ints) -> pa.Table:
    rows = rows.drop_columns(["video_id", "domain"])
    return rows.append_column("_video", pa.array(videos, pa.int64())).append_column("_origin", pa.array(origins))


def merge_rows(
    videos: Sequence[VideoRecord],
    stored: Mapping[str, pa.Table],
    incoming: Mapping[str, Sequence[pa.Table]],
    *,
    stored_overrun_s: Floats,
    credits: Mapping[str, Credit],
    policy: Policy,
) -> Merged:
    """Lay incoming rows over stored ones, and note where they differ. What the policy refuses is laid as a replacement.

    Each table comes in rounds that hold any video's layer at most once. ``stored_overrun_s`` says for each video how
    much of its stored sound may be cut off.
    """
    merged = Merged(videos)
    frames = _combine("frames", stored["frames"], incoming["frames"], merged, policy)
    videos = settle_durations(videos, as_numpy(frames["_video"]), as_numpy(frames["second"], 0), merged.notes)
    durations = np.array([video.duration for video in videos], np.float64)
    video_ids = [video.video_id for video in videos]
    tables = {}
    for name in ANNOTATION_TABLES:
        owners = as_numpy(stored[name]["_video"])
        old = fit_rows(name, stored[name], durations[owners], merged.notes, stored_overrun_s[owners])
        rounds = [_fit_incoming(name, rows, durations, merged) for rows in incoming[name]]
        rows = frames if name == "frames" else _combine(name, old, rounds, merged, policy)
        merged.origins[name] = as_numpy(rows["_origin"])
        tables[name] = (
            content(rows)
            .add_column(0, "video_id", repeat_text(video_ids, as_numpy(rows["_video"])))
            .add_column(1, "domain", pa.repeat(videos[0].domain, len(rows)))
        )
    merged.videos = [
        credited(video, credits[video.video_id], merged.makers[number]) if video.video_id in credits else video
        for number, video in enumerate(videos)
    ]
    merged.tables = {"videos": to_arrow("videos", merged.videos), **tables}
    return merged


def _fit_incoming(name: str, rows: pa.Table, durations: Floats, merged: Merged) -> pa.Table:
    fitted = fit_rows(name, rows, durations[as_numpy(rows["_video"])], merged.notes)
    if name == "audio":
        cut_s = as_numpy(rows["end"]) - as_numpy(fitted["end"])
        merged.left_out["cut-off ending"] += int((cut_s > TOLERANCE_S).sum())
    return fitted


def _combine(name: str, stored: pa.Table, rounds: Sequence[pa.Table], merged: Merged, policy: Policy) -> pa.Table:
    if not rounds:
        return _sort(name, stored)
    # No option chooses between two inputs, though the rows of an update may be spread over several.
    among_inputs = Policy("update" if policy.on_difference == "update" else "refuse", is_merge=policy.is_merge)
    incoming = rounds[0]
    for later in rounds[1:]:
        overlaid = _overlay(name, incoming, later, merged.videos, among_inputs)
        incoming = overlaid.rows
        merged.differences += [difference._replace(with_stored=False) for difference in overlaid.differences]
    overlaid = _overlay(name, stored, incoming, merged.videos, policy)
    merged.differences += overlaid.differences
    merged.changed_videos |= overlaid.changed_videos
    for (video, layer), makers in overlaid.makers.items():
        merged.makers[video][layer] = makers
    return overlaid.rows


def _overlay(name: str, old: pa.Table, new: pa.Table, videos: Sequence[VideoRecord], policy: Policy) -> _Overlaid:
    old = _sort(name, old)
    new = _sort(name, new)
    if not len(new):
        return _Overlaid(old, [], set(), {})
    if not len(old):
        layers = _layers_in(name, new)
        return _Overlaid(new, [], {video for video, _ in layers}, dict.fromkeys(layers, "incoming"))
    old_units = _units(name, old)
    new_units = _units(name, new)
    shared = [unit for unit in new_units if unit in old_units]
    makers: dict[Unit, Makers] = {unit: "incoming" for unit in new_units if unit not in old_units}
    changed_videos = {unit[0] for unit in makers}
    # Importing the same file again is the usual case, and one comparison settles it.
    same_lengths = all(len(old_units[unit]) == len(new_units[unit]) for unit in shared)
    all_same = same_lengths and _content_of(old, old_units, shared).equals(_content_of(new, new_units, shared))
    keep_old = np.ones(len(old), bool)
    keep_new = np.ones(len(new), bool)
    differences = []
    for unit in shared:
        keep_old[old_units[unit]] = False
        if all_same:
            continue
        was = old.take(old_units[unit])
        now = new.take(new_units[unit])
        if content(was).equals(content(now)):
            continue
        keep_new[new_units[unit]] = False
        difference = _difference(name, unit, was, now, videos[unit[0]].video_id, policy)
        differences.append(difference)
        makers[unit] = difference.combined.makers
        if not content(difference.combined.rows).equals(content(was)):
            changed_videos.add(unit[0])
    combined = [difference.combined.rows for difference in differences]
    rows = pa.concat_tables([old.filter(keep_old), new.filter(keep_new), *combined])
    return _Overlaid(_sort(name, rows), differences, changed_videos, _by_layer(name, makers, old_units, new_units))


def _difference(name: str, unit: Unit, was: pa.Table, now: pa.Table, video_id: str, policy: Policy) -> Difference:
    if name == "qa":
        label = f"question {unit[2]!r} of {unit[1]!r}"
        combined = combine_question(was, now, policy)
    else:
        label = _layer_of(name, unit)[1]
        try:
            combined = combine_layer(name, was, now, policy)
        except InvalidInput as error:
            raise InvalidInput(f"Nothing was written. In video {video_id}, {error}") from None
    return Difference(name, now["_origin"][0].as_py(), unit[0], label, combined, with_stored=True)


def _by_layer(
    name: str, makers: Mapping[Unit, Makers], old: Mapping[Unit, Ints], new: Mapping[Unit, Ints]
) -> dict[tuple[int, str], Makers]:
    """The makers of each layer that had incoming rows, from those of the units that differ."""
    found: dict[tuple[int, str], set[Makers]] = {_layer_of(name, unit): set() for unit in new}
    for unit in old.keys() | new.keys():
        layer = _layer_of(name, unit)
        if layer in found:
            found[layer].add(makers.get(unit, "stored"))
    return {layer: whose.pop() if len(whose) == 1 else "both" for layer, whose in found.items()}


def _layer_of(name: str, unit: Unit) -> tuple[int, str]:
    return unit[0], unit[1] if name == "audio" else name


def _layers_in(name: str, rows: pa.Table) -> list[tuple[int, str]]:
    if name == "audio":
        return list(_units(name, rows))
    return [(video, name) for video in pc.unique(rows["_video"]).to_pylist()]


def _content_of(rows: pa.Table, units: Mapping[Unit, Ints], chosen: Sequence[Unit]) -> pa.Table:
    return content(rows).take(np.concatenate([np.zeros(0, np.int64), *(units[unit] for unit in chosen)]))


def _units(name: str, rows: pa.Table) -> dict[Unit, Ints]:
    keys = ["_video", *_UNIT.get(name, [])]
    numbered = rows.select(keys).append_column("row", pa.array(np.arange(len(rows))))
    groups = numbered.group_by(keys, use_threads=False).aggregate([("row", "list")])
    members = groups["row_list"].combine_chunks()
    units = zip(*(groups[key].to_pylist() for key in keys), strict=True)
    return dict(zip(units, np.split(as_numpy(members.flatten()), as_numpy(members.offsets)[1:-1]), strict=True))


def _sort(name: str, rows: pa.Table) -> pa.Table:
    order = as_numpy(pc.sort_indices(rows, [(column, "ascending") for column in ("_video", *_ORDER[name])]))
    return rows if np.array_equal(order, np.arange(len(rows))) else rows.take(order)
