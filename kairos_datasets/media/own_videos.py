"""Videos that the user already has. They are only ever read."""

import functools
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from kairos_datasets.errors import InvalidInput, UnreadableVideo
from kairos_datasets.media.lengths import TOLERANCE_S, mismatch
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import VIDEO_SUFFIXES, source_from_file_name

Folders = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None


class Served(NamedTuple):
    """Where a video's pictures and sound are."""

    path: Path
    offset_s: float
    """The time in the file at which the video starts."""
    audio_path: Path


def named_folders(folders: Folders) -> list[Path]:
    """The folders given, or else those in ``$KAIROS_VIDEOS``."""
    if folders is None:
        folders = filter(None, os.environ.get("KAIROS_VIDEOS", "").split(os.pathsep))
    paths = [
        Path(name).expanduser().absolute()
        for name in ([folders] if isinstance(folders, str | os.PathLike) else folders)
    ]
    for path in paths:
        if not path.is_dir():
            raise InvalidInput(f"{path}, given with --videos or $KAIROS_VIDEOS, is not a folder.")
    return paths


class OwnVideos:
    def __init__(self, places: Sequence[Path]) -> None:
        self.places = places

    @functools.cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        """Ids are looked up among the files that are there and never joined to a path, so none can lead outside."""
        found = defaultdict(list)
        for place in self.places:
            for path in sorted(place.rglob("*.*")) if place.is_dir() else [place]:
                if path.suffix.lower() in VIDEO_SUFFIXES and not path.name.startswith("._") and path.is_file():
                    found[path.stem].append(path)
                    if source := source_from_file_name(path.stem):
                        found[source.video_id].append(path)
        return found

    def find(self, video: VideoRecord) -> Served | str | None:
        """The file that fits the video; or why the one with its name does not; or None."""
        source, problem = video.source, None
        names = [
            video.video_id,
            source.video_id,
            f"v_{source.video_id}",
            *([f"{source.id}_p1"] if source.page == 1 else []),
        ]
        for name in dict.fromkeys(names):
            for path in self._by_name.get(name, ()):
                try:
                    duration = _duration(path, path.stat().st_mtime_ns)
                except (UnreadableVideo, OSError) as error:
                    problem = str(error)
                    continue
                # Datasets hand out their clips already cut, under the clip's id.
                if (
                    name == video.video_id
                    and not video.is_whole
                    and abs(duration - (video.duration or 0)) <= TOLERANCE_S
                ):
                    return Served(path, 0.0, path)
                if (problem := mismatch(video, duration)) is None:
                    return Served(path, video.source_start, path)
                problem = f"{problem} ({path})"
        return problem


@functools.lru_cache(maxsize=100_000)
def _duration(path: Path, modified_ns: int) -> float:
    from kairos_datasets.media.probe import quick_duration

    return quick_duration(path)
