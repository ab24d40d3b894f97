"""Selecting by benchmark, label, track and score, which narrows the questions or captions as well as the videos.

A question has the labels of its video, except where it has one of the same name itself.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kairos_datasets.corpus.arrays import Bools, Ints, as_array, as_numpy
from kairos_datasets.errors import InvalidInput, unknown_choice

# These columns of a question count as labels.
LABEL_COLUMNS = ("capability", "tier", "source_type")
QUESTION_COLUMNS = ("benchmark", "labels", *LABEL_COLUMNS)
CAPTION_COLUMNS = ("track", "score")


class LabelCondition(NamedTuple):
    name: str
    values: tuple[str, ...]
    """Any one of them will do."""


class Matches(NamedTuple):
    """What a filter selects of one table of one shard."""

    videos: Bools
    """The videos that are selected as far as this table goes."""
    rows: Bools
    row_counts: Ints
    """How many of each video's rows are selected."""


@dataclass(frozen=True)
class RowFilter:
    """Conditions that must all hold. Its texts are case-folded and sorted, so its ``repr`` can go into a cache key."""

    benchmarks: tuple[tuple[str, ...], ...] = ()
    """A question must be of one benchmark in each of these groups."""
    labels: tuple[LabelCondition, ...] = ()
    tracks: tuple[str, ...] | None = None
    min_score: float | None = None

    def __bool__(self) -> bool:
        return bool(self.tables)

    @property
    def tables(self) -> list[str]:
        """The tables whose rows it narrows."""
        narrows = {
            "qa": self.benchmarks or self.labels,
            "captions": self.tracks is not None or self.min_score is not None,
        }
        return [table for table in narrows if narrows[table]]

    def narrow_captions(self, tracks: Collection[str] | None, min_score: float | None) -> RowFilter:
        narrowed = self
        if tracks is not None:
            allowed = tuple(track for track in _folded(tracks) if self.tracks is None or track in self.tracks)
            narrowed = replace(narrowed, tracks=allowed)
        if min_score is not None and (self.min_score is None or min_score > self.min_score):
            narrowed = replace(narrowed, min_score=float(min_score))
        return narrowed

    def narrow_questions(self, benchmarks: Collection[str] | None, labels: Iterable[LabelCondition]) -> RowFilter:
        groups = set(self.benchmarks)
        if benchmarks is not None:
            groups.add(_folded(benchmarks))
        conditions = set(self.labels)
        conditions.update(LabelCondition(name.casefold(), _folded(values)) for name, values in labels)
        return replace(self, benchmarks=tuple(sorted(groups)), labels=tuple(sorted(conditions)))

    def match_captions(self, video_count: int, captions: pa.Table, owners: Ints) -> Matches:
        """Judge a shard's captions. ``owners`` holds the row of each one's video."""
        matches = np.ones(len(captions), bool)
        if self.tracks is not None:
            matches &= _is_among(captions["track"], self.tracks)
        if self.min_score is not None:
            matches &= as_numpy(pc.greater_equal(captions["score"], self.min_score).fill_null(False))
        counts = np.bincount(owners[matches], minlength=video_count)
        return Matches(counts > 0, matches, counts)

    def match_questions(self, videos: pa.Table, questions: pa.Table, owners: Ints) -> Matches:
        """Judge a shard's questions. ``owners`` holds the row of each question's video."""
        video_labels = _labels_of(videos)
        question_labels = _labels_of(questions)
        # A video has no benchmark of its own.
        video_matches = np.full(len(videos), not self.benchmarks)
        question_matches = np.ones(len(questions), bool)
        for group in self.benchmarks:
            question_matches &= _is_among(questions["benchmark"], group)
        for condition in self.labels:
            video_meets, _ = _test(condition, video_labels, len(videos))
            question_meets, has_own = _test(condition, question_labels, len(questions))
            video_matches &= video_meets
            question_matches &= np.where(has_own, question_meets, video_meets[owners])
        counts = np.bincount(owners[question_matches], minlength=len(videos))
        return Matches(video_matches | (counts > 0), question_matches, counts)


NO_FILTER = RowFilter()


class Vocabulary:
    """The benchmarks and labels that have been seen, against which a user's spelling is checked."""

    def __init__(self) -> None:
        # Each maps a case-folded text to its first spelling.
        self._benchmarks: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._values: dict[str, dict[str, str]] = defaultdict(dict)

    def add(self, videos: pa.Table, questions: pa.Table) -> None:
        for benchmark in questions["benchmark"].unique().to_pylist():
            self._benchmarks.setdefault(benchmark.casefold(), benchmark)
        labels = pa.concat_tables([_labels_of(videos), _labels_of(questions)])
        for label in labels.group_by(["name", "value"], use_threads=False).aggregate([]).to_pylist():
            name = label["name"].casefold()
            self._names.setdefault(name, label["name"])
            self._values[name].setdefault(label["value"].casefold(), label["value"])

    def error_for(self, benchmarks: Iterable[str], labels: Iterable[LabelCondition]) -> InvalidInput | None:
        """The error for the first name or value that has not been seen, if there is one."""
        for benchmark in benchmarks:
            if benchmark.casefold() not in self._benchmarks:
                return unknown_name("benchmark", benchmark, self._benchmarks.values())
        for name, values in labels:
            if name.casefold() not in self._names:
                return unknown_name("label", name, self._names.values())
            known = self._values[name.casefold()]
            for value in values:
                if value.casefold() not in known:
                    return unknown_name(f"{name} label", value, known.values())
        return None


def unknown_name(what: str, value: str, choices: Collection[str]) -> InvalidInput:
    if not choices:
        return InvalidInput(f"Unknown {what} {value!r}: the corpus has no {what}s. See `kairos import`.")
    return unknown_choice(what, value, sorted(choices))


def _folded(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({text.casefold() for text in texts}))


def _labels_of(rows: pa.Table) -> pa.Table:
    """Every label of these videos or questions: its ``row``, ``name`` and ``value``."""
    lists = as_array(rows["labels"])
    labels = pc.list_flatten(lists)
    listed = {"row": pc.list_parent_indices(lists), "name": labels.field("name"), "value": labels.field("value")}
    parts = [pa.table(listed)]
    for column in LABEL_COLUMNS:
        if column in rows.column_names:
            row_numbers = np.arange(len(rows), dtype=np.int64)
            parts.append(pa.table({"row": row_numbers, "name": pa.repeat(column, len(rows)), "value": rows[column]}))
    return pa.concat_tables(parts).drop_null()


def _test(condition: LabelCondition, labels: pa.Table, row_count: int) -> tuple[Bools, Bools]:
    """For each row, whether it meets the condition, and whether it has a label of that name at all."""
    rows = as_numpy(labels["row"])
    is_named = _is_among(labels["name"], [condition.name])
    is_wanted = is_named & _is_among(labels["value"], condition.values)
    meets = np.bincount(rows[is_wanted], minlength=row_count) > 0
    has_name = np.bincount(rows[is_named], minlength=row_count) > 0
    return meets, has_name


def _is_among(texts: pa.ChunkedArray, folded: Collection[str]) -> Bools:
    spellings = [text for text in texts.unique().to_pylist() if text.casefold() in folded]
    return as_numpy(pc.is_in(texts, pa.array(spellings, pa.string())))
