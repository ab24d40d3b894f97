"""``haystack-lvbench``: the part of LongVideoBench that LV-Haystack (Ye et al., arXiv:2504.02259) searches.

LongVideoBench marks keyframes by frame number and states no frame rate, so its video files are needed too.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.formats import longvideobench
from kairos_datasets.importers.parsing.files import find_files
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.tables import TABLE_SUFFIXES, read_tables
from kairos_datasets.importers.parsing.values import to_int, to_list, to_text
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.media.lengths import TOLERANCE_S
from kairos_datasets.media.packets.container import Demuxer
from kairos_datasets.media.packets.probe import quick_duration
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import VIDEO_SUFFIXES

FIELDS = Fields(
    longvideobench.FIELDS.aliases,
    required=(*longvideobench.FIELDS.required, "duration_group", "question_category", "position"),
)
# The videos of 15 minutes to an hour.
_LONGEST_GROUP = 3600
# In a question's category, this letter means that the question quotes the subtitles.
_SUBTITLE_LETTER = "T"


class _Timing(NamedTuple):
    fps: float
    duration_s: float


def read(run: ImportRun, paths: Sequence[File]) -> None:
    folders: list[File] = [path for path in paths if isinstance(path, Path) and path.is_dir()]
    tables = [path for path in paths if path not in folders]
    if not folders or not tables:
        raise InvalidInput(
            "Give LongVideoBench's questions and the folder of its videos, whose frame rates turn its frame numbers "
            "into seconds: kairos import haystack-lvbench lvb_val.json videos"
        )
    video_files = _VideoFiles(folders)
    for row in read_tables(run, run.find_files(tables, TABLE_SUFFIXES), run.fields(FIELDS)):
        with run.checking(row.place, row.values):
            if _belongs(row):
                _put_row(run, row, video_files)
            else:
                run.notes["questions left out, as they quote subtitles or are on shorter videos"] += 1
    run.video_paths += [folder for folder in folders if isinstance(folder, Path)]


def _belongs(row: Row) -> bool:
    is_long = row.need("duration_group", to_int) == _LONGEST_GROUP
    return is_long and _SUBTITLE_LETTER not in row.need("question_category", to_text)


def _put_row(run: ImportRun, row: Row, video_files: _VideoFiles) -> None:
    video = longvideobench.video_of(row)
    timing = video_files.timing_of(longvideobench.file_name_of(row), video)
    times = [to_int(number) / timing.fps for number in row.get("position", to_list) or []]
    # The published file has a frame number that lies weeks past its video's end.
    keyframes = sorted(time for time in times if time < timing.duration_s + TOLERANCE_S)
    longvideobench.put_question_of(run, row, video, benchmark="haystack-lvbench", keyframes=keyframes)
    run.notes["keyframes left out, as they lie past the video's end"] += len(times) - len(keyframes)


class _VideoFiles:
    """The benchmark's video files, by name. Each is measured once."""

    def __init__(self, folders: Sequence[File]) -> None:
        files = find_files(folders, VIDEO_SUFFIXES, in_archives=False)
        self._files = {file.stem: file for file in files if isinstance(file, Path)}
        self._timings: dict[str, _Timing] = {}

    def timing_of(self, name: str, video: VideoRecord) -> _Timing:
        if name not in self._files:
            raise InvalidInput(f"no video file is named {name}, and its frame rate is needed")
        path = self._files[name]
        if name not in self._timings:
            self._timings[name] = _measure(path)
        timing = self._timings[name]
        if video.duration and abs(timing.duration_s - video.duration) > TOLERANCE_S:
            raise InvalidInput(
                f"{path} lasts {timing.duration_s:g} s and not {video.duration:g} s, so it is not the file that the "
                "frames were numbered in"
            )
        return timing


def _measure(path: Path) -> _Timing:
    with Demuxer(path) as demuxer:
        fps = demuxer.stream.average_rate
    if not fps:
        raise InvalidInput(f"{path} states no frame rate")
    return _Timing(float(fps), quick_duration(path))
