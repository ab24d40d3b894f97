"""Reading ``entities_final.json``."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from polars import col

from kairos_datasets.corpus.arrays import Ints, as_numpy, cut_into_lists, joined, offsets_of
from kairos_datasets.importers.columns.cells import KEYWORD, SECONDS, SHOT_ID, TEXT
from kairos_datasets.importers.columns.columns import Columns
from kairos_datasets.importers.columns.sheets import JsonFile, Sheet
from kairos_datasets.importers.formats.kairos import keys
from kairos_datasets.importers.formats.kairos.batch import BatchRows, note_unread_keys
from kairos_datasets.importers.formats.kairos.descriptions import Descriptions, seconds_of
from kairos_datasets.importers.parsing.rows import Row
from kairos_datasets.importers.parsing.values import to_list, to_text
from kairos_datasets.importers.run import ImportRun

_FIELDS_OF_APPEARANCES = ("appearances", "first_appearance", "first_shot")


class EntityReader:
    def __init__(self, run: ImportRun) -> None:
        self._run = run
        self._fields = run.fields(keys.ENTITY)
        self._appearance_fields = run.fields(keys.APPEARANCE)

    def read(self, files: Sequence[JsonFile | None], described: Descriptions) -> BatchRows:
        sheets = [self._sheet(file) for file in files]
        note_unread_keys(self._run, sheets)
        columns = Columns(sheets, self._fields)
        entities = {
            "video": columns.sheet_numbers,
            "entity_id": columns.indices_in_sheet,
            "label": columns.need("label", TEXT),
            "type": columns.get("type", KEYWORD),
            "visual_details": columns.get("visual_details", TEXT._replace(convert=_to_details)),
            "appearances": self._appearances(sheets, columns, described),
        }
        rows = np.flatnonzero(columns.reject_faults(self._run))
        return BatchRows(pa.table(entities).take(rows), columns.places(rows))

    def _sheet(self, file: JsonFile | None) -> Sheet:
        if file is None:
            return Sheet.of_rows([])
        is_wrapped = isinstance(file.outline, dict) and isinstance(file.outline.get("entities"), list | dict)
        return file.sheet("entities" if is_wrapped else None, self._fields, file.file, key_field="label")

    def _appearances(self, sheets: Sequence[Sheet], entities: Columns, described: Descriptions) -> pa.Array:
        """A list for each entity. An appearance gives a time or a shot, and the descriptions supply the other."""
        listed = []
        first_entity = 0
        for sheet in sheets:
            indices = range(first_entity, first_entity + sheet.row_count)
            listed.append(self._parsed_appearances(sheet) or self._appearances_by_row(entities, indices))
            first_entity = indices.stop
        counts = joined(counts for _, counts in listed)
        columns = Columns([sheet for sheet, _ in listed], self._appearance_fields)

        times = columns.get("timestamp", SECONDS)
        seconds = seconds_of(as_numpy(times, null=0) - described.offsets_s[columns.sheet_numbers])
        given = {
            "video": columns.sheet_numbers,
            "second": pa.array(seconds, mask=as_numpy(times.is_null())),
            "shot_id": columns.get("shot_id", SHOT_ID),
        }
        completed = _completed(pl.DataFrame(given), described)
        for index in completed["second"].is_null().arg_true():
            reason = f"the appearance {columns.row(index).values!r:.80} has no time, and names no described shot"
            columns.faults.setdefault(index, reason)
        phrases = columns.get("phrase", TEXT)

        owners = np.repeat(np.arange(len(entities)), counts)
        for index, reason in sorted(columns.faults.items()):
            entities.faults.setdefault(int(owners[index]), reason)
        values = [completed["second"].to_arrow(), completed["shot_id"].to_arrow(), phrases]
        return cut_into_lists(pa.StructArray.from_arrays(values, ["second", "shot_id", "phrase"]), counts)

    def _parsed_appearances(self, entities: Sheet) -> tuple[Sheet, Ints] | None:
        """Those of a sheet in which Arrow has parsed a list of objects for each entity, and how many each has."""
        if entities.cells is None:
            return None
        names = entities.cells.type.names
        key = self._fields.bind(names).get("appearances")
        if key is None or not pa.types.is_list(entities.cells.type.field(key).type):
            return None
        lists = entities.cells.field(key)
        cells = lists.flatten()
        counts = as_numpy(lists.value_lengths(), null=0).astype(np.int64)
        key_count = sum(len(self._fields.candidates(name, names)) for name in _FIELDS_OF_APPEARANCES)
        may_be_elsewhere = key_count > 1 and not counts.all()
        if may_be_elsewhere or not pa.types.is_struct(cells.type) or cells.null_count:
            return None
        firsts = offsets_of(counts)

        def row(index: int) -> Row:
            entity = int(np.searchsorted(firsts, index, side="right")) - 1
            return self._row_of(_given_appearances(entities.row(entity))[index - firsts[entity]])

        return Sheet(len(cells), cells, row, str), counts

    def _appearances_by_row(self, entities: Columns, indices: range) -> tuple[Sheet, Ints]:
        lists = [entities.checked(index, _given_appearances) or [] for index in indices]
        sheet = Sheet.of_rows(self._row_of(value) for values in lists for value in values)
        return sheet, np.array([len(values) for values in lists], np.int64)

    def _row_of(self, appearance: Any) -> Row:
        if isinstance(appearance, dict):
            return Row("", appearance, self._appearance_fields)
        return Row("", {"time": appearance}, keys.APPEARANCE)


def _given_appearances(entity: Row) -> list[Any]:
    listed = entity.get("appearances", to_list)
    if listed:
        return listed
    if entity.raw("first_appearance") is not None:
        return [entity.raw("first_appearance")]
    if "first_shot" in entity.keys:
        return [{"shot_id": entity.raw("first_shot")}]
    return []


def _completed(appearances: pl.DataFrame, described: Descriptions) -> pl.DataFrame:
    if appearances["second"].has_nulls():
        first_seconds = described.shots.select("video", "shot_id", "first_second")
        appearances = appearances.join(first_seconds, ["video", "shot_id"], how="left", maintain_order="left")
        appearances = appearances.with_columns(col("second").fill_null(col("first_second")))
    if appearances["shot_id"].has_nulls():
        shots = described.seconds.select("video", "second", shot="shot_id").unique(["video", "second"], keep="last")
        appearances = appearances.join(shots, ["video", "second"], how="left", maintain_order="left")
        appearances = appearances.with_columns(col("shot_id").fill_null(col("shot")))
    return appearances


def _to_details(value: Any) -> str:
    if isinstance(value, dict):
        return to_text("; ".join(f"{name}: {detail}" for name, detail in value.items()))
    if isinstance(value, list):
        return "; ".join(to_text(detail) for detail in value)
    return to_text(value)
