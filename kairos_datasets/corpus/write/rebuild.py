"""Building one shard from its videos' stored rows and whatever arrived for them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from kairos_datasets.corpus.arrays import as_numpy, joined
from kairos_datasets.corpus.merge.credit import Credit
from kairos_datasets.corpus.merge.differences import Differences, report
from kairos_datasets.corpus.merge.fit import fit_rows, stored_overrun_s
from kairos_datasets.corpus.merge.rows import Merged, merge_rows, working_form
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.corpus.rules import RowFault, check_tables
from kairos_datasets.corpus.write.spool import Spool, SpooledRows, count_rows, row_numbers
from kairos_datasets.errors import InvalidInput
from kairos_datasets.schema.arrow import arrow_schema
from kairos_datasets.schema.records import ANNOTATION_TABLES, VideoRecord

SKIP_HINT = "Nothing was written. Correct the input, or pass --skip-invalid to set such rows aside."
# Is given where a bad row came from, what is wrong with it, and the row.
Reject = Callable[[str, str, Any], None]


class Arrival(NamedTuple):
    """One video's rows of one table, waiting in the spool."""

    rows: SpooledRows
    stated_duration: float | None
    """The video's duration according to the same input."""


class Rebuilt(NamedTuple):
    merged: Merged
    tables_before: dict[str, pa.Table]
    """The videos' annotations as they were stored."""
    rows_set_aside: Counter[str]
    """By table."""


class _IncomingRows:
    """The arrivals of one table in working form. A row's origin is its number in the spool.

    The first round holds each video's first arrival, the second round its second, and so on.
    """

    def __init__(self, table: str, spool: Spool, by_video: Sequence[Sequence[Arrival]], notes: Counter[str]) -> None:
        self.rounds: list[pa.Table] = []
        round_count = max(len(arrivals) for arrivals in by_video)
        for round_number in range(round_count):
            videos = [video for video, arrivals in enumerate(by_video) if len(arrivals) > round_number]
            arrivals = [by_video[video][round_number] for video in videos]
            row_counts = [count_rows(arrival.rows) for arrival in arrivals]
            origins = row_numbers([run for arrival in arrivals for run in arrival.rows])
            rows = working_form(spool.get(origins), np.repeat(videos, row_counts), origins)
            # Fitting to the input's own duration first gives the same rows whatever the corpus says by now.
            durations = np.array([arrival.stated_duration for arrival in arrivals], np.float64)
            self.rounds.append(fit_rows(table, rows, np.repeat(durations, row_counts), notes))

    def drop(self, origins: Sequence[int]) -> None:
        self.rounds = [rows.filter(~np.isin(as_numpy(rows["_origin"]), origins)) for rows in self.rounds]


