"""The unit of reading: some videos of one shard."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from kairos_datasets.corpus.arrays import Bools, Floats, Ints
from kairos_datasets.corpus.manifest import SUMMARY, Manifest, Shard
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.summary import SUMMARY_SCHEMA
from kairos_datasets.schema.arrow import ADDED_COLUMNS, arrow_schema, with_columns
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import Source


def stored_schema(table: str) -> pa.Schema:
    return SUMMARY_SCHEMA if table == SUMMARY else arrow_schema(table)


@dataclass(frozen=True, eq=False)
class ShardSlice:
    reader: CorpusReader
    shard: Shard
    positions: Ints
    """Ascending positions in the shard's list of videos."""

    @classmethod
    def whole(cls, reader: CorpusReader, shard: Shard) -> Self:
        return cls(reader, shard, np.arange(len(shard.video_ids)))

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, which: slice | Bools) -> Self:
        return replace(self, positions=self.positions[which])

    @property
    def video_ids(self) -> list[str]:
        return [self.shard.video_ids[position] for position in self.positions.tolist()]

    @property
    def sources(self) -> list[str]:
        return [self.shard.sources[position] for position in self.positions.tolist()]

    @property
    def durations(self) -> Floats:
        """NaN where unknown."""
        return np.array([self.shard.durations[position] for position in self.positions.tolist()], np.float64)

    def row_counts(self, table: str) -> Ints:
        file = self.shard.files.get(table)
        return np.array(file.rows, np.int64)[self.positions] if file else np.zeros(len(self), np.int64)

    def owners(self, table: str) -> Ints:
        """For each row that ``read`` gives, the number of its video within this chunk."""
        return np.repeat(np.arange(len(self)), self.row_counts(table))

    def read(self, table: str, columns: Sequence[str] | None = None) -> pa.Table:
        schema = stored_schema(table)
        if columns is not None:
            schema = pa.schema(map(schema.field, columns))
        counts = self.row_counts(table)
        if not counts.any():
            return schema.empty_table()
        file = self.shard.files[table]
        stops = np.cumsum(file.rows)[self.positions]
        stored = schema.names
        if self.shard.is_of_format_1:
            # With no column at all, the number of rows would be lost.
            stored = [name for name in stored if name not in ADDED_COLUMNS] or ["video_id"]
        rows = self.reader.read_rows(file, (stops - counts)[counts > 0], stops[counts > 0], stored)
        return with_columns(rows, schema) if self.shard.is_of_format_1 else rows

    def prefetch(self, tables: Iterable[str]) -> None:
        """Have a remote corpus download these tables' files whole and at once, rather than piece by piece."""
        if self.reader.is_remote:
            self.reader.prefetch(self.shard.files[table] for table in tables if self.row_counts(table).any())

    def by_video(self, tables: Sequence[str]) -> Iterator[tuple[VideoRecord, dict[str, pa.Table]]]:
        """Each video with its rows of these tables."""
        self.prefetch(tables)
        read = {name: self.read(name) for name in tables}
        ends = {name: np.cumsum([0, *self.row_counts(name)]).tolist() for name in tables}
        for number, video in enumerate(self.records()):
            yield video, {name: read[name][ends[name][number] : ends[name][number + 1]] for name in tables}

    def records(self) -> list[VideoRecord]:
        return [VideoRecord.model_validate(row) for row in self.read("videos").to_pylist()]


def locate(reader: CorpusReader, manifest: Manifest, video_ids: Iterable[str]) -> list[ShardSlice]:
    """The chunks that hold these videos. Ids that the corpus lacks are passed over."""
    positions = defaultdict(list)
    for video_id in video_ids:
        if place := manifest.positions.get(video_id):
            positions[place[0]].append(place[1])
    return [ShardSlice(reader, manifest.shards[number], np.unique(positions[number])) for number in sorted(positions)]


def filed_under(shard_slices: Iterable[ShardSlice]) -> set[Source]:
    """The sources of these videos, by name and by content."""
    found: set[Source] = set()
    for shard_slice in shard_slices:
        found.update(map(Source.from_key, shard_slice.sources))
        found.update(map(Source.of_file, filter(None, map(shard_slice.shard.fingerprint_of, shard_slice.video_ids))))
    return found
