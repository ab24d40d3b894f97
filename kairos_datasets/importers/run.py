"""One import in progress: what importers hand their rows and their complaints to."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from kairos_datasets.corpus.merge.video import merge_videos
from kairos_datasets.corpus.write.writer import InputRows, Writer
from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.files import File, read_text
from kairos_datasets.importers.parsing.rows import Fields
from kairos_datasets.importers.parts import spread_over_parts
from kairos_datasets.importers.rejects import Rejects
from kairos_datasets.schema.records import TABLES, AudioSegment, Layer, Provenance, Record, VideoRecord
from kairos_datasets.schema.taxonomy import UNLABELED

_TABLE_OF_RECORD = {record: name for name, record in TABLES.items()}


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    domain: str | None = None
    split: str | None = None
    platform: str | None = None
    video_id: str | None = None
    benchmark: str | None = None
    answer_format: str | None = None
    made_by: str | None = None
    encoding: str | None = None
    keys: Mapping[str, str] = field(default_factory=dict)


@dataclass
class _Draft:
    video: VideoRecord
    place: str
    records: list[tuple[Record, str]] = field(default_factory=list)


@dataclass(slots=True)
class _Checking:
    reject: Rejects
    place: str
    row: Any

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        if isinstance(error, InvalidInput):
            self.reject(self.place, str(error), self.row)
        elif isinstance(error, ValidationError):
            reasons = (f"{'.'.join(map(str, e['loc']))} is {e['input']!r:.80}: {e['msg']}" for e in error.errors())
            self.reject(self.place, "; ".join(reasons), self.row)
        else:
            return False
        return True


class ImportRun:
    def __init__(self, writer: Writer, options: ImportOptions, reject: Rejects, *, made_by: str, split: str) -> None:
        self.writer, self.options, self.reject = writer, options, reject
        self.notes = writer.summary.notes
        self.videos = 0
        self.video_places: list[Path] = []
        """The files and folders from which videos themselves were imported."""
        self._made_by, self._default_split = options.made_by or made_by, split
        self._drafts: dict[str, _Draft] = {}

    def fields(self, fields: Fields) -> Fields:
        """``fields`` with the user's own key names."""
        return dataclasses.replace(fields, mapped={k: v for k, v in self.options.keys.items() if k in fields.aliases})

    def read_text(self, file: File) -> str:
        return read_text(file, self.options.encoding)

    def checking(self, place: str, row: Any) -> _Checking:
        """Treat bad input inside the block as a fault of this one row."""
        return _Checking(self.reject, place, row)

    def put(self, video: VideoRecord, place: str, record: Record | None = None) -> None:
        """Collect a video, and a row of it, until the next ``flush``."""
        draft = self._drafts.setdefault(video.video_id, _Draft(video, place))
        if draft.video is not video and draft.video != video:
            if "split" in video.model_fields_set & draft.video.model_fields_set and video.split != draft.video.split:
                raise InvalidInput(f"video {video.video_id} is in the split {draft.video.split!r} at {draft.place}")
            try:
                draft.video = merge_videos(draft.video, video, replace=False)
            except InvalidInput as error:
                raise InvalidInput(f"it disagrees with {draft.place}: {error}") from None
        if record:
            draft.records.append((record, place))

    def flush(self) -> None:
        for draft in self._drafts.values():
            for video, records in spread_over_parts(self.writer, draft.video, draft.place, draft.records):
                by_table = defaultdict(list)
                for record, place in records:
                    by_table[_TABLE_OF_RECORD[type(record)]].append((record.model_dump(), place))
                tables = {name: InputRows.of(name, rows) for name, rows in by_table.items()}
                # A part in which nobody speaks was transcribed all the same.
                self.add(video, tables, [_layer_of(record) for record, _ in draft.records], draft.place)
        self._drafts.clear()

    def add(
        self,
        video: VideoRecord,
        tables: Mapping[str, InputRows],
        layers: list[Layer],
        place: str,
        credit_if_changed: Collection[str] = (),
    ) -> None:
        """Hand over a video with all that this import has for it. ``credit_if_changed`` is as for ``Writer.add``."""
        credited = {entry.layer for entry in video.layers}
        made = [
            Provenance(layer=layer, made_by=self._made_by) for layer in dict.fromkeys(layers) if layer not in credited
        ]
        update: dict[str, Any] = {"layers": [*video.layers, *made]}
        if self.options.split or "split" not in video.model_fields_set:
            update["split"] = self.options.split or self._default_split
        if self.options.domain and self.options.domain != video.domain:
            self.notes["videos whose own domain gave way to --domain"] += video.domain != UNLABELED
            update |= {"domain": self.options.domain, "category": None, "scenario": None}
        if not self.options.made_by:
            # The name of a format must not displace that of the real maker of the same rows.
            credit_if_changed = [*credit_if_changed, *(entry.layer for entry in made)]
        self.writer.add(video.model_copy(update=update), tables, place=place, credit_if_changed=credit_if_changed)
        self.videos += 1


def _layer_of(record: Record) -> Any:
    return record.kind if isinstance(record, AudioSegment) else _TABLE_OF_RECORD[type(record)]
