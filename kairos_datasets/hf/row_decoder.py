"""Turning references into pictures and sound.

`datasets` asks for one row at a time. When it asks for a video's rows in order, the rest of them are decoded together.
"""

import math
import os
import threading
import weakref
from typing import ClassVar

import numpy as np
import numpy.typing as npt

from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.corpus.naming import open_reader
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.results import Frames
from kairos_datasets.media.rows.references import RowMedia, parse_reference
from kairos_datasets.media.rows.video_rows import VideoRows
from kairos_datasets.media.sound import sound_of
from kairos_datasets.sample.builtin import drawn_video

# Interleaved datasets are each in the middle of a video.
_MOST_OPEN_VIDEOS = 8
# A batch decodes all of its `frames` before any of its `frame_seconds`.
_MOST_REMEMBERED_ROWS = 10_000

type Resolvers = dict[tuple[str, tuple[str, ...] | None], VideoResolver]


class RowDecoder:
    """One is shared by all datasets of a process. It goes with the last of them, and its files and threads with it."""

    _instances: ClassVar[weakref.WeakValueDictionary[str, RowDecoder]] = weakref.WeakValueDictionary()

    def __init__(self) -> None:
        self.resolvers: Resolvers = {}
        """For each corpus and its folders of videos. They have the tokens and fetch options that references lack."""
        self._start_afresh()

    @classmethod
    def shared(cls) -> RowDecoder:
        return cls._instances.setdefault("shared", cls())

    def __reduce__(self) -> tuple[object, ...]:
        return _restore, (self.resolvers,)

    def __deepcopy__(self, _: object) -> RowDecoder:
        return self

    def register(self, media: RowMedia, resolver: VideoResolver) -> None:
        self.resolvers[media.corpus, media.videos] = resolver

    def frames(self, reference: str) -> Frames:
        if self._process_id != os.getpid():
            self._start_afresh()
        media, span = parse_reference(reference)
        key = media, span.video_id
        # While it is out of the dict, no other thread uses it.
        with self._lock:
            video_rows = self._open_videos.pop(key, None)
        video_rows = video_rows or VideoRows(self._resolver(media), media, span.video_id)
        frames = video_rows.read(span)
        with self._lock:
            _keep_latest(self._open_videos, key, video_rows, _MOST_OPEN_VIDEOS)
            _keep_latest(self._frame_seconds, reference, frames.seconds, _MOST_REMEMBERED_ROWS)
        return frames

    def frame_seconds(self, reference: str) -> Floats:
        seconds = self._frame_seconds.get(reference)
        if seconds is None:
            seconds = self.frames(reference).seconds
        return seconds.copy()

    def sound(self, reference: str) -> npt.NDArray[np.float32]:
        media, span = parse_reference(reference)
        assert media.sample_rate
        resolver = self._resolver(media)
        video = resolver.record(span.video_id)
        file = resolver.serve(video, fetch=media.fetch, audio=True)
        if span.start >= min(span.end, video.duration or math.inf):
            return np.zeros(0, np.float32)
        return sound_of(file.audio_path, span.start, span.end, media.sample_rate, 1, file.offset_s, video.duration).data

    def _resolver(self, media: RowMedia) -> VideoResolver:
        if (media.corpus, media.videos) not in self.resolvers:
            # The dataset was saved by another program.
            self.register(media, VideoResolver(open_reader(media.corpus), media.videos, drawn=drawn_video))
        return self.resolvers[media.corpus, media.videos]

    def _start_afresh(self) -> None:
        """A forked child has none of its parent's decoding threads."""
        self._process_id = os.getpid()
        self._lock = threading.Lock()
        self._open_videos: dict[tuple[RowMedia, str], VideoRows] = {}
        self._frame_seconds: dict[str, Floats] = {}


def _restore(resolvers: Resolvers) -> RowDecoder:
    decoder = RowDecoder.shared()
    decoder.resolvers |= resolvers
    return decoder


def _keep_latest[Key, Value](entries: dict[Key, Value], key: Key, value: Value, most: int) -> None:
    entries[key] = value
    if len(entries) > most:
        del entries[next(iter(entries))]
