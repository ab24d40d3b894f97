"""``frame-captions``: a full description for each second, without shots."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.tables import (
    TABLE_SUFFIXES,
    JsonDocument,
    Table,
    read_content,
    rows_from_json,
)
from kairos_datasets.importers.parsing.values import is_blank, parse_literal, to_id, to_seconds
from kairos_datasets.importers.parsing.video_fields import video_named, without_video_suffix
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.progress import track
from kairos_datasets.schema.records import Frame, Label, VideoRecord

FIELDS = Fields(
    {"video_id": "video video_name vid", "second": "time timestamp sec t", "caption": "description text"},
    required=("second", "caption"),
)
_NAME_ENDING = re.compile(r"[_.]cap(tion)?s?$", re.IGNORECASE)

# For each of a table's other columns, its values by second.
_OtherColumns = dict[str, dict[str, str]]


class _GivenCaption(NamedTuple):
    place: str
    video_name: Any
    time: Any
    text: Any
    labels: Sequence[Label] = ()


def read(run: ImportRun, paths: Sequence[File]) -> None:
    for file in track(run.find_files(paths, TABLE_SUFFIXES), "Reading"):
        _read_file(run, file)
        run.flush()


def _read_file(run: ImportRun, file: File) -> None:
    videos: dict[str, VideoRecord] = {}
    other_columns: dict[str, _OtherColumns] = defaultdict(lambda: defaultdict(dict))
    for given in _captions(run, file):
        if is_blank(given.text):
            run.notes["empty captions left unannotated"] += 1
            continue
        with run.checking(given.place, {"video_id": given.video_name, "second": given.time, "caption": given.text}):
            time_s = to_seconds(given.time)
            if not time_s.is_integer():
                raise InvalidInput(f"{given.time!r} is not a whole second")
            name = without_video_suffix(to_id(given.video_name))
            if name not in videos:
                videos[name] = video_named(run, name)
            video = videos[name]
            frame = Frame(video_id=video.video_id, second=int(time_s), is_reference=True, description=given.text)
            run.put(video, given.place, frame)
            for label in given.labels:
                values = other_columns[name][label.name]
                earlier = values.get(str(frame.second))
                values[str(frame.second)] = f"{earlier}, {label.value}" if earlier else label.value
    for name, columns in other_columns.items():
        labels = _as_labels(run, videos[name], columns)
        run.put(videos[name].model_copy(update={"labels": labels}), str(file))


def _as_labels(run: ImportRun, video: VideoRecord, columns: _OtherColumns) -> list[Label]:
    """A second has no labels of its own, so each column becomes one label of the video: a JSON object by second."""
    stored = run.writer.stored.match(video) if run.is_update else None
    earlier = {label.name: parse_literal(label.value) for label in stored.labels} if stored else {}
    labels = []
    for name, values in columns.items():
        run.notes[f"values of {name!r} kept by second in a label of their video"] += len(values)
        if isinstance(earlier.get(name), dict):
            values = earlier[name] | values
        labels.append(Label(name=name, value=json.dumps(values, ensure_ascii=False)))
    return labels


def _captions(run: ImportRun, file: File) -> Iterator[_GivenCaption]:
    fields = run.fields(FIELDS)
    own_name = run.options.video_id or _NAME_ENDING.sub("", file.stem)
    content = read_content(run, file, fields)
    if not isinstance(content, JsonDocument):
        rows = Table(run, content, file, fields)
    elif _is_table(content.data, fields):
        rows = rows_from_json(run, content.data, file, fields)
    else:
        yield from _captions_by_second(content.data, file, own_name)
        return
    for row in rows:
        yield _caption_of_row(row, own_name)


def _is_table(data: Any, fields: Fields) -> bool:
    if isinstance(data, list):
        return bool(data) and isinstance(data[0], dict)
    return isinstance(data, dict) and not fields.missing(data)


def _caption_of_row(row: Row, own_name: str) -> _GivenCaption:
    name = row.raw("video_id") if "video_id" in row.keys else own_name
    return _GivenCaption(row.place, name, row.raw("second"), row.raw("caption"), row.labels(row.unread_keys))


def _captions_by_second(data: Any, file: File, own_name: str) -> Iterator[_GivenCaption]:
    """From ``{second: text}`` or a list of texts, or from an object of those by video."""
    has_many_videos = isinstance(data, dict) and all(isinstance(value, dict | list) for value in data.values())
    captions_of_video = data if has_many_videos else {own_name: data}
    for name, captions in captions_of_video.items():
        if not isinstance(captions, dict | list):
            raise InvalidInput(f'{file} does not hold captions. Expected {{"0": "text", "1": ...}}.')
        place = f"{file}, video {name}" if has_many_videos else str(file)
        texts = captions.items() if isinstance(captions, dict) else enumerate(captions)
        for time, text in texts:
            yield _GivenCaption(f"{place}, second {time!r}", name, time, text)
