"""Videos that the user already has. They are only ever read."""

import functools
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from kairos_datasets.errors import InvalidInput, UnreadableVideo
from kairos_datasets.media.lengths import TOLERANCE_S, length_mismatch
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


class SearchOutcome(NamedTuple):
    """What looking for a video among the user's files has found."""

    file: VideoFile | None = None
    problem: str | None = None
    """Why a file that seemed to be the video is not."""


def named_folders(folders: VideoFolders) -> list[Path]:
    """The folders given, or else those in ``$KAIROS_VIDEOS``."""
    if folders is None:
        names = os.environ.get("KAIROS_VIDEOS", "").split(os.pathsep)
        folders = [name for name in names if name]
    elif isinstance(folders, str | os.PathLike):
        folders = [folders]
    paths = [Path(folder).expanduser().absolute() for folder in folders]
    for path in paths:
        if not path.is_dir():
            raise InvalidInput(f"{path}, given with --videos or $KAIROS_VIDEOS, is not a folder.")
    return paths


class _FileCatalogue:
    """Some video files by name and size. Ids are looked up here and never joined to a path, so none leads outside."""

    def __init__(self, roots: Sequence[Path]) -> None:
        """Each root is a file, or a folder that is searched with its subfolders."""
        self._by_name = defaultdict[str, list[Path]](list)
        self._by_size = defaultdict[int, list[Path]](list)
        for root in roots:
            paths = sorted(root.rglob("*.*")) if root.is_dir() else [root]
            for path in paths:
                # macOS writes a "._" file beside each file that it copies to another kind of disk.
                if path.suffix.lower() in VIDEO_SUFFIXES and not path.name.startswith("._") and path.is_file():
                    self._add(path)

    def _add(self, path: Path) -> None:
        self._by_size[path.stat().st_size].append(path)
        self._by_name[path.stem].append(path)
        if source := source_from_file_name(path.stem):
            self._by_name[source.video_id].append(path)

    def named(self, names: Iterable[str]) -> list[Path]:
        """A name that is a path, as "./camA/0001", also has to match the folders: "camB/0001" is another video."""
        paths = []
        for name in dict.fromkeys(names):
            *folders, stem = PurePosixPath(name).parts or [name]
            for path in self._by_name.get(stem, ()):
                if not folders or path.parent.parts[-len(folders) :] == tuple(folders):
                    paths.append(path)
        return paths

    def of_size(self, size_bytes: int) -> list[Path]:
        return self._by_size.get(size_bytes, [])


class OwnVideos:
    """Finds videos among some files and folders, and among the files that were imported on this machine."""

    def __init__(self, roots: Sequence[Path]) -> None:
        self._roots = roots
        self._remembered = RememberedFiles()
        self._catalogues: dict[Path | None, _FileCatalogue] = {}

    def find(self, video: VideoRecord) -> SearchOutcome:
        """The first candidate whose length fits."""
        problem = None
        for path in self.candidates(video):
            outcome = _try_file(video, path)
            if outcome.file:
                return outcome
            problem = outcome.problem
        if problem is None and (namesakes := self.named_like(video)):
            problem = (
                f"{namesakes[0]} has its name, but is not the file that it was imported from. "
                "If it shows the same video, add it with `kairos import videos FILE --replace`"
            )
        return SearchOutcome(problem=problem)

    def candidates(self, video: VideoRecord) -> list[Path]:
        """The files that may stand for the video if their length fits, best first."""
        if not video.fingerprint:
            return self.named_like(video)
        if video.platform != "local":
            # Any file of an upload shows the same video.
            return self.named_like(video) or self._first_with_content(video.fingerprint)
        return self._first_with_content(video.fingerprint) or self._edited_in_place(video.fingerprint)

    def named_like(self, video: VideoRecord) -> list[Path]:
        """The files that are named after the video or its source."""
        source = video.source
        names = [video.video_id, source.video_id, f"v_{source.video_id}"]
        if source.page == 1:
            names.append(f"{source.id}_p1")
        return self._look_up(None, lambda catalogue: catalogue.named(names))

    def _first_with_content(self, wanted_fingerprint: str) -> list[Path]:
        for path in self._may_have_content(wanted_fingerprint):
            if _fingerprint_if_readable(path) == wanted_fingerprint:
                return [path]
        return []

    def _may_have_content(self, wanted_fingerprint: str) -> Iterator[Path]:
        """Where it was imported from; then under any name in the roots; then renamed in its own folder."""
        imported_from = self._remembered.paths_of(wanted_fingerprint)
        yield from imported_from

        def of_its_size(catalogue: _FileCatalogue) -> list[Path]:
            return catalogue.of_size(size_in(wanted_fingerprint))

        yield from self._look_up(None, of_its_size)
        for path in imported_from:
            yield from self._look_up(path.parent, of_its_size)

    def _edited_in_place(self, original_fingerprint: str) -> list[Path]:
        """What now lies where the file did, unless that was itself imported as a video."""
        paths = []
        for path in self._remembered.paths_of(original_fingerprint):
            new_fingerprint = _fingerprint_if_readable(path)
            if new_fingerprint and not self._remembered.paths_of(new_fingerprint):
                paths.append(path)
        return paths

    def _look_up(self, folder: Path | None, query: Callable[[_FileCatalogue], list[Path]]) -> list[Path]:
        """Look among the files directly in ``folder``, or with None in all roots."""
        if folder in self._catalogues:
            paths = query(self._catalogues[folder])
            # If one has been moved, the catalogue is out of date.
            if all(path.exists() for path in paths):
                return paths
        roots = self._roots
        if folder is not None:
            roots = [path for path in folder.glob("*.*") if not path.is_dir()]
        self._catalogues[folder] = _FileCatalogue(roots)
        return query(self._catalogues[folder])


def _try_file(video: VideoRecord, path: Path) -> SearchOutcome:
    try:
        duration_s = _duration_s(path, path.stat().st_mtime_ns)
    except (UnreadableVideo, OSError) as error:
        return SearchOutcome(problem=str(error))
    # Datasets hand out their clips already cut, under the clip's id.
    is_named_as_clip = not video.is_whole and video.video_id == path.stem
    if is_named_as_clip and abs(duration_s - (video.duration or 0)) <= TOLERANCE_S:
        return SearchOutcome(file=VideoFile(path, 0.0, path))
    if problem := length_mismatch(video, duration_s):
        return SearchOutcome(problem=f"{problem} ({path})")
    return SearchOutcome(file=VideoFile(path, video.source_start, path))


def _fingerprint_if_readable(path: Path) -> str | None:
    try:
        return fingerprint(path)
    except OSError:
        return None


@functools.lru_cache(maxsize=100_000)
def _duration_s(path: Path, modified_ns: int) -> float:
    """``modified_ns`` is there so that a changed file is measured again."""
    # This loads PyAV.
    from kairos_datasets.media.packets.probe import quick_duration

    return quick_duration(path)
