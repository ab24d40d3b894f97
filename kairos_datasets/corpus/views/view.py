"""What to read: a table or a view, its columns and its settings."""

import itertools
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self, TypedDict, Unpack

import pyarrow as pa

from kairos_datasets.ahead import default_threads, in_order
from kairos_datasets.checks import check_names
from kairos_datasets.corpus.arrays import Floats, Ints, cut_by_weight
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
_BATCH_ROWS = 49_152
_PIECE_BYTES = 32 << 20
_MOST_AHEAD = 4
# The column that is most of each table's bytes, and the tables whose bulk each column of a view needs.
_BULK = {"videos": "layers", "shots": "transition", "frames": "description", "entities": "appearances", "qa": "options"}
_BULK |= dict.fromkeys(("audio", "captions"), "text")
_BULK_OF_VIEWS = {
    **dict.fromkeys(("description", "reference", "history"), ("frames",)),
    **dict.fromkeys(("speech", "ambient"), ("audio",)),
    "transition": ("shots",),
    "entities": ("entities", "videos"),
    "captions": ("captions",),
    "text": ("frames", "shots", "audio", "captions"),
}


class ViewOptions(TypedDict, total=False):
    columns: str | Sequence[str] | None
    """Which columns, in this order."""
    history: bool
    """``seconds``: add the deltas since the reference."""
    window: WindowLength
    """``windows``: whole seconds (default 30), or ``"shot"``."""
    stride: int
    """``windows``: whole seconds from one start to the next (default: the window's length)."""
    relative_times: bool
    """``windows``: count the times in the text from the window's first second."""


_VIEW_OF_OPTION = {"history": "seconds", "window": "windows", "stride": "windows", "relative_times": "windows"}


@dataclass(frozen=True)
class View:
    name: str
    schema: pa.Schema
    window: WindowLength = 30
    stride: int | None = None
    relative_times: bool = False

    @classmethod
    def parse(cls, name: str, **options: Unpack[ViewOptions]) -> Self:
        check_names("table or view", [name], [*VIEWS, *TABLES])
        check_names("option", options, ViewOptions.__annotations__)
        for option, value in options.items():
            if value and _VIEW_OF_OPTION.get(option, name) != name:
                raise InvalidInput(f"{option}= applies to the {_VIEW_OF_OPTION[option]!r} view, not to {name!r}.")
        window, stride = options.get("window", 30), options.get("stride")
        if window == "shot" and stride is not None:
            raise InvalidInput('stride= applies to windows of a fixed length, not to window="shot".')
        schema = _choose_columns(name, options.get("columns"), options.get("history", False))
        return cls(
            name,
            schema,
            window if window == "shot" else _whole_seconds("window", window),
            None if stride is None else _whole_seconds("stride", stride),
            options.get("relative_times", False),
        )

    def with_columns(self, names: Sequence[str]) -> Self:
        return replace(self, schema=_choose_columns(self.name, names, history=False))

    def weights(self, shard_slice: ShardSlice) -> Ints:
        """How much each video gives: its rows of a table, or its seconds of a view. Zero means no rows."""
        if self.name in TABLES:
            return shard_slice.row_counts(self.name)
        seconds = count_seconds(shard_slice.durations)
        return seconds * (shard_slice.row_counts("shots") > 0) if self.window == "shot" else seconds

    @property
    def tables_read_whole(self) -> set[str]:
        if self.name in TABLES:
            return {self.name} if _BULK[self.name] in self.schema.names else set()
        return {table for column in self.schema.names for table in _BULK_OF_VIEWS.get(column, ())}

    def seconds_of(self, shard_slice: ShardSlice, durations: Floats) -> Seconds:
        shard_slice.prefetch(self.tables_read_whole)
        return Seconds(Timeline(shard_slice, durations), self.schema.names)

    def batches(self, reader: CorpusReader, video_ids: Sequence[str], *, ahead: bool = True) -> Iterator[pa.Table]:
        """These videos' rows as the corpus stands now, less what is taken down meanwhile, a few videos at a time.

        With ``ahead``, the next batches are made on other cores meanwhile, which takes a few batches' memory.
        """
        snapshot = Snapshot.of(reader)
        tables = self.unfiltered(snapshot, video_ids, ahead=ahead)
        return filter(len, (snapshot.kept(table, self.schema.names) for table in tables))

    def rows(self, reader: CorpusReader, video_ids: Sequence[str]) -> Iterator[dict[str, Any]]:
        """Like ``batches``, but a row at a time."""
        snapshot = Snapshot.of(reader)
        tables = self.unfiltered(snapshot, video_ids, ahead=True)
        return (row for table in tables for row in snapshot.kept_rows(table, self.schema.names))

    def parts(self, reader: CorpusReader, video_ids: Sequence[str]) -> list[ShardSlice]:
        """The videos that are read together."""
        shard_slices = locate(reader, reader.manifest(), video_ids)
        return [
            shard_slice[part]
            for shard_slice in shard_slices
            for part in cut_by_weight(self.weights(shard_slice), _BATCH_ROWS)
        ]

    def unfiltered(self, snapshot: Snapshot, video_ids: Sequence[str], *, ahead: bool) -> Generator[pa.Table]:
        """Batches that have ``video_id`` too, and must still pass the snapshot's takedowns."""
        view = self.with_columns([*self.schema.names, "video_id"])

        def read(part: ShardSlice) -> Generator[pa.Table]:
            for pieces in snapshot.read_videos(part.video_ids, view._pieces):
                yield from pieces

        parts = self.parts(snapshot, video_ids)
        threads = min(default_threads(), _MOST_AHEAD, len(parts))
        # Nothing is downloaded on a guess.
        if ahead and threads > 1 and not snapshot.is_remote:
            yield from in_order(map(read, parts), threads=threads, depth=2, jobs_ahead=1)
        else:
            yield from itertools.chain.from_iterable(map(read, parts))

    def _pieces(self, shard_slice: ShardSlice) -> Iterable[pa.Table]:
        """A chunk's rows. Its files are read at once, and each piece is made when it is reached."""
        if not len(shard_slice := shard_slice[self.weights(shard_slice) > 0]):
            return []
        shard_slice.prefetch(self.tables_read_whole)
        if self.name in TABLES:
            return [shard_slice.read(self.name, self.schema.names)]
        line, columns = Timeline(shard_slice, shard_slice.durations), self.schema.names
        rows = (
            Seconds(line, columns)
            if self.name == "seconds"
            else Windows(line, columns, length=self.window, stride=self.stride, relative_times=self.relative_times)
        )
        return map(rows.__getitem__, cut_by_weight(rows.sizes_bytes, _PIECE_BYTES))


def _choose_columns(name: str, columns: str | Sequence[str] | None, history: bool) -> pa.Schema:
    schema = VIEWS[name] if name in VIEWS else arrow_schema(name)
    if columns is None:
        columns = [column for column in schema.names if column != "history"]
    names = dict.fromkeys([*([columns] if isinstance(columns, str) else columns), *(["history"] if history else [])])
    if not names:
        raise InvalidInput(f"columns= is empty. Choose from: {', '.join(schema.names)}.")
    check_names(f"column of {name}", names, schema.names)
    return pa.schema(map(schema.field, names))


def _whole_seconds(option: str, value: object) -> int:
    if isinstance(value, Integral | float) and 1 <= float(value) <= MAX_DURATION_S and float(value).is_integer():
        return int(value)
    alternative = ', or "shot"' if option == "window" else ""
    raise InvalidInput(f"{option}={value!r} must be whole seconds from 1 to {MAX_DURATION_S}{alternative}.")
