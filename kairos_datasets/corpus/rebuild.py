"""Building one shard from its videos' stored rows and whatever arrived for them."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from kairos_datasets.corpus.arrays import as_numpy
from kairos_datasets.corpus.chunk import Chunk
from kairos_datasets.corpus.fit import fit_rows
from kairos_datasets.corpus.merge_rows import Merged, merge_rows, working_form
from kairos_datasets.corpus.merge_video import REPLACE_HINT
from kairos_datasets.corpus.rules import Fault, check_tables
from kairos_datasets.corpus.spool import Spool, Ticket
from kairos_datasets.errors import ContentConflict, InvalidInput
from kairos_datasets.schema.arrow import arrow_schema
from kairos_datasets.schema.records import ANNOTATION_TABLES, VideoRecord

_FAULTS_SHOWN = 10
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
    replace: bool
    reject: Reject | None

    def build(self, videos: Sequence[VideoRecord], chunks: Sequence[Chunk]) -> tuple[Merged, dict[str, pa.Table]]:
        """The checked tables of ``videos``, and the tables as ``chunks`` had them."""
        numbers = {video.video_id: number for number, video in enumerate(videos)}
        before, stored, incoming, notes = {}, {}, {}, Counter[str]()
        for name in ANNOTATION_TABLES:
            before[name] = pa.concat_tables([arrow_schema(name).empty_table(), *(chunk.read(name) for chunk in chunks)])
            owners = [np.array([numbers[key] for key in chunk.video_ids])[chunk.owners(name)] for chunk in chunks]
            owner = np.concatenate([np.zeros(0, np.int64), *owners])
            stored[name] = working_form(before[name], owner, np.full(len(owner), -1))
            arrivals = [self.arrivals.get((video.video_id, name), ()) for video in videos]
            incoming[name] = _Incoming(name, self.spools[name], arrivals, notes)

        # Setting a row aside can orphan others, such as the deltas of a reference, so check until nothing is left.
        while True:
            merged = merge_rows(videos, stored, {name: rows.rounds for name, rows in incoming.items()})
            faults = list(check_tables(merged.tables))
            of_input = [fault for fault in faults if _origin(merged, fault) >= 0]
            if not of_input:
                break
            self._set_aside(of_input, merged, incoming)
        self._refuse_conflicts(merged, incoming)
        if faults:
            lines = [f"video {fault.video_id}, table {fault.table}: {fault.message}" for fault in faults]
            raise InvalidInput(_report(lines, "Nothing was written, as the corpus would no longer be valid."))
        merged.notes += notes
        return merged, before

    def _set_aside(self, faults: list[Fault], merged: Merged, incoming: Mapping[str, _Incoming]) -> None:
        reasons: dict[tuple[str, int], list[Fault]] = defaultdict(list)
        for fault in faults:
            reasons[fault.table, _origin(merged, fault)].append(fault)
        lines = []
        for (name, origin), found in sorted(reasons.items()):
            place, reason = incoming[name].place(origin), "; ".join(fault.message for fault in found)
            lines.append(f"{place}: {reason}")
            if self.reject:
                self.reject(place, reason, merged.tables[name].slice(found[0].row, 1).to_pylist()[0])
        if not self.reject:
            raise InvalidInput(_report(lines, SKIP_HINT))
        for name, rows in incoming.items():
            rows.drop([origin for table, origin in reasons if table == name])

    def _refuse_conflicts(self, merged: Merged, incoming: Mapping[str, _Incoming]) -> None:
        for with_stored, verb, hint in (
            (False, "is given twice with different", "Nothing was written. Bring in one version at a time."),
            (True, "already has different", REPLACE_HINT),
        ):
            lines = [
                f"{incoming[c.table].place(c.origin)}: "
                f"video {merged.videos[c.video].video_id} {verb} content for {c.unit}"
                for c in merged.conflicts
                if c.with_stored == with_stored
            ]
            if lines and not (with_stored and self.replace):
                raise ContentConflict(_report(lines, hint))


def _origin(merged: Merged, fault: Fault) -> int:
    return -1 if fault.table == "videos" else int(merged.origins[fault.table][fault.row])


def _report(lines: list[str], hint: str) -> str:
    more = [f"... and at least {len(lines) - _FAULTS_SHOWN} more"] if len(lines) > _FAULTS_SHOWN else []
    return "\n".join([*lines[:_FAULTS_SHOWN], *more, hint])