@dataclass(frozen=True)
class Rebuilder:
    spools: Mapping[str, Spool]
    """By table."""
    arrivals: Mapping[tuple[str, str], Sequence[Arrival]]
    """By video id and table."""
    cleared: Mapping[str, Collection[str]]
    """By video id, the layers whose stored rows go."""
    credits: Mapping[str, Credit]
    """By video id."""
    differences: Differences
    reject: Reject | None

    def build(self, videos: Sequence[VideoRecord], stored: StoredRows) -> Rebuilt:
        """The checked tables of ``videos``.

        Once ``differences`` holds something that stops the write, the tables are only good for counting.
        """
        cleared = {
            number: self.cleared[each.video_id] for number, each in enumerate(videos) if each.video_id in self.cleared
        }
        for number, layers in cleared.items():
            self.differences.losses.rows += stored.clear(number, layers)
        notes: Counter[str] = Counter()
        incoming = {}
        video_ids = [video.video_id for video in videos]
        for table in ANNOTATION_TABLES:
            by_video = [self.arrivals.get((video_id, table), ()) for video_id in video_ids]
            incoming[table] = _IncomingRows(table, self.spools[table], by_video, notes)

        rows_set_aside: Counter[str] = Counter()
        # Setting a row aside can orphan others, such as the deltas of a reference, so check until nothing is left.
        while True:
            merged = merge_rows(
                videos,
                stored.in_working_form,
                {table: rows.rounds for table, rows in incoming.items()},
                stored_overrun_s=stored_overrun_s(stored.durations),
                credits=self.credits,
                policy=self.differences.policy,
            )
            faults = list(check_tables(merged.tables))
            input_faults = [fault for fault in faults if _origin(merged, fault) >= 0]
            if not input_faults:
                break
            # A corrected delta is no valid layer on its own, and what its author needs to hear of is --update.
            if not self.reject and self.differences.contradicts_stored(merged):
                break
            rows_set_aside += self._set_aside(input_faults, merged, incoming)

        self.differences.add(merged, lambda table, origin: self.spools[table].place(origin))
        if faults and not self.differences.has_conflicts:
            lines = [f"video {fault.video_id}, table {fault.table}: {fault.message}" for fault in faults]
            raise InvalidInput(report(lines, "Nothing was written, as the corpus would no longer be valid."))
        merged.notes += notes
        merged.changed_videos |= cleared.keys()
        return Rebuilt(merged, stored.tables, rows_set_aside)

    def _set_aside(self, faults: list[RowFault], merged: Merged, incoming: Mapping[str, _IncomingRows]) -> Counter[str]:
        """Drop the incoming rows that have these faults, and count them by table. Without ``reject``, raise."""
        faults_by_row: dict[tuple[str, int], list[RowFault]] = defaultdict(list)
        for fault in faults:
            faults_by_row[fault.table, _origin(merged, fault)].append(fault)
        lines = []
        origins_by_table = defaultdict(list)
        for (table, origin), row_faults in sorted(faults_by_row.items()):
            place = self.spools[table].place(origin)
            reason = "; ".join(fault.message for fault in row_faults)
            lines.append(f"{place}: {reason}")
            origins_by_table[table].append(origin)
            if self.reject:
                (row,) = merged.tables[table].slice(row_faults[0].row, 1).to_pylist()
                self.reject(place, reason, row)
        if not self.reject:
            raise InvalidInput(report(lines, SKIP_HINT))
        for table, origins in origins_by_table.items():
            incoming[table].drop(origins)
        return Counter({table: len(origins) for table, origins in origins_by_table.items()})


class StoredRows:
    """What the corpus has of the videos of a shard that is being built. The ``unread`` tables are empty."""

    def __init__(
        self, videos: Sequence[VideoRecord], shard_slices: Sequence[ShardSlice], unread: Collection[str]
    ) -> None:
        number_of = {video.video_id: number for number, video in enumerate(videos)}
        # For each slice, the numbers that its videos have in the new shard.
        numbers = {each: np.array([number_of[video_id] for video_id in each.video_ids]) for each in shard_slices}
        self.durations = np.full(len(videos), np.nan)
        for shard_slice in shard_slices:
            self.durations[numbers[shard_slice]] = shard_slice.durations
        self.tables = {}
        self.in_working_form = {}
        for table in ANNOTATION_TABLES:
            to_read = [] if table in unread else shard_slices
            parts = [shard_slice.read(table) for shard_slice in to_read]
            rows = pa.concat_tables([arrow_schema(table).empty_table(), *parts])
            owners = joined(numbers[shard_slice][shard_slice.owners(table)] for shard_slice in to_read)
            self.tables[table] = rows
            self.in_working_form[table] = working_form(rows, owners, np.full(len(rows), -1))

    def clear(self, video: int, layers: Collection[str]) -> Counter[str]:
        """Leave some of a video's layers out of the working form, and count their rows by table."""
        counts: Counter[str] = Counter()
        for table, rows in self.in_working_form.items():
            layer_of_rows = rows["kind"].to_numpy() if table == "audio" else table
            goes = (as_numpy(rows["_video"]) == video) & np.isin(layer_of_rows, list(layers))
            if goes.any():
                counts[table] = int(goes.sum())
                self.in_working_form[table] = rows.filter(~goes)
        return counts


def _origin(merged: Merged, fault: RowFault) -> int:
    """The number of the incoming row that has this fault, or -1 if it is not in an incoming row."""
    return -1 if fault.table == "videos" else int(merged.origins[fault.table][fault.row])
