"""One import in progress: what importers hand their rows and their complaints to."""

import dataclasses
import functools
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, cast

from pydantic import ValidationError

from kairos_datasets.corpus.merge.video import merge_videos
from kairos_datasets.corpus.write.spool import SpooledRows, extend
from kairos_datasets.corpus.write.writer import Writer
from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.files import find_files, read_text
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.rows import Fields
from kairos_datasets.importers.parts import spread_over_parts
from kairos_datasets.importers.registry import AnswerFormat, TimeUnit
from kairos_datasets.importers.rejects import BadRow, Rejects
from kairos_datasets.schema.records import TABLES, TRACK_PATTERN, Layer, Provenance, Record, VideoRecord, part_name
from kairos_datasets.schema.taxonomy import UNLABELED

TABLE_OF_RECORD = {record: name for name, record in TABLES.items()}
# More odd rows than one in so many are no slips, but a sign that the file is misread.
_ROWS_FOR_EACH_ODD_ONE = 100


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """The checked keywords of ``import_corpus`` that importers read."""

    domain: str | None = None
    split: str | None = None
    platform: str | None = None
    video_id: str | None = None
    benchmark: str | None = None
    answer_format: AnswerFormat | None = None
    time_unit: TimeUnit | None = None
    fps: float | None = None
    clip_times: bool = False
    made_by: str | None = None
    track: str | None = None
    encoding: str | None = None
    max_files: int | None = None
    keys: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.max_files is not None and self.max_files < 1:
            raise InvalidInput(f"--max-files must be at least 1, not {self.max_files}.")
        if self.track is not None and not re.fullmatch(TRACK_PATTERN, self.track):
            raise InvalidInput(f"A track's name has up to 64 small letters, digits and . _ -, unlike {self.track!r}.")
        if self.fps is not None and not 0 < self.fps < math.inf:
            raise InvalidInput(f"--fps must be above 0, not {self.fps}.")


class CollectedRow(NamedTuple):
    table: str
    values: dict[str, Any]
    place: str


class OddRow(NamedTuple):
    """A row that cannot be stored as it is, of a kind that published datasets have a few of."""

    video: VideoRecord
    place: str
    row: object
    reason: str
    note: str
    """What the summary says of it, if it is tolerated."""
    repaired: Record | None = None
    """What is stored for it then."""


@dataclass(slots=True)
class _CollectedVideo:
    video: VideoRecord
    place: str
    tables: dict[str, SpooledRows] = field(default_factory=dict)
    layers: tuple[str, ...] = ()


@dataclass(slots=True)
class _RowCheck:
    """A class, as it is entered for every row and ``contextlib.contextmanager`` is several times slower."""

    reject: Rejects
    place: str
    row: object

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> bool:
        if isinstance(error, InvalidInput):
            self.reject(self.place, str(error), self.row)
            return True
        if isinstance(error, ValidationError):
            self.reject(self.place, in_words(error), self.row)
            return True
        return False


