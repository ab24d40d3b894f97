"""Giving cues to videos as speech, also where a benchmark ships subtitles beside its questions."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.cues import JSON_SUFFIXES, SUBTITLE_SUFFIXES, Cue, read_cues
from kairos_datasets.importers.parsing.files import EmptyFile
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.spans import TimeSpan, why_impossible
from kairos_datasets.importers.parsing.tables import TABLE_SUFFIXES, open_table
from kairos_datasets.importers.run import ImportRun, OddRow
from kairos_datasets.progress import track
from kairos_datasets.schema.records import AudioSegment, VideoRecord

# What yt-dlp puts between the name and the extension: .en, .zh-Hans, .en-orig, .ai-zh, .eng.
LANGUAGE_AFTER_DOT = re.compile(r"\.[a-z]{2,3}(-[A-Za-z0-9]{2,8})*$")
LANGUAGE_AFTER_DASH = re.compile(r"[_-](en|eng|zh|chs|cht|ja|ko|es|fr|de|pt|ru|it|ar|hi)([_-][A-Z][A-Za-z]{1,3})?$")


class SubtitledVideo(NamedTuple):
    video: VideoRecord
    file_name: str
    """Of its subtitles, without language and extension."""
    offset_s: float = 0.0
    """The time in those subtitles at which the video starts."""


def cues_in_window(cues: Iterable[Cue], offset_s: float, duration_s: float | None) -> list[Cue]:
    """The cues that reach into a stretch of their source, with times from its start."""
    length_s = duration_s or math.inf
    inside = []
    for cue in cues:
        start_s = round(cue.start - offset_s, 6)
        end_s = round(cue.end - offset_s, 6)
        if start_s < length_s and (start_s >= 0 or end_s > 0):
            inside.append(cue._replace(start=max(start_s, 0.0), end=min(end_s, length_s)))
    return inside


def put_speech(run: ImportRun, video: VideoRecord, cues: Iterable[Cue], duration_s: float | None) -> None:
    for cue in cues:
        text = " ".join(cue.lines)
        end_s = cue.end if cue.end < math.inf else max(cue.start, duration_s or 0)
        values = {"start": cue.start, "end": end_s, "text": text}
        # A cue that starts inside the video may linger for any time. The writer cuts it.
        lingers = duration_s is not None and cue.start < duration_s
        if reason := why_impossible(TimeSpan(cue.start, end_s), None if lingers else duration_s):
            run.put_odd(OddRow(video, cue.place, values, reason, "cues left out, as their times are impossible"))
            continue
        with run.checking(cue.place, values):
            segment = AudioSegment(video_id=video.video_id, kind="speech", start=cue.start, end=end_s, text=text)
            run.put(video, cue.place, segment)


def read_benchmark(
    run: ImportRun,
    paths: Sequence[File],
    fields: Fields,
    put_row: Callable[[ImportRun, Row], SubtitledVideo],
    *,
    is_by_word: bool = False,
) -> None:
    """Read tables of questions with ``put_row``, and then the subtitle files of their videos."""
    files = run.find_files(paths, list(dict.fromkeys([*TABLE_SUFFIXES, *SUBTITLE_SUFFIXES])))
    subtitle_files = []
    video_of_name = {}
    for file in files:
        if len(files) > 1 and _holds_subtitles(run, file, fields):
            subtitle_files.append(file)
            continue
        for row in open_table(run, file, fields):
            with run.checking(row.place, row.values):
                subtitled = put_row(run, row)
                video_of_name[subtitled.file_name] = subtitled
    run.flush()
    for file in track(subtitle_files, "Reading subtitles"):
        names = (file.stem, LANGUAGE_AFTER_DOT.sub("", file.stem), LANGUAGE_AFTER_DASH.sub("", file.stem))
        owners = [video_of_name[name] for name in names if name in video_of_name]
        if owners:
            _put_subtitles(run, file, owners[0], is_by_word)
        else:
            run.notes["files left out, as they are neither questions nor subtitles of their videos"] += 1


def _holds_subtitles(run: ImportRun, file: File, fields: Fields) -> bool:
    suffix = file.suffix.lower()
    if suffix not in JSON_SUFFIXES:
        return suffix in SUBTITLE_SUFFIXES
    question_key = re.escape(fields.mapped.get("question", "question"))
    try:
        return not re.search(rf'"{question_key}"\s*:', run.read_text(file), re.IGNORECASE)
    except EmptyFile:
        return True


def _put_subtitles(run: ImportRun, file: File, subtitled: SubtitledVideo, is_by_word: bool) -> None:
    try:
        cues = read_cues(run, file, run.read_text(file), is_by_word=is_by_word)
    except EmptyFile:
        cues = []
    if cues is None:
        raise InvalidInput(f"{file} holds neither questions nor subtitles.")
    video = subtitled.video
    inside = cues_in_window(cues, subtitled.offset_s, video.duration)
    run.notes["cues left out, as they lie outside their video"] += len(cues) - len(inside)
    run.notes["subtitle files without cues"] += not cues
    put_speech(run, video, inside, video.duration)
    run.flush()
