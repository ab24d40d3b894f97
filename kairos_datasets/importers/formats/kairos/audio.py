"""Reading ``audio_segments.json``."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow.compute as pc
from polars import col

from kairos_datasets.corpus.arrays import Floats, as_numpy
from kairos_datasets.importers.columns.cells import KEYWORD, SECONDS, TEXT
from kairos_datasets.importers.columns.columns import Columns
from kairos_datasets.importers.columns.sheets import JsonFile
from kairos_datasets.importers.formats.kairos import keys
from kairos_datasets.importers.formats.kairos.batch import BatchRows, note_unread_keys, to_microseconds
from kairos_datasets.importers.parsing.rows import Row
from kairos_datasets.importers.parsing.values import is_blank, to_text
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.records import Layer

_AMBIENT_KINDS = ("ambient", "environment", "sound", "non_speech", "non-speech", "summary")
_LAYERS: tuple[Layer, ...] = ("speech", "ambient")
# The name of a list that may hold both layers.
_MIXED = "segments"


class AudioReader:
    def __init__(self, run: ImportRun) -> None:
        self._run = run
        self._fields = run.fields(keys.AUDIO)
        self._list_fields = run.fields(keys.AUDIO_LISTS)

    def read(self, files: Sequence[JsonFile | None], offsets_s: Floats) -> tuple[BatchRows, list[list[Layer]]]:
        """The segments, and the layers that each file annotates, even if with no segment."""
        sheets = []
        lists = []
        for video, file in enumerate(files):
            if file is None:
                continue
            for name, key in self._keys_of_lists(file).items():
                sheets.append(file.sheet(key, self._fields, file.file if name == _MIXED else f"{file.file}, {name}"))
                lists.append((video, name))
        note_unread_keys(self._run, sheets)
        columns = Columns(sheets, self._fields)
        of_lists = pl.DataFrame(lists, {"video": pl.Int64, "list": pl.String}, orient="row")
        segments = self._segments(columns, of_lists[columns.sheet_numbers], offsets_s)

        annotated = set(segments.select("video", "kind").unique().iter_rows())
        annotated |= {(video, "speech" if name == _MIXED else name) for video, name in lists}
        layers = [[layer for layer in _LAYERS if (video, layer) in annotated] for video in range(len(files))]
        return BatchRows(segments.to_arrow(), columns.places(segments["row"].to_numpy())), layers

    def _keys_of_lists(self, file: JsonFile) -> dict[str, str | None]:
        outline = file.outline
        if not isinstance(outline, dict):
            return {_MIXED: None}
        self._list_fields.require(outline, file.file)
        return {name: key for name, key in self._list_fields.bind(outline).items() if outline[key] is not None}

    def _segments(self, columns: Columns, lists: pl.DataFrame, offsets_s: Floats) -> pl.DataFrame:
        """``lists`` has the ``video`` and the ``list`` of each row."""
        texts = columns.read("text", TEXT, lambda row: _text(row, "text"), may_be_absent=True)
        is_spoken = as_numpy(texts.is_valid())
        summaries = columns.read("summary", TEXT, lambda row: _text(row, "summary"), ~is_spoken, may_be_absent=True)
        texts = pc.coalesce(texts, summaries)
        has_text = as_numpy(texts.is_valid())
        self._run.notes["audio segments without text dropped"] += int((~has_text).sum()) - len(columns.faults)

        is_mixed = col("list") == _MIXED
        stated_kinds = pl.Series(columns.get("kind", KEYWORD, has_text & (lists["list"] == _MIXED).to_numpy()))
        implied_kinds = pl.when(pl.Series(is_spoken)).then(pl.lit("speech")).otherwise(pl.lit("ambient"))
        kinds = pl.when(is_mixed).then(pl.coalesce(stated_kinds, implied_kinds)).otherwise("list")
        row_offsets_s = offsets_s[lists["video"].to_numpy()]
        segments = lists.select(
            "video",
            kind=pl.when(kinds.is_in(_AMBIENT_KINDS)).then(pl.lit("ambient")).otherwise(kinds),
            start=to_microseconds(as_numpy(columns.need("start", SECONDS, has_text)) - row_offsets_s),
            end=to_microseconds(as_numpy(columns.need("end", SECONDS, has_text)) - row_offsets_s),
            text=pl.Series(texts),
            row=np.arange(len(columns)),
        )
        return segments.filter(has_text & columns.reject_faults(self._run))


def _text(row: Row, field: str) -> str | None:
    return None if is_blank(row.raw(field)) else row.need(field, to_text)
