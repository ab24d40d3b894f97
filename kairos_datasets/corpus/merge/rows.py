"""Combining the stored rows of some videos with incoming ones.

Here a table has, in place of ``video_id`` and ``domain``, the columns ``_video`` (a number) and ``_origin`` (the
number of an incoming row, or -1 for a stored one).
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kairos_datasets.corpus.arrays import Floats, Ints, as_numpy, joined, pick_runs
from kairos_datasets.corpus.merge.credit import Credit, credited
from kairos_datasets.corpus.merge.fit import fit_rows, settle_durations
from kairos_datasets.corpus.merge.layer import Combined, Makers, combine_layer, content
from kairos_datasets.corpus.merge.policy import Policy
from kairos_datasets.corpus.merge.question import combine_question
from kairos_datasets.corpus.merge.video import TOLERANCE_S
from kairos_datasets.errors import InvalidInput
from kairos_datasets.schema.arrow import to_arrow
from kairos_datasets.schema.records import ANNOTATION_TABLES, VideoRecord, part_name

_ORDER = {
    "shots": ["start"],
    "frames": ["second"],
    "entities": ["entity_id"],
    "audio": ["start", "kind"],
    "captions": ["start", "end", "track"],
    "qa": ["benchmark", "question_id"],
}
# What tells a video's units apart, in the tables where it has several.
_UNIT_COLUMNS = {"audio": ["kind"], "captions": ["track"], "qa": ["benchmark", "question_id"]}


class Unit(NamedTuple):
    """What is added or replaced as a whole: a video's layer or caption track, or a single question."""

    video: int
    layer: str
    question: tuple[str, ...] = ()
    """A question's benchmark and id."""

    def __str__(self) -> str:
        if not self.question:
            return self.layer
        benchmark, question_id = self.question
        return f"question {question_id!r} of {benchmark!r}"


class Difference(NamedTuple):
    """A layer or question that came in two versions."""

    table: str
    origin: int
    """The first incoming row."""
    video: int
    what: str
    """The layer or question, in words."""
    combined: Combined
    with_stored: bool
    """False if both versions are incoming ones."""


@dataclass
class Merged:
    """The outcome of ``merge_rows``. A video's number is its place in ``videos``."""

    videos: Sequence[VideoRecord]
    tables: dict[str, pa.Table] = field(default_factory=dict)
    """All seven, in their stored form."""
    origins: dict[str, Ints] = field(default_factory=dict)
    """The ``_origin`` column of each table."""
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
    """By video and layer."""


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
    # The annotated seconds come first, as they may settle the durations that the other rows are fitted to.
    frames = _combine("frames", stored["frames"], incoming["frames"], merged, policy)
    videos = settle_durations(videos, as_numpy(frames["_video"]), as_numpy(frames["second"], null=0), merged.notes)
    durations = np.array([video.duration for video in videos], np.float64)
    video_ids = pa.array([video.video_id for video in videos], pa.string())
    tables = {}
    for name in ANNOTATION_TABLES:
        if name == "frames":
            rows = frames
        else:
            owners = as_numpy(stored[name]["_video"])
            old = fit_rows(name, stored[name], durations[owners], merged.notes, stored_overrun_s[owners])
            rounds = [_fit_incoming(name, new, durations, merged) for new in incoming[name]]
            rows = _combine(name, old, rounds, merged, policy)
        merged.origins[name] = as_numpy(rows["_origin"])
        tables[name] = _stored_form(rows, video_ids, videos[0].domain)
    merged.videos = [
        credited(video, credits[video.video_id], merged.makers[number]) if video.video_id in credits else video
        for number, video in enumerate(videos)
    ]
    merged.tables = {"videos": to_arrow("videos", merged.videos), **tables}
    return merged