class ImportRun:
    """Collects videos and their rows, and hands them to the writer.

    A ``place`` says where in the input something stands, as in "val.csv, line 7". Errors begin with it.
    """

    def __init__(self, writer: Writer, options: ImportOptions, reject: Rejects, *, made_by: str, split: str) -> None:
        self.writer = writer
        self.options = options
        self.reject = reject
        self.notes = writer.summary.notes
        self.video_count = 0
        self.video_paths: list[Path] = []
        """The files and folders from which videos themselves were imported."""
        # All videos share these, which saves much memory where there are many.
        self._credit_for = functools.cache(functools.partial(_credit, options.made_by or made_by))
        self._default_split = split
        self._collected: dict[str, _CollectedVideo] = {}
        self._odd_rows: list[OddRow] = []
        self._row_count = 0
        self._tolerated_count = 0

    @property
    def is_update(self) -> bool:
        return self.writer.policy.on_difference == "update"

    def fields(self, fields: Fields) -> Fields:
        """``fields`` with the user's own key names."""
        mapped = {name: key for name, key in self.options.keys.items() if name in fields.aliases}
        return dataclasses.replace(fields, mapped=mapped)

    def find_files(self, paths: Iterable[File], suffixes: Collection[str], *, in_archives: bool = True) -> list[File]:
        """The files to read, up to the number that the user asked for."""
        return find_files(paths, suffixes, in_archives=in_archives)[: self.options.max_files]

    def read_text(self, file: File) -> str:
        return read_text(file, self.options.encoding)

    def checking(self, place: str, row: object) -> _RowCheck:
        """Treat bad input inside the block as a fault of this one row."""
        return _RowCheck(self.reject, place, row)

    def put(self, video: VideoRecord, place: str, record: Record | None = None) -> None:
        """Collect a video, and a row of it, until the next ``flush``."""
        if record:
            self.put_row(video, CollectedRow(TABLE_OF_RECORD[type(record)], record.model_dump(), place))
        else:
            self._collect(video, place)

    def put_row(self, video: VideoRecord, row: CollectedRow) -> None:
        """Like ``put``, for a row that need not be a whole record."""
        if self.options.track and row.table == "captions":
            row.values["track"] = self.options.track
        numbers = self.writer.spools[row.table].put_row(row.values, row.place)
        self.put_spooled(video, row.place, row.table, part_of(row), numbers)

    def put_spooled(self, video: VideoRecord, place: str, table: str, layer: str, numbers: range) -> None:
        """Like ``put``, for rows of one layer or caption track that are in the writer's spool."""
        collected = self._collect(video, place)
        extend(collected.tables.setdefault(table, []), numbers)
        if layer not in collected.layers:
            collected.layers += (layer,)
        self._row_count += len(numbers)

    def _collect(self, video: VideoRecord, place: str) -> _CollectedVideo:
        collected = self._collected.get(video.video_id)
        if collected is None:
            collected = self._collected[video.video_id] = _CollectedVideo(video, place)
        elif collected.video is not video and collected.video != video:
            collected.video = _merged(collected, video)
        return collected

    def put_odd(self, odd: OddRow) -> None:
        """Collect a row that is tolerated if, at the next ``flush``, such rows are rare. Otherwise it is invalid."""
        self._odd_rows.append(odd)

    def _settle_odd_rows(self) -> None:
        odd_rows = self._odd_rows
        self._odd_rows = []
        if (self._tolerated_count + len(odd_rows)) * _ROWS_FOR_EACH_ODD_ONE > self._row_count + len(odd_rows):
            self.reject.all([BadRow(odd.place, odd.reason, odd.row) for odd in odd_rows])
            return
        self._tolerated_count += len(odd_rows)
        for odd in odd_rows:
            with self.checking(odd.place, odd.row):
                self.put(odd.video, odd.place, odd.repaired)
                self.notes[odd.note] += 1

    def flush(self) -> None:
        """Hand over what was collected. All of a video's rows of one layer must be there by then."""
        self._settle_odd_rows()
        for video_id in list(self._collected):
            collected = self._collected.pop(video_id)
            for video, tables in spread_over_parts(self.writer, collected.video, collected.place, collected.tables):
                # Every part gets every layer: a part in which nobody speaks was transcribed all the same.
                self.add(video, tables, collected.layers, collected.place)

    def add(
        self,
        video: VideoRecord,
        tables: Mapping[str, SpooledRows],
        layers: Sequence[str],
        place: str,
        credit_if_changed: Collection[str] = (),
    ) -> None:
        """Hand over a video with all that this import has for it. ``credit_if_changed`` is as for ``Writer.add``."""
        credited = {entry.part for entry in video.layers}
        uncredited = [layer for layer in dict.fromkeys(layers) if layer not in credited]
        new_credit = [self._credit_for(layer) for layer in uncredited]
        changes: dict[str, Any] = {"layers": [*video.layers, *new_credit]}
        if self.options.split or "split" not in video.model_fields_set:
            changes["split"] = self.options.split or self._default_split
        if self.options.domain and self.options.domain != video.domain:
            self.notes["videos whose own domain gave way to --domain"] += video.domain != UNLABELED
            changes |= {"domain": self.options.domain, "category": None, "scenario": None}
        if not self.options.made_by:
            # The name of a format must not displace that of the real maker of the same rows.
            credit_if_changed = [*credit_if_changed, *uncredited]
        self.writer.add(video.model_copy(update=changes), tables, place=place, credit_if_changed=credit_if_changed)
        self.video_count += 1


def _merged(collected: _CollectedVideo, video: VideoRecord) -> VideoRecord:
    earlier = collected.video
    both_state_a_split = "split" in video.model_fields_set and "split" in earlier.model_fields_set
    if both_state_a_split and video.split != earlier.split:
        raise InvalidInput(f"video {video.video_id} is in the split {earlier.split!r} at {collected.place}")
    try:
        return merge_videos(earlier, video, replace=False)
    except InvalidInput as error:
        raise InvalidInput(f"it disagrees with {collected.place}: {error}") from None


def part_of(row: CollectedRow) -> str:
    """The layer or the caption track that a row belongs to."""
    layer = row.values["kind"] if row.table == "audio" else row.table
    return part_name(layer, row.values.get("track"))


def _credit(made_by: str, part: str) -> Provenance:
    layer, _, track = part.partition(":")
    return Provenance(layer=cast(Layer, layer), track=track or None, made_by=made_by)


def in_words(error: ValidationError) -> str:
    reasons = []
    for fault in error.errors():
        name = ".".join(map(str, fault["loc"]))
        reasons.append(f"{name} is {fault['input']!r:.80}: {fault['msg']}")
    return "; ".join(reasons)
