"""``frame-captions``: a full description for each second, without shots."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.files import File, parse_json
from kairos_datasets.importers.parsing.rows import Fields
from kairos_datasets.importers.parsing.tables import TABLE_SUFFIXES, read_table, rows_from_json
from kairos_datasets.importers.parsing.values import is_blank, to_id, to_seconds
from kairos_datasets.importers.parsing.video_fields import video_named, without_video_suffix
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.progress import track
from kairos_datasets.schema.records import Frame, VideoRecord

FIELDS = Fields(
    {"video_id": "video video_name vid", "second": "time timestamp sec t", "caption": "description text"},
    required=("second", "caption"),
)


def read(run: ImportRun, paths: Sequence[File]) -> None:
    for file in track(run.find_files(paths, TABLE_SUFFIXES), "Reading"):
        videos: dict[Any, VideoRecord] = {}
        for place, name, time, text in _captions(run, file):
            if is_blank(text):
                run.notes["empty captions left unannotated"] += 1
                continue
            with run.checking(place, {"video_id": name, "second": time, "caption": text}):
                if not (second := to_seconds(time)).is_integer():
                    raise InvalidInput(f"{time!r} is not a whole second")
                if (name := to_id(name)) not in videos:
                    videos[name] = video_named(run, without_video_suffix(name))
                frame = Frame(video_id=videos[name].video_id, second=int(second), is_reference=True, description=text)
                run.put(videos[name], place, frame)
        run.flush()


def _captions(run: ImportRun, file: File) -> Iterator[tuple[str, Any, Any, Any]]:
    """The place, video, second and text of each caption."""
    own_name = run.options.video_id or re.sub(r"[_.]cap(tion)?s?$", "", file.stem, flags=re.IGNORECASE)
    if file.suffix.lower() != ".json":
        rows = read_table(run, file, run.fields(FIELDS))
    elif isinstance(data := parse_json(run.read_text(file), file), list) and data and isinstance(data[0], dict):
        rows = rows_from_json(run, data, file, run.fields(FIELDS))
    else:
        holds_many = isinstance(data, dict) and all(isinstance(value, dict | list) for value in data.values())
        for name, captions in data.items() if holds_many else [(own_name, data)]:
            if not isinstance(captions, dict | list):
                raise InvalidInput(f'{file} does not hold captions. Expected {{"0": "text", "1": ...}}.')
            for time, text in captions.items() if isinstance(captions, dict) else enumerate(captions):
                yield f"{file}, {f'video {name}, ' if holds_many else ''}second {time!r}", name, time, text
        return
    for row in rows:
        yield (
            row.place,
            row.raw("video_id") if "video_id" in row.keys else own_name,
            row.raw("second"),
            row.raw("caption"),
        )