def _stored_form(rows: pa.Table, video_ids: pa.Array, domain: str) -> pa.Table:
    owners = pick_runs(video_ids, as_numpy(rows["_video"]))
    return content(rows).add_column(0, "video_id", owners).add_column(1, "domain", pa.repeat(domain, len(rows)))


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
    """Lay one set of rows over another, unit by unit."""
    old = _sort(name, old)
    new = _sort(name, new)
    if not len(new):
        return _Overlaid(old, [], set(), {})
    if not len(old):
        layers = _layers_in(name, new)
        return _Overlaid(new, [], {video for video, _ in layers}, dict.fromkeys(layers, "incoming"))
    old_units = _units(name, old, among=pc.unique(new["_video"]))
    new_units = _units(name, new)
    shared = [unit for unit in new_units if unit in old_units]
    makers: dict[Unit, Makers] = {unit: "incoming" for unit in new_units if unit not in old_units}
    changed_videos = {unit.video for unit in makers}
    # Importing the same file again is the usual case, and one comparison settles it.
    same_lengths = all(len(old_units[unit]) == len(new_units[unit]) for unit in shared)
    all_same = same_lengths and _content_of(old, old_units, shared).equals(_content_of(new, new_units, shared))
    if all_same and not makers:
        return _Overlaid(old, [], set(), _makers_by_layer(makers, old_units, new_units))
    keep_old = np.ones(len(old), bool)
    keep_new = np.ones(len(new), bool)
    differences = []
    for unit in shared:
        keep_old[old_units[unit]] = False
        if all_same:
            continue
        old_rows = old.take(old_units[unit])
        new_rows = new.take(new_units[unit])
        if content(old_rows).equals(content(new_rows)):
            continue
        keep_new[new_units[unit]] = False
        combined = _combine_unit(name, old_rows, new_rows, videos[unit.video], policy)
        origin = new_rows["_origin"][0].as_py()
        differences.append(Difference(name, origin, unit.video, str(unit), combined, with_stored=True))
        makers[unit] = combined.makers
        if not content(combined.rows).equals(content(old_rows)):
            changed_videos.add(unit.video)
    combined_rows = [difference.combined.rows for difference in differences]
    rows = pa.concat_tables([old.filter(keep_old), new.filter(keep_new), *combined_rows])
    return _Overlaid(_sort(name, rows), differences, changed_videos, _makers_by_layer(makers, old_units, new_units))


def _combine_unit(name: str, old: pa.Table, new: pa.Table, video: VideoRecord, policy: Policy) -> Combined:
    if name == "qa":
        return combine_question(old, new, policy)
    try:
        return combine_layer(name, old, new, policy)
    except InvalidInput as error:
        raise InvalidInput(f"Nothing was written. In video {video.video_id}, {error}") from None


def _makers_by_layer(
    makers: Mapping[Unit, Makers], old: Mapping[Unit, Ints], new: Mapping[Unit, Ints]
) -> dict[tuple[int, str], Makers]:
    """The makers of each layer that had incoming rows, from those of the units that differ."""
    by_layer: dict[tuple[int, str], set[Makers]] = {(unit.video, unit.layer): set() for unit in new}
    for unit in old.keys() | new.keys():
        if (unit.video, unit.layer) in by_layer:
            by_layer[unit.video, unit.layer].add(makers.get(unit, "stored"))
    return {layer: whose.pop() if len(whose) == 1 else "both" for layer, whose in by_layer.items()}


def _layers_in(name: str, rows: pa.Table) -> list[tuple[int, str]]:
    if name in ("audio", "captions"):
        return [(unit.video, unit.layer) for unit in _units(name, rows)]
    return [(video, name) for video in pc.unique(rows["_video"]).to_pylist()]


def _content_of(rows: pa.Table, units: Mapping[Unit, Ints], chosen: Sequence[Unit]) -> pa.Table:
    return content(rows).take(joined(units[unit] for unit in chosen))


def _units(name: str, rows: pa.Table, among: pa.Array | None = None) -> dict[Unit, Ints]:
    """The numbers of each unit's rows, for all videos or only those ``among``."""
    keys = ["_video", *_UNIT_COLUMNS.get(name, [])]
    numbered = rows.select(keys).append_column("row", pa.array(np.arange(len(rows))))
    if among is not None:
        numbered = numbered.filter(pc.is_in(numbered["_video"], among))
    if not len(numbered):
        return {}
    groups = numbered.group_by(keys, use_threads=False).aggregate([("row", "list")])
    lists = groups["row_list"].combine_chunks()
    row_numbers = np.split(as_numpy(lists.flatten()), as_numpy(lists.offsets)[1:-1])
    key_values = zip(*groups.select(keys).to_pydict().values(), strict=True)
    if name == "audio":
        units = [Unit(video, kind) for video, kind in key_values]
    elif name == "captions":
        units = [Unit(video, part_name(name, track)) for video, track in key_values]
    else:
        units = [Unit(video, name, tuple(question)) for video, *question in key_values]
    return dict(zip(units, row_numbers, strict=True))


def _sort(name: str, rows: pa.Table) -> pa.Table:
    keys = [(column, "ascending") for column in ("_video", *_ORDER[name])]
    order = as_numpy(pc.sort_indices(rows, keys))
    is_sorted = np.array_equal(order, np.arange(len(rows)))
    return rows if is_sorted else rows.take(order)
