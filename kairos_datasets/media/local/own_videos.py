"""Videos that the user already has. They are only ever read."""

import functools
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kairos_datasets.errors import InvalidInput, UnreadableVideo
from kairos_datasets.media.lengths import TOLERANCE_S, mismatch
from kairos_datasets.media.local.fingerprint import fingerprint, size_in
from kairos_datasets.media.local.imported import RememberedFiles
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import VIDEO_SUFFIXES, source_from_file_name

VideoFolders = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None


class VideoFile(NamedTuple):
    """Where a video's pictures and sound are."""

    path: Path
    offset_s: float
    """The time in the file at which the video starts."""
    audio_path: Path


def named_folders(folders: VideoFolders) -> list[Path]:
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


class _Index:
    """The video files in some places. Ids are looked up here and never joined to a path, so none can lead outside."""

    def __init__(self, places: Sequence[Path]) -> None:
        self.by_name, self.by_size = defaultdict[str, list[Path]](list), defaultdict[int, list[Path]](list)
        for place in places:
            for path in sorted(place.rglob("*.*")) if place.is_dir() else [place]:
                if path.suffix.lower() in VIDEO_SUFFIXES and not path.name.startswith("._") and path.is_file():
                    self.by_size[path.stat().st_size].append(path)
                    self.by_name[path.stem].append(path)
                    if source := source_from_file_name(path.stem):
                        self.by_name[source.video_id].append(path)


class OwnVideos:
    def __init__(self, places: Sequence[Path]) -> None:
        self._places = places
        self._remembered = RememberedFiles()
        self._indexes: dict[Path | None, _Index] = {}

    def find(self, video: VideoRecord) -> VideoFile | str | None:
        """The file that fits the video; or why none with its name does; or None."""
        problem = None
        for path in self.candidates(video):
            try:
                duration = _duration(path, path.stat().st_mtime_ns)
            except (UnreadableVideo, OSError) as error:
                problem = str(error)
                continue
            # Datasets hand out their clips already cut, under the clip's id.
            is_named_as_clip = not video.is_whole and video.video_id == path.stem
            if is_named_as_clip and abs(duration - (video.duration or 0)) <= TOLERANCE_S:
                return VideoFile(path, 0.0, path)
            if (problem := mismatch(video, duration)) is None:
                return VideoFile(path, video.source_start, path)
            problem = f"{problem} ({path})"
        if problem is None and (others := self.named_like(video)):
            return (
                f"{others[0]} has its name, but is not the file that it was imported from. "
                "If it shows the same video, add it with `kairos import videos FILE --replace`"
            )
        return problem

    def candidates(self, video: VideoRecord) -> list[Path]:
        """The files that may stand for the video if their length fits, best first."""
        if not video.fingerprint:
            return self.named_like(video)
        if video.platform != "local":
            # Any file of an upload shows the same video.
            return self.named_like(video) or self._with_content(video.fingerprint)
        return self._with_content(video.fingerprint) or self._edited_in_place(video.fingerprint)

    def named_like(self, video: VideoRecord) -> list[Path]:
        source = video.source
        names = [video.video_id, source.video_id, f"v_{source.video_id}"]
        if source.page == 1:
            names.append(f"{source.id}_p1")
        return self._look_up(
            None, lambda index: [p for name in dict.fromkeys(names) for p in index.by_name.get(name, ())]
        )

    def _with_content(self, wanted: str) -> list[Path]:
        """Where it was imported from; else under any name in the places searched; else renamed where it lay."""
        seen_at = self._remembered.paths_of(wanted)

        def places() -> Iterator[list[Path]]:
            yield seen_at
            for folder in (None, *(path.parent for path in seen_at)):
                yield self._look_up(folder, lambda index: index.by_size.get(size_in(wanted), []))

        return next(([path] for paths in places() for path in paths if _content(path) == wanted), [])

    def _edited_in_place(self, original: str) -> list[Path]:
        """What now lies where the file did, unless that was itself imported as a video."""
        paths = self._remembered.paths_of(original)
        return [path for path in paths if (content := _content(path)) and not self._remembered.paths_of(content)]

    def _look_up(self, folder: Path | None, look: Callable[[_Index], list[Path]]) -> list[Path]:
        """Look among the files directly in ``folder``, or with None in all places. Moved files renew the index."""
        if folder in self._indexes and all(map(Path.exists, found := look(self._indexes[folder]))):
            return found
        files = self._places if folder is None else [path for path in folder.glob("*.*") if not path.is_dir()]
        self._indexes[folder] = _Index(files)
        return look(self._indexes[folder])


def _content(path: Path) -> str | None:
    try:
        return fingerprint(path)
    except OSError:
        return None


@functools.lru_cache(maxsize=100_000)
def _duration(path: Path, modified_ns: int) -> float:
    from kairos_datasets.media.packets.probe import quick_duration

    return quick_duration(path)
