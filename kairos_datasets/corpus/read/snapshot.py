"""One version of a corpus, less what has been taken down since. Whatever reads for long reads through one."""

import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from kairos_datasets.corpus.arrays import Ints
from kairos_datasets.corpus.manifest import DataFile, Manifest
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.read.retention import hold_manifest
from kairos_datasets.corpus.read.row_filter import NO_FILTER, RowFilter
from kairos_datasets.corpus.read.shard_slice import ShardSlice, locate
from kairos_datasets.errors import CorpusChanged, CorpusDamaged

# How often a reader looks for takedowns. On a local corpus a look is three calls of stat.
_LOOK_EVERY_S = 0.1
_ROWS_AT_ONCE = 1024


class _Seen(NamedTuple):
    """These two change together, also when several threads read."""

    newest: Manifest
    """The corpus's newest version, as last seen."""
    held: Manifest
    """The snapshot's own version, under the takedowns of the newest."""


class Snapshot(CorpusReader):
    """Reads ``version`` through the ``live`` reader, and follows that reader only in its takedowns."""

    def __init__(self, live: CorpusReader, version: Manifest, row_filter: RowFilter = NO_FILTER) -> None:
        super().__init__(live.path)
        self.live = live
        self.is_remote = live.is_remote
        self.row_filter = row_filter
        self._version = version
        # A snapshot keeps alive the one that it was made from, and so that one's hold on the files.
        self._origin: Snapshot | None = None
        self._seen = _Seen(newest=version, held=version)
        self._withheld = version.withheld
        self._next_look = 0.0

    @classmethod
    def of(cls, reader: CorpusReader) -> Snapshot:
        """The corpus's present version. A local one keeps its files while the result lives."""
        if isinstance(reader, Snapshot):
            return reader
        if reader.is_remote:
            return cls(reader, reader.manifest())
        while True:
            version = reader.manifest()
            with hold_manifest(reader.path) as hold:
                # Otherwise a writer came between reading the manifest and holding it.
                if reader.manifest() is version:
                    snapshot = cls(reader, version)
                    weakref.finalize(snapshot, hold.pop_all().close)
                    return snapshot

    def with_rows(self, row_filter: RowFilter) -> Snapshot:
        """The same version, showing only the rows that pass this filter."""
        if row_filter == self.row_filter:
            return self
        filtered = Snapshot(self.live, self._version, row_filter)
        filtered._origin = self
        filtered._seen = self._seen
        return filtered

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker relies on the hold of the process that started it.
        return _restore, (self.live, self._version.model_dump_json().encode(), self.row_filter)

    def __deepcopy__(self, _: object) -> Self:
        return self

    @property
    def location(self) -> str:
        return self.live.location

    @property
    def name(self) -> str:
        return self.live.name

    def manifest(self, *, fresh: bool = False) -> Manifest:
        newest = self.live.manifest(fresh=fresh)
        if newest is not self._seen.newest:
            self._seen = _Seen(newest, self._seen.held.obeying(newest))
        return self._seen.held

    def withheld(self) -> frozenset[str]:
        """The ids of the videos that have been taken down. It is cheap enough to ask for every row."""
        now = time.monotonic()
        if now >= self._next_look:
            self._withheld = self.manifest().withheld
            self._next_look = now + _LOOK_EVERY_S
        return self._withheld

    def kept(self, table: pa.Table, columns: Sequence[str]) -> pa.Table:
        """These columns of the rows that may still be served. ``table`` also has ``video_id``."""
        withheld = self.withheld()
        if withheld:
            is_withheld = pc.is_in(table["video_id"], pa.array(list(withheld)))
            if pc.any(is_withheld).as_py():
                table = table.filter(pc.invert(is_withheld))
        return table.select(columns)

    def kept_rows(self, table: pa.Table, columns: Sequence[str]) -> Iterator[dict[str, Any]]:
        """Like ``kept``, but each row is judged only when it is asked for."""
        for batch in table.to_batches(_ROWS_AT_ONCE):
            rows = batch.select(columns).to_pylist()
            for video_id, row in zip(batch["video_id"].to_pylist(), rows, strict=True):
                if video_id not in self.withheld():
                    yield row

    def read_videos[T](self, video_ids: Sequence[str], read: Callable[[ShardSlice], T]) -> list[T]:
        """Read these videos. If their files are gone, the newest version serves those that it has unchanged."""
        try:
            return [read(shard_slice) for shard_slice in locate(self, self.manifest(), video_ids)]
        except CorpusChanged:
            pass

        def from_newest(newest: Manifest) -> list[T]:
            held = self._seen.held.obeying(newest)
            kept = [video_id for video_id in video_ids if video_id in held.positions]
            for video_id in kept:
                change = held.change_of(video_id, newest)
                if change:
                    raise self._changed(f"the video {video_id} {change}")
            shard_slices = locate(self.live, newest, kept)
            return [read(shard_slice.with_rows(self.row_filter)) for shard_slice in shard_slices]

        return self.live.consistently(from_newest)

    def card_names(self, manifest: Manifest) -> bool:
        return self.live.card_names(manifest)

    def read_rows(self, file: DataFile, starts: Ints, stops: Ints, columns: Sequence[str]) -> pa.Table:
        return self._through_live(lambda: self.live.read_rows(file, starts, stops, columns))

    def prefetch(self, files: Iterable[DataFile]) -> None:
        wanted = list(files)
        self._through_live(lambda: self.live.prefetch(wanted))

    def read_bytes(self, file: DataFile) -> bytes:
        return self._through_live(lambda: self.live.read_bytes(file))

    def checked_path(self, file: DataFile) -> Path:
        return self._through_live(lambda: self.live.checked_path(file))

    def _through_live[T](self, read: Callable[[], T]) -> T:
        try:
            return read()
        except CorpusDamaged, FileNotFoundError:
            if self.live.manifest(fresh=True).digest == self._version.digest:
                raise
        # A writer may have set the file aside at that very moment.
        try:
            return read()
        except CorpusDamaged, FileNotFoundError:
            raise self._changed("its earlier files are gone") from None

    def _changed(self, how: str) -> CorpusChanged:
        return CorpusChanged(f"{self.name} has changed while it was being read: {how}. Load it again.")


def _restore(live: CorpusReader, version: bytes, row_filter: RowFilter = NO_FILTER) -> Snapshot:
    return Snapshot(live, Manifest.parse(version, live.name), row_filter)
