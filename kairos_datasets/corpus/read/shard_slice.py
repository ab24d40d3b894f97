"""The unit of reading: some videos of one shard."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from kairos_datasets.corpus.arrays import Bools, Floats, Ints, members
from kairos_datasets.corpus.manifest import SUMMARY, Manifest, Shard
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.read.row_filter import CAPTION_COLUMNS, NO_FILTER, QUESTION_COLUMNS, Matches, RowFilter
from kairos_datasets.corpus.summary import SUMMARY_SCHEMA
from kairos_datasets.schema.arrow import ADDED_COLUMNS, arrow_schema, with_columns
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import Source

_MOST_CACHED_MATCHES = 4096
_cached_matches: dict[Hashable, Matches] = {}


def stored_schema(table: str) -> pa.Schema:
    return SUMMARY_SCHEMA if table == SUMMARY else arrow_schema(table)


@dataclass(frozen=True, eq=False)
class ShardSlice:
    """Some videos of one shard. Its rows, and their counts, are only those that pass ``row_filter``."""

    reader: CorpusReader
    shard: Shard
    positions: Ints
    """Ascending positions in the shard's list of videos."""
    row_filter: RowFilter = NO_FILTER

    @classmethod
    def whole(cls, reader: CorpusReader, shard: Shard) -> Self:
        """All of a shard's videos, with all of their rows."""
        return cls(reader, shard, np.arange(len(shard.video_ids)))

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, which: slice | Bools) -> Self:
        return replace(self, positions=self.positions[which])

    def with_rows(self, row_filter: RowFilter) -> Self:
        """The same videos, with those of their rows that pass this filter."""
        return replace(self, row_filter=row_filter)

    def matching(self, row_filter: RowFilter) -> Self:
        """The videos and the rows that pass this filter."""
        filtered = self.with_rows(row_filter)
        for table in row_filter.tables:
            if len(filtered):
                filtered = filtered[filtered._matches(table).videos[filtered.positions]]
        return filtered

    @property
    def video_ids(self) -> list[str]:
        return [self.shard.video_ids[position] for position in self.positions.tolist()]

    @property
    def sources(self) -> list[str]:
        """The key of each video's source."""
        return [self.shard.sources[position] for position in self.positions.tolist()]

    @property
    def durations(self) -> Floats:
        """In seconds, and NaN where unknown."""
        return np.array([self.shard.durations[position] for position in self.positions.tolist()], np.float64)

    @property
    def has_all_videos(self) -> bool:
        return len(self) == len(self.shard.video_ids)

    @property
    def has_all_rows(self) -> bool:
        tables = self.row_filter.tables
        return all(np.array_equal(self.row_counts(table), self._stored_row_counts(table)) for table in tables)

    def row_counts(self, table: str) -> Ints:
        """How many rows each video has."""
        if table in self.row_filter.tables:
            return self._matches(table).row_counts[self.positions]
        return self._stored_row_counts(table)

    def count_rows(self, tables: Iterable[str]) -> Counter[str]:
        """How many rows its videos have in all, by table."""
        return Counter({table: int(self.row_counts(table).sum()) for table in tables})

    def owners(self, table: str) -> Ints:
        """For each row that ``read`` gives, the number of its video within this slice."""
        return np.repeat(np.arange(len(self)), self.row_counts(table))

    def stored_rows(self, table: str) -> Ints:
        """Where all of its videos' rows lie in the shard's file."""
        counts = self._stored_row_counts(table)
        return members(np.cumsum(self.shard.files[table].rows)[self.positions] - counts, counts)

    def has_row(self, table: str, stored_row: int) -> bool:
        """Whether a row of one of its videos passes the filter."""
        return table not in self.row_filter.tables or bool(self._matches(table).rows[stored_row])

    def read(self, table: str, columns: Sequence[str] | None = None) -> pa.Table:
        schema = stored_schema(table)
        if columns is not None:
            schema = pa.schema([schema.field(name) for name in columns])
        has_rows = self.row_counts(table) > 0
        if not has_rows.any():
            return schema.empty_table()
        file = self.shard.files[table]
        counts = self._stored_row_counts(table)[has_rows]
        stops = np.cumsum(file.rows)[self.positions[has_rows]]
        starts = stops - counts
        if self.shard.is_of_format_1:
            stored_columns = [name for name in schema.names if name not in ADDED_COLUMNS]
            # With no column at all, the number of rows would be lost.
            rows = self.reader.read_rows(file, starts, stops, stored_columns or ["video_id"])
            rows = with_columns(rows, schema)
        else:
            rows = self.reader.read_rows(file, starts, stops, schema.names)
        if table in self.row_filter.tables:
            return rows.filter(self._matches(table).rows[members(starts, counts)])
        return rows

    def prefetch(self, tables: Iterable[str]) -> None:
        """Have a remote corpus download these tables' files whole and at once, rather than piece by piece."""
        if self.reader.is_remote:
            files = [self.shard.files[table] for table in tables if self.row_counts(table).any()]
            self.reader.prefetch(files)

    def by_video(self, tables: Sequence[str]) -> Iterator[tuple[VideoRecord, dict[str, pa.Table]]]:
        """Each video with its rows of these tables."""
        self.prefetch(tables)
        rows = {table: self.read(table) for table in tables}
        bounds = {table: np.cumsum([0, *self.row_counts(table)]).tolist() for table in tables}
        for number, video in enumerate(self.records()):
            yield video, {table: rows[table][bounds[table][number] : bounds[table][number + 1]] for table in tables}

    def records(self) -> list[VideoRecord]:
        return [VideoRecord.model_validate(row) for row in self.read("videos").to_pylist()]

    def read_labels(self) -> tuple[pa.Table, pa.Table]:
        """The columns of the videos and of the questions that a ``RowFilter`` looks at."""
        return self.read("videos", ["labels"]), self.read("qa", QUESTION_COLUMNS)

    def _stored_row_counts(self, table: str) -> Ints:
        file = self.shard.files.get(table)
        if file is None:
            return np.zeros(len(self), np.int64)
        return np.array(file.rows, np.int64)[self.positions]

    def _matches(self, table: str) -> Matches:
        """What the filter selects of the whole shard. Files never change, so it is worked out once."""
        checksums = [file.sha256 for name, file in self.shard.files.items() if name in ("videos", table)]
        key = self.row_filter, table, *checksums
        matches = _cached_matches.get(key)
        if matches is None:
            whole = ShardSlice.whole(self.reader, self.shard)
            if table == "qa":
                matches = self.row_filter.match_questions(*whole.read_labels(), whole.owners(table))
            else:
                captions = whole.read(table, CAPTION_COLUMNS)
                matches = self.row_filter.match_captions(len(whole), captions, whole.owners(table))
            if len(_cached_matches) >= _MOST_CACHED_MATCHES:
                _cached_matches.clear()
            _cached_matches[key] = matches
        return matches


def locate(reader: CorpusReader, manifest: Manifest, video_ids: Iterable[str]) -> list[ShardSlice]:
    """The slices that hold these videos, with the rows that the reader shows. Unknown ids are passed over."""
    positions_by_shard = defaultdict(list)
    known = manifest.positions
    for video_id in video_ids:
        if video_id in known:
            shard_number, position = known[video_id]
            positions_by_shard[shard_number].append(position)
    return [
        ShardSlice(reader, manifest.shards[shard_number], np.unique(positions), reader.row_filter)
        for shard_number, positions in sorted(positions_by_shard.items())
    ]


def filed_under(shard_slices: Iterable[ShardSlice]) -> set[Source]:
    """The sources of these videos, by name and by content."""
    sources: set[Source] = set()
    for shard_slice in shard_slices:
        for video_id, source_key in zip(shard_slice.video_ids, shard_slice.sources, strict=True):
            sources.add(Source.from_key(source_key))
            if fingerprint := shard_slice.shard.fingerprint_of(video_id):
                sources.add(Source.of_file(fingerprint))
    return sources
