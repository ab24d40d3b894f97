"""Building one shard from its videos' stored rows and whatever arrived for them."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from kairos_datasets.corpus.arrays import as_numpy
from kairos_datasets.corpus.merge.credit import Credit
from kairos_datasets.corpus.merge.differences import Differences, report
from kairos_datasets.corpus.merge.fit import fit_rows, stored_overrun_s
from kairos_datasets.corpus.merge.rows import Merged, merge_rows, working_form
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.corpus.rules import RowFault, check_tables
from kairos_datasets.corpus.write.spool import Spool, Ticket
from kairos_datasets.errors import InvalidInput
from kairos_datasets.schema.arrow import arrow_schema
from kairos_datasets.schema.records import ANNOTATION_TABLES, VideoRecord

SKIP_HINT = "Nothing was written. Correct the input, or pass --skip-invalid to set such rows aside."
# Takes the place of a bad row, the reason, and the row.
Reject = Callable[[str, str, Any], None]


class Arrival(NamedTuple):
    """One video's rows of one table, waiting in the spool."""

    ticket: Ticket
    place_of_row: Callable[[int], str]
    stated_duration: float | None


class _Incoming:
    """The arrivals of one table in working form, able to name the origin of each row."""

    def __init__(self, name: str, spool: Spool, arrivals: Sequence[Sequence[Arrival]], notes: Counter[str]) -> None:
        self.rounds: list[pa.Table] = []
        self._arrivals: list[Arrival] = []
        self._starts = [0]
        for number in range(max(map(len, arrivals))):
            videos = [video for video, of_video in enumerate(arrivals) if len(of_video) > number]
            chosen = [arrivals[video][number] for video in videos]
            lengths = [arrival.ticket.length for arrival in chosen]
            rows = spool.get([arrival.ticket for arrival in chosen])
            rows = working_form(rows, np.repeat(videos, lengths), self._starts[-1] + np.arange(len(rows)))
            # Fitting to the input's own duration first gives the same rows whatever the corpus says by now.
            stated = np.array([arrival.stated_duration for arrival in chosen], np.float64)
            self.rounds.append(fit_rows(name, rows, np.repeat(stated, lengths), notes))
            self._arrivals += chosen
            self._starts += (self._starts[-1] + np.cumsum(lengths)).tolist()

    def place(self, origin: int) -> str:
        number = bisect.bisect_right(self._starts, origin) - 1
        return self._arrivals[number].place_of_row(origin - self._starts[number])

    def drop(self, origins: Sequence[int]) -> None:
        self.rounds = [rows.filter(~np.isin(as_numpy(rows["_origin"]), origins)) for rows in self.rounds]


@dataclass(frozen=True)
class Rebuilder:
    spools: Mapping[str, Spool]
    arrivals: Mapping[tuple[str, str], Sequence[Arrival]]
    """By video id and table."""
    credits: Mapping[str, Credit]
    """By video id."""
    differences: Differences
    reject: Reject | None

    def build(
        self, videos: Sequence[VideoRecord], shard_slices: Sequence[ShardSlice]
    ) -> tuple[Merged, dict[str, pa.Table]]:
        """The checked tables of ``videos``, and the tables as ``chunks`` had them.

        Once ``differences`` holds something that stops the write, the tables are only good for counting.
        """
        numbers = {video.video_id: number for number, video in enumerate(videos)}
        before, stored, incoming, notes = {}, {}, {}, Counter[str]()
        for name in ANNOTATION_TABLES:
            before[name] = pa.concat_tables(
                [arrow_schema(name).empty_table(), *(shard_slice.read(name) for shard_slice in shard_slices)]
            )
            owners = [
                np.array([numbers[key] for key in shard_slice.video_ids])[shard_slice.owners(name)]
                for shard_slice in shard_slices
            ]
            owner = np.concatenate([np.zeros(0, np.int64), *owners])
            stored[name] = working_form(before[name], owner, np.full(len(owner), -1))
            arrivals = [self.arrivals.get((video.video_id, name), ()) for video in videos]
            incoming[name] = _Incoming(name, self.spools[name], arrivals, notes)

        known_durations = np.full(len(videos), np.nan)
        for shard_slice in shard_slices:
            known_durations[[numbers[key] for key in shard_slice.video_ids]] = shard_slice.durations

        # Setting a row aside can orphan others, such as the deltas of a reference, so check until nothing is left.
        while True:
            merged = merge_rows(
                videos,
                stored,
                {name: rows.rounds for name, rows in incoming.items()},
                stored_overrun_s=stored_overrun_s(known_durations),
                credits=self.credits,
                policy=self.differences.policy,
            )
            faults = list(check_tables(merged.tables))
            of_input = [fault for fault in faults if _origin(merged, fault) >= 0]
            # A corrected delta is no valid layer on its own, and what its author needs to hear of is --update.
            if not of_input or (not self.reject and self.differences.contradicts_stored(merged)):
                break
            self._set_aside(of_input, merged, incoming)
        self.differences.add(merged, lambda table, origin: incoming[table].place(origin))
        if faults and not self.differences.has_conflicts:
            lines = [f"video {fault.video_id}, table {fault.table}: {fault.message}" for fault in faults]
            raise InvalidInput(report(lines, "Nothing was written, as the corpus would no longer be valid."))
        merged.notes += notes
        return merged, before

    def _set_aside(self, faults: list[RowFault], merged: Merged, incoming: Mapping[str, _Incoming]) -> None:
        reasons: dict[tuple[str, int], list[RowFault]] = defaultdict(list)
        for fault in faults:
            reasons[fault.table, _origin(merged, fault)].append(fault)
        lines = []
        for (name, origin), found in sorted(reasons.items()):
            place, reason = incoming[name].place(origin), "; ".join(fault.message for fault in found)
            lines.append(f"{place}: {reason}")
            if self.reject:
                self.reject(place, reason, merged.tables[name].slice(found[0].row, 1).to_pylist()[0])
        if not self.reject:
            raise InvalidInput(report(lines, SKIP_HINT))
        for name, rows in incoming.items():
            rows.drop([origin for table, origin in reasons if table == name])


def _origin(merged: Merged, fault: RowFault) -> int:
    return -1 if fault.table == "videos" else int(merged.origins[fault.table][fault.row])
