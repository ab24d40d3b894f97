"""What reading, fetching and caching videos return. Importing this loads no decoder and no downloader."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypedDict

import numpy as np
import numpy.typing as npt

State = Literal["available", "gone", "restricted", "blocked", "unknown", "pending"]
"""What is known of a video on its platform."""


class Frame(NamedTuple):
    """One picture of a video, with its time."""

    data: npt.NDArray[np.uint8]
    """RGB pixels, of the shape (height, width, 3)."""
    second: float
    """When this frame really appears, which without a tolerance is at or before the time asked for."""

    def __repr__(self) -> str:
        return f"Frame(data: {self.data.shape}, second: {self.second:g})"

    def _repr_jpeg_(self) -> bytes | None:
        return Frames(self.data[None], np.array([self.second]))._repr_jpeg_()


@dataclass(frozen=True, eq=False)
class Frames:
    """Several pictures of a video in one array, with their times.

    ``len`` counts the frames, iterating gives each as a ``Frame``, and ``numpy.asarray`` gives ``data``.
    """

    data: npt.NDArray[np.uint8]
    """RGB pixels, of the shape (frames, height, width, 3)."""
    seconds: npt.NDArray[np.float64]
    """When each frame really appears, which without a tolerance is at or before the time asked for."""

    def __len__(self) -> int:
        return len(self.data)

    def __iter__(self) -> Iterator[Frame]:
        for pixels, second in zip(self.data, self.seconds.tolist(), strict=False):
            yield Frame(pixels, second)

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> npt.NDArray[np.generic]:
        return np.array(self.data, dtype, copy=copy)

    def __repr__(self) -> str:
        seconds = np.array2string(self.seconds, precision=3, threshold=8)
        return f"Frames(data: {self.data.shape}, seconds: {seconds})"

    def _repr_jpeg_(self) -> bytes | None:
        from kairos_datasets.media.frames.contact_sheet import contact_sheet

        return contact_sheet(self.data, self.seconds) if len(self) else None


class Sound(NamedTuple):
    """A span of a video's sound."""

    data: npt.NDArray[np.float32]
    """Samples from -1 to 1. The shape is (samples,) for one channel and (2, samples) for two."""
    sample_rate: int
    """How many samples make one second."""


class UnusableVideos(TypedDict):
    """The videos that cannot be read for one reason."""

    status: State
    """The state that they are in."""
    reason: str
    """Why they cannot be read, in the platform's words where it gave any."""
    next_step: str
    """What to do about it."""
    video_ids: list[str]
    """The videos."""


class SourceReport(TypedDict):
    """What is known of one source, which is an upload on a platform or a local file."""

    status: State
    """The state that it is in."""
    reason: str
    """Why it cannot be read. Empty if it can."""
    time: str | None
    """When the platform said so, in ISO 8601. None if the platform has not been asked."""
    next_step: str
    """What to do about it. Empty if nothing is needed."""


class PlatformPause(TypedDict):
    """Why a platform is not being asked, and for how long."""

    reason: str
    """The failure that started the pause."""
    until: str
    """When the pause ends, in ISO 8601."""


@dataclass(frozen=True, repr=False)
class Coverage:
    """Which of the selected videos can be read on this machine, and why the others cannot."""

    videos: dict[str, State]
    """The state of each video, by its id."""
    usable: list[str]
    """The ids of the videos that can be read right now."""
    counts: dict[str, int]
    """How many videos are in each state."""
    domains: dict[str, dict[str, int]]
    """For each domain, how many of its videos are ``usable`` and how many are in each state."""
    splits: dict[str, dict[str, int]]
    """For each split, how many of its videos are ``usable`` and how many are in each state."""
    reasons: list[UnusableVideos]
    """Why videos are not usable, with the most common reason first."""
    sources: dict[str, SourceReport]
    """What is known of each source, by its key, such as ``youtube:ID``."""
    paused: dict[str, PlatformPause]
    """The platforms that are being left alone after a block or an outage."""

    def __repr__(self) -> str:
        states = ", ".join(f"{count:,} {state}" for state, count in self.counts.items() if count)
        return f"Coverage({len(self.usable):,} of {len(self.videos):,} videos usable; {states})"


class FetchEstimate(TypedDict):
    """What fetching the rest of a selection would take."""

    sources: int
    """How many sources would be downloaded."""
    checks: int
    """How many other sources would only be asked about."""
    video_hours: float
    """The length of the sources to download, without those of unknown duration."""
    unknown_duration: int
    """How many sources have no known duration. For ``bytes``, each counts as 17 minutes."""
    bytes: int
    """The size of the downloads, assuming 1.5 Mbit/s at 720p."""
    free_bytes: int
    """The free space on the store's disk."""
    hours: float
    """The least time that the pace allows. A slow connection takes longer."""


class CachedFrames(TypedDict):
    """What filling the frame cache has done."""

    cached: list[str]
    """The ids of the videos whose frames are now in the cache."""
    failed: dict[str, str]
    """Why each of the other videos could not be read, by its id."""
    bytes: int
    """The size of the cached frames of these videos."""
