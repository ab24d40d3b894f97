"""Video folders as we write them: the authors' files, with enough added that importing gives back every value."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from kairos_datasets.corpus.write.spool import InputRows, SpooledRows, extend
from kairos_datasets.errors import FormatTooNew, InvalidInput
from kairos_datasets.importers.columns.sheets import JsonFile
from kairos_datasets.importers.formats.kairos import keys
from kairos_datasets.importers.formats.kairos.exact_columns import read_columns
from kairos_datasets.importers.parsing.files import read_bytes
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.tables import Entry, json_lines, numbered
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.records import TABLES, Provenance, VideoRecord

MARK = "kairos_datasets_export"
_UNKNOWN_EDITOR = "edits to exported files"
FILES = {
    "shots": keys.PREPARATION_FILES[0],
    "frames": keys.DESCRIPTIONS_FILE,
    "entities": keys.ENTITIES_FILE,
    "audio": keys.AUDIO_FILE,
    "captions": "captions.json",
    "qa": "qa.json",
}
Row = dict[str, Any]


type ParsedFiles = dict[str, list[InputRows] | None]
"""For each table whose file holds anything, its rows, or None if they have to be read one by one."""


def parse_files(run: ImportRun, folder: File) -> ParsedFiles:
    """It may be done on any thread."""
    parsed = {}
    for table, file_name in FILES.items():
        file = folder / file_name
        content = read_bytes(file) if file.is_file() else b""
        if content and not content.isspace():
            parsed[table] = None if run.options.encoding else read_columns(table, file, content)
    return parsed


def add_folder(run: ImportRun, folder: File, stated: Mapping[str, Any], parsed: ParsedFiles) -> None:
    """Import a folder whose ``video.json`` has the mark. Nothing is guessed or adjusted."""
    if stated[MARK] != 1:
        raise FormatTooNew(f"{folder} was exported by a later release. Upgrade kairos-datasets.")
    video = None
    with run.checking(str(folder / keys.VIDEO_FILE), stated):
        video = VideoRecord.model_validate(without(stated, MARK))
    if video is None:
        return
    tables = {}
    for table, pieces in parsed.items():
        if pieces is None:
            tables[table] = _read_table(run, table, folder / FILES[table], video.video_id)
        else:
            tables[table] = [run.writer.spools[table].put(piece) for piece in pieces]
    credit, credit_if_changed = _credit(run, video)
    run.add(video.model_copy(update={"layers": credit}), tables, [], str(folder), credit_if_changed)


def _read_table(run: ImportRun, table: str, file: File, video_id: str) -> SpooledRows:
    try:
        entries = _frame_entries(run, file) if table == "frames" else _entries(run, table, file)
    except (KeyError, TypeError, AttributeError) as error:
        raise InvalidInput(
            f"{file} no longer has the shape that was exported ({error!r}). Restore it, or delete {keys.VIDEO_FILE} "
            "to have the folder read as the authors' own."
        ) from None
    checked: SpooledRows = []
    for place, row in entries:
        with run.checking(place, row):
            record = TABLES[table].model_validate(row | {"video_id": video_id})
            extend(checked, run.writer.spools[table].put_row(record.model_dump(), place))
    return checked


def _credit(run: ImportRun, video: VideoRecord) -> tuple[list[Provenance], Sequence[str]]:
    """The makers to name, and the layers for which that holds only if their rows differ from the stored ones.

    An export names the makers of the rows as they were written out, whoever has edited them since.
    """
    # Whether labels were edited is not worked out, so their credit stays as it is.
    of_labels = [entry for entry in video.layers if entry.layer == "labels"]
    of_rows = {entry.part: entry for entry in video.layers if entry.layer != "labels"}

    def credit_to(maker: str, parts: Iterable[str]) -> list[Provenance]:
        return [Provenance(layer=of_rows[part].layer, track=of_rows[part].track, made_by=maker) for part in parts]

    if run.options.made_by:
        return [*credit_to(run.options.made_by, of_rows), *of_labels], list(of_rows)
    stored = run.writer.stored.match(video)
    stored_credit = stored.layers if stored else []
    newly_credited = {entry.part for entry in video.layers if entry not in stored_credit}
    maybe_edited = [part for part in of_rows if part not in newly_credited]
    return [*video.layers, *credit_to(_UNKNOWN_EDITOR, maybe_edited)], maybe_edited


def _frame_entries(run: ImportRun, file: File) -> list[Entry]:
    """Each line also repeats facts about its shot, which are read from their own file."""
    entries = []
    for place, line in json_lines(run, file, run.read_text(file)):
        frame = without(line, "transition", *keys.EXPORTED_SHOT_KEYS.values())
        entries.append((place, renamed(frame, "timestamp", "second")))
    return entries


def _entries(run: ImportRun, table: str, file: File) -> list[Entry]:
    rows = JsonFile(run, file).data
    if table == "audio":
        entries: list[Entry] = []
        for kind, segments in rows.items():
            entries += numbered((segment | {"kind": kind} for segment in segments), f"{file}, {kind}")
        return entries
    if table == "shots":
        rows = rows["shots"]
    elif table == "entities":
        rows = [_entity_as_stored(row) for row in rows]
    # Unpacking raises for anything but an object.
    return list(numbered(({**row} for row in rows), file))


def _entity_as_stored(row: Row) -> Row:
    appearances = [renamed(appearance, "timestamp", "second") for appearance in row["appearances"]]
    return without(row, "first_appearance") | {"appearances": appearances}


def without(row: Mapping[str, Any], *names: str) -> Row:
    return {key: value for key, value in row.items() if key not in names}


def renamed(row: Row, old: str, new: str) -> Row:
    return {new if key == old else key: value for key, value in row.items()}
