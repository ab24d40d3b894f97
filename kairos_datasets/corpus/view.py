"""What to read: a table or a view, its columns and its settings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Self, TypedDict, Unpack

import pyarrow as pa

from kairos_datasets.ahead import default_threads, mapped
from kairos_datasets.checks import check_names
from kairos_datasets.corpus.arrays import Floats, Ints, cut_by_weight
from kairos_datasets.corpus.chunk import Chunk, locate
from kairos_datasets.corpus.folder import Folder
from kairos_datasets.corpus.seconds import SECONDS_SCHEMA, build_seconds
from kairos_datasets.corpus.timeline import Timeline, count_seconds
from kairos_datasets.corpus.windows import WINDOWS_SCHEMA, WindowLength, build_windows
from kairos_datasets.errors import InvalidInput
from kairos_datasets.schema.arrow import arrow_schema
from kairos_datasets.schema.records import MAX_DURATION_S, TABLES

VIEWS = {"seconds": SECONDS_SCHEMA, "windows": WINDOWS_SCHEMA}
_BATCH_ROWS = 49_152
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

    def weights(self, chunk: Chunk) -> Ints:
        """How much each video gives: its rows of a table, or its seconds of a view. Zero means no rows."""
        if self.name in TABLES:
            return chunk.row_counts(self.name)
        seconds = count_seconds(chunk.durations)
        return seconds * (chunk.row_counts("shots") > 0) if self.window == "shot" else seconds

    @property
    def tables_read_whole(self) -> set[str]:
        if self.name in TABLES:
            return {self.name} if _BULK[self.name] in self.schema.names else set()
        return {table for column in self.schema.names for table in _BULK_OF_VIEWS.get(column, ())}

    def read(self, chunk: Chunk, durations: Floats | None = None) -> pa.Table:
        chunk.prefetch(self.tables_read_whole)
        if self.name in TABLES:
            return chunk.read(self.name, self.schema.names)
        if durations is None:
            chunk = chunk[self.weights(chunk) > 0]
            durations = chunk.durations
        if not len(chunk):
            return self.schema.empty_table()
        line = Timeline(chunk, durations)
        if self.name == "seconds":
            return build_seconds(line, self.schema.names)
        return build_windows(
            line, self.schema.names, length=self.window, stride=self.stride, relative_times=self.relative_times
        )

    def batches(self, folder: Folder, video_ids: Sequence[str], *, ahead: bool = True) -> Iterator[pa.Table]:
        """These videos' rows, a few videos at a time, each batch from the corpus as it then stands.

        With ``ahead``, the next batches are made on other cores meanwhile, which takes a few batches' memory.
        """
        # Carried-over deltas grow with the square of a shot's length.
        repeats_deltas = "history" in self.schema.names or (self.stride or self.window) in range(10)
        limit = _BATCH_ROWS // 24 if repeats_deltas else _BATCH_ROWS
        chunks = locate(folder, folder.manifest(), video_ids)
        parts = [chunk[part].video_ids for chunk in chunks for part in cut_by_weight(self.weights(chunk), limit)]

        def read(part: list[str]) -> tuple[str, list[pa.Table]]:
            return folder.manifest().digest, self._read_videos(folder, part)

        # Nothing is downloaded on a guess.
        threads = min(default_threads(), _MOST_AHEAD) if ahead and not folder.is_remote else 1
        for part, (digest, tables) in zip(parts, mapped(read, parts, threads=threads), strict=True):
            yield from filter(len, tables if digest == folder.manifest().digest else read(part)[1])

    def _read_videos(self, folder: Folder, video_ids: Sequence[str]) -> list[pa.Table]:
        return folder.consistently(lambda manifest: [self.read(chunk) for chunk in locate(folder, manifest, video_ids)])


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
