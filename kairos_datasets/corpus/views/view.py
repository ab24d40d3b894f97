"""What to read: a table or a view, its columns and its settings."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self, TypedDict

import numpy as np
import pyarrow as pa

from kairos_datasets.ahead import default_threads, in_order
from kairos_datasets.checks import check_names
from kairos_datasets.corpus.arrays import Floats, Ints, cut_by_weight, cut_evenly
from kairos_datasets.corpus.options import DEFAULT_WINDOW_S
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.read.shard_slice import ShardSlice, locate
from kairos_datasets.corpus.read.snapshot import Snapshot
from kairos_datasets.corpus.views.seconds import SECONDS_SCHEMA, Seconds
from kairos_datasets.corpus.views.timeline import Timeline, count_seconds
from kairos_datasets.corpus.views.windows import WINDOWS_SCHEMA, WindowLength, Windows
from kairos_datasets.errors import InvalidInput
from kairos_datasets.schema.arrow import arrow_schema
from kairos_datasets.schema.records import MAX_DURATION_S, TABLES

VIEWS = {"seconds": SECONDS_SCHEMA, "windows": WINDOWS_SCHEMA}
# A batch is the videos that are read together. It comes as several tables if its rows repeat much text.
_BATCH_ROWS = 49_152
_TABLE_BYTES = 32 << 20
_MOST_THREADS = 4
# The column that is most of each table's bytes. Whoever reads it may as well download the whole file.
_BULKY_COLUMN = {
    "videos": "layers",
    "shots": "transition",
    "frames": "description",
    "entities": "appearances",
    "audio": "text",
    "captions": "text",
    "qa": "options",
}
# For each column of a view, the tables whose bulky column it needs.
_BULKY_TABLES = {
    "description": ["frames"],
    "reference": ["frames"],
    "history": ["frames"],
    "speech": ["audio"],
    "ambient": ["audio"],
    "transition": ["shots"],
    "entities": ["entities", "videos"],
    "captions": ["captions"],
    "text": ["frames", "shots", "audio", "captions"],
}


class ViewOptions(TypedDict, total=False):
    """The keywords of ``View.parse``."""

    columns: str | Sequence[str] | None
    history: bool
    window: WindowLength
    stride: int
    relative_times: bool


@dataclass(frozen=True)
class View:
    """A stored table, or one of the two views that are computed from the tables, with its columns and settings."""

    name: str
    schema: pa.Schema
    window: WindowLength = DEFAULT_WINDOW_S
    stride: int | None = None
    relative_times: bool = False

    @classmethod
    def parse(
        cls,
        name: str,
        *,
        columns: str | Sequence[str] | None = None,
        history: bool = False,
        window: WindowLength | None = None,
        stride: int | None = None,
        relative_times: bool = False,
    ) -> Self:
        """Check what a user has asked for.

        Args:
            name: ``"seconds"``, ``"windows"`` or a table.
            columns: Which columns, in this order. By default all but ``history``.
            history: For ``seconds``: add the deltas since the reference.
            window: For ``windows``: their length in whole seconds, by default 30, or ``"shot"``.
            stride: For ``windows``: whole seconds from one start to the next, by default their length.
            relative_times: For ``windows``: count the times in the text from the window's first second.
        """
        check_names("table or view", [name], [*VIEWS, *TABLES])
        _check_applies(name, "seconds", history=history)
        _check_applies(name, "windows", window=window, stride=stride, relative_times=relative_times)
        if window == "shot" and stride is not None:
            raise InvalidInput('stride= applies to windows of a fixed length, not to window="shot".')
        schema = _choose_columns(name, columns, history=history)
        if window is None:
            window = DEFAULT_WINDOW_S
        elif window != "shot":
            window = _whole_seconds("window", window)
        if stride is not None:
            stride = _whole_seconds("stride", stride)
        return cls(name, schema, window, stride, relative_times)

    def with_columns(self, names: Sequence[str]) -> Self:
        return replace(self, schema=_choose_columns(self.name, names, history=False))

    def weights(self, shard_slice: ShardSlice) -> Ints:
        """How much each video gives: its rows of a table, or its seconds of a view. Zero means no rows."""
        if self.name in TABLES:
            return shard_slice.row_counts(self.name)
        seconds = count_seconds(shard_slice.durations)
        if self.window == "shot":
            return np.where(shard_slice.row_counts("shots") > 0, seconds, 0)
        return seconds

    @property
    def tables_read_whole(self) -> set[str]:
        """The tables of which it reads most bytes."""
        if self.name in TABLES:
            return {self.name} if _BULKY_COLUMN[self.name] in self.schema.names else set()
        return {table for column in self.schema.names for table in _BULKY_TABLES.get(column, ())}

    def seconds_of(self, shard_slice: ShardSlice, durations: Floats) -> Seconds:
        shard_slice.prefetch(self.tables_read_whole)
        return Seconds(Timeline(shard_slice, durations), self.schema.names)

    def batches(self, reader: CorpusReader, video_ids: Sequence[str], *, ahead: bool = True) -> Iterator[pa.Table]:
        """These videos' rows as the corpus stands now, less what is taken down meanwhile, a few videos at a time.

        With ``ahead``, the next batches are made on other cores meanwhile, which takes a few batches' memory.
        """
        # The version is held from this call on, and not only from the first batch.
        snapshot = Snapshot.of(reader)
        kept = (snapshot.kept(table, self.schema.names) for table in self.unfiltered(snapshot, video_ids, ahead=ahead))
        return (table for table in kept if len(table))

    def rows(self, reader: CorpusReader, video_ids: Sequence[str]) -> Iterator[dict[str, Any]]:
        """Like ``batches``, but a row at a time."""
        snapshot = Snapshot.of(reader)
        tables = self.unfiltered(snapshot, video_ids, ahead=True)
        return (row for table in tables for row in snapshot.kept_rows(table, self.schema.names))

    def parts(self, reader: CorpusReader, video_ids: Sequence[str]) -> list[ShardSlice]:
        """The videos, in the groups that are read together."""
        parts = []
        for shard_slice in locate(reader, reader.manifest(), video_ids):
            parts += [shard_slice[videos] for videos in cut_evenly(self.weights(shard_slice), _BATCH_ROWS)]
        return parts

    def unfiltered(self, snapshot: Snapshot, video_ids: Sequence[str], *, ahead: bool) -> Generator[pa.Table]:
        """Batches that have ``video_id`` too, and must still pass the snapshot's takedowns."""
        for table in self.unfiltered_groups(snapshot, [video_ids], ahead=ahead):
            if table is not None:
                yield table

    def unfiltered_groups(
        self, snapshot: Snapshot, groups: Sequence[Sequence[str]], *, ahead: bool
    ) -> Generator[pa.Table | None]:
        """The same for several lists of videos, with None after each. Reading ahead goes on from one to the next."""
        view = self.with_columns([*self.schema.names, "video_id"])

        def read(parts: Sequence[ShardSlice], *, ends_group: bool) -> Generator[pa.Table | None]:
            for part in parts:
                for tables in snapshot.read_videos(part.video_ids, view._tables):
                    yield from tables
            if ends_group:
                yield None

        jobs = []
        for video_ids in groups:
            parts = self.parts(snapshot, video_ids)
            jobs += [read([part], ends_group=False) for part in parts[:-1]]
            jobs.append(read(parts[-1:], ends_group=True))
        threads = min(default_threads(), _MOST_THREADS, len(jobs))
        # Reading ahead in a remote corpus would download what may never be wanted.
        if ahead and threads > 1 and not snapshot.is_remote:
            yield from in_order(jobs, threads=threads, depth=3, jobs_ahead=1)
        else:
            for job in jobs:
                yield from job

    def _tables(self, shard_slice: ShardSlice) -> Iterable[pa.Table]:
        """A slice's rows. Its files are read at once, and each table is made when it is reached."""
        shard_slice = shard_slice[self.weights(shard_slice) > 0]
        if not len(shard_slice):
            return []
        shard_slice.prefetch(self.tables_read_whole)
        columns = self.schema.names
        if self.name in TABLES:
            return [shard_slice.read(self.name, columns)]
        timeline = Timeline(shard_slice, shard_slice.durations)
        rows: Seconds | Windows
        if self.name == "seconds":
            rows = Seconds(timeline, columns)
        else:
            rows = Windows(
                timeline, columns, length=self.window, stride=self.stride, relative_times=self.relative_times
            )
        return (rows[stretch] for stretch in cut_by_weight(rows.sizes_bytes, _TABLE_BYTES))


def _check_applies(name: str, view_name: str, **options: object) -> None:
    for option, value in options.items():
        if value and name != view_name:
            raise InvalidInput(f"{option}= applies to the {view_name!r} view, not to {name!r}.")


def _choose_columns(name: str, columns: str | Sequence[str] | None, *, history: bool) -> pa.Schema:
    schema = VIEWS[name] if name in VIEWS else arrow_schema(name)
    if columns is None:
        columns = [column for column in schema.names if column != "history"]
    elif isinstance(columns, str):
        columns = [columns]
    if history:
        columns = [*columns, "history"]
    names = list(dict.fromkeys(columns))
    if not names:
        raise InvalidInput(f"columns= is empty. Choose from: {', '.join(schema.names)}.")
    check_names(f"column of {name}", names, schema.names)
    return pa.schema([schema.field(column) for column in names])


def _whole_seconds(option: str, value: object) -> int:
    if isinstance(value, Integral | float) and 1 <= float(value) <= MAX_DURATION_S and float(value).is_integer():
        return int(value)
    alternative = ', or "shot"' if option == "window" else ""
    raise InvalidInput(f"{option}={value!r} must be whole seconds from 1 to {MAX_DURATION_S}{alternative}.")
