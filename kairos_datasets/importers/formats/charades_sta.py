"""``charades-sta``: the timed sentences of Charades-STA and, optionally, the durations in Charades's own table."""

import re
from collections.abc import Iterable, Iterator, Sequence

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.csv_tables import find_header
from kairos_datasets.importers.parsing.moments import Query, put_moment, split_of_file
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.questions import Numbering
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.spans import to_spans
from kairos_datasets.importers.parsing.tables import TABLE_SUFFIXES, open_table, text_unless_parquet
from kairos_datasets.importers.parsing.values import to_id, to_seconds, to_text
from kairos_datasets.importers.parsing.video_fields import video_named, without_video_suffix
from kairos_datasets.importers.run import ImportRun

FIELDS = Fields(
    {"video": "video_id vid", "timestamp": "", "caption": "sentence query"}, required=("video", "timestamp", "caption")
)
_DURATIONS = Fields({"id": "", "length": ""}, required=("id", "length"))
_LINE = re.compile(r"(?P<video>\S+)\s+(?P<start>\S+)\s+(?P<end>[^\s#]+)\s*##(?P<caption>.*)")


def read(run: ImportRun, paths: Sequence[File]) -> None:
    durations_s: dict[str, float | None] = {}
    tables: dict[File, Iterable[Row]] = {}
    for file in run.find_files(paths, [".txt", *TABLE_SUFFIXES]):
        text = text_unless_parquet(run, file)
        if text and not _DURATIONS.missing(find_header(text, _DURATIONS).names):
            durations_s |= _read_durations(run, file, text)
        elif text and (file.suffix.lower() == ".txt" or _LINE.match(text)):
            tables[file] = list(_rows_of_lines(run, file, text))
        else:
            tables[file] = open_table(run, file, run.fields(FIELDS), text)
    if not tables:
        raise InvalidInput("Give the sentences (charades_sta_test.txt) as well as the durations.")

    numbering = Numbering()
    for file, rows in tables.items():
        split = split_of_file(file)
        for row in rows:
            with run.checking(row.place, row.values):
                name = without_video_suffix(row.need("video", to_id))
                video = video_named(run, name, duration=durations_s.get(name), split=split)
                query = Query("charades-sta", numbering.next_id(name), is_numbered=True)
                put_moment(run, video, row.place, row.need("caption", to_text), row.need("timestamp", to_spans), query)


def _read_durations(run: ImportRun, file: File, text: str) -> dict[str, float | None]:
    durations_s = {}
    for row in open_table(run, file, _DURATIONS, text):
        with run.checking(row.place, row.values):
            durations_s[row.need("id", to_text)] = row.get("length", to_seconds)
    return durations_s


def _rows_of_lines(run: ImportRun, file: File, text: str) -> Iterator[Row]:
    for number, line in enumerate(text.split("\n"), 1):
        place = f"{file}, line {number}"
        match = _LINE.fullmatch(line.strip())
        if match:
            values = {"video": match["video"], "timestamp": [match["start"], match["end"]], "caption": match["caption"]}
            yield Row(place, values, FIELDS)
        elif line.strip():
            run.reject(place, f"{line!r:.80} is not of the form VIDEO START END##sentence", line)
