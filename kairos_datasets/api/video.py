"""One video of a corpus."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pyarrow.compute as pc

from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.corpus.views.seconds import Seconds
from kairos_datasets.corpus.views.view import View
from kairos_datasets.errors import InvalidInput, unknown_choice
from kairos_datasets.media.frames.sampling import FrameOptions, Request
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.schema.records import (
    TABLES,
    Appearance,
    AudioSegment,
    Caption,
    Entity,
    Question,
    Shot,
    Span,
    VideoRecord,
)

if TYPE_CHECKING:
    from kairos_datasets.media.frames.decoders.pyav import Frame
    from kairos_datasets.media.frames.reading import FrameReader, Frames
    from kairos_datasets.media.sound import Sound
    from kairos_datasets.search.found import Found
    from kairos_datasets.search.searcher import SearchOptions


@dataclass(frozen=True)
class Track:
    """Where one entity is seen."""

    label: str
    type: str | None
    appearances: list[Appearance]
    spans: list[Span]
    """The shots in which it appears, with neighbouring shots joined. Without a shot, the second itself."""


class Video:
    """A video's annotations and pictures. Times are seconds from its own start, even if it is a part or a clip."""

    def __init__(self, resolver: VideoResolver, video_id: str) -> None:
        self._resolver, self._reader = resolver, resolver.reader
        self.video_id = video_id
        self._cache: dict[object, tuple[Manifest, Any]] = {}

    def __reduce__(self) -> tuple[type[Video], tuple[VideoResolver, str]]:
        return Video, (self._resolver, self.video_id)

    @property
    def info(self) -> VideoRecord:
        """Its row of the ``videos`` table."""
        return self._read("info", lambda shard_slice: shard_slice.records()[0])

    @property
    def duration(self) -> float | None:
        return self.info.duration

    @property
    def domain(self) -> str:
        return self.info.domain

    @property
    def url(self) -> str | None:
        return self.info.source.url

    @property
    def shots(self) -> list[Shot]:
        return self._records("shots")

    @property
    def entities(self) -> list[Entity]:
        return self._records("entities")

    @property
    def audio(self) -> list[AudioSegment]:
        return self._records("audio")

    @property
    def captions(self) -> list[Caption]:
        return self._records("captions")

    @property
    def questions(self) -> list[Question]:
        return self._records("qa")

    def at(self, time: float, *, history: bool = False) -> dict[str, Any]:
        """The row of the ``seconds`` view for the second in which ``time`` lies."""
        seconds = self._seconds(history)
        if not 0 <= time < len(seconds) or (time % 1 and time >= (self.duration or math.inf)):
            extent = f"lasts {self.duration:g} s" if self.duration else f"is annotated up to {len(seconds)} s"
            raise InvalidInput(f"The time {time} s is outside the video {self.video_id}, which {extent}.")
        return dict(seconds[int(time) : int(time) + 1].to_pylist()[0])

    def between(self, start: float = 0, end: float = math.inf, *, history: bool = False) -> list[dict[str, Any]]:
        """The rows of the ``seconds`` view with ``start <= second < end``."""
        if not 0 <= start <= end:
            raise InvalidInput(f"The span from {start} s to {end} s must start at 0 or later, and not after its end.")
        seconds = self._seconds(history)
        return list(seconds[math.ceil(min(start, len(seconds))) : math.ceil(min(end, len(seconds)))].to_pylist())

    def tracks(self) -> list[Track]:
        """A track for each entity in the bank."""
        shots = {shot.shot_id: (shot.start, shot.end) for shot in self.shots}
        tracks = []
        for entity in self.entities:
            spans: list[Span] = []
            for start, end in sorted(
                (seen.second, min(seen.second + 1, self.duration or math.inf))
                if seen.shot_id is None
                else shots[seen.shot_id]
                for seen in entity.appearances
            ):
                if spans and start <= spans[-1].end:
                    start, end = spans[-1].start, max(end, spans.pop().end)
                spans.append(Span(start=start, end=end))
            tracks.append(Track(entity.label, entity.type, entity.appearances, spans))
        return tracks

    def track(self, label: str) -> Track:
        """The track of the entity with this label, in any case."""
        tracks = self.tracks()
        for track in tracks:
            if track.label.casefold() == label.strip().casefold():
                return track
        raise unknown_choice("entity", label, [track.label for track in tracks])

    def fetch(self, *, audio: bool = False) -> Path:
        """The file of this video's whole source, downloaded if need be. Raises ``VideoUnavailable`` with the reason."""
        return self._resolver.serve(self.info, audio=audio, retry=True).path

    def frames(self, *, cache: bool = False, fetch: bool = True, **options: Unpack[FrameOptions]) -> Frames:
        """The frames on screen at some times, with the options of ``read_frames``.

        ``cache=True`` gives for each time the cached JPEG of its whole second. ``fetch=False`` stays offline.
        """
        with self._open(request := Request.parse(**options), cache, fetch) as reader:
            return reader.array(request.times_within(reader.duration, reader.name))

    def iter_frames(
        self, *, cache: bool = False, fetch: bool = True, **options: Unpack[FrameOptions]
    ) -> Iterator[Frame]:
        """Like ``frames``, but one frame at a time and in bounded memory."""
        with self._open(request := Request.parse(**options), cache, fetch) as reader:
            video = self.info
            for frame in reader.iterate(request.times_within(reader.duration, reader.name)):
                self._resolver.check(video)
                yield frame

    def sound(
        self,
        start: float = 0,
        end: float | None = None,
        *,
        sample_rate: int = 16_000,
        channels: int = 1,
        fetch: bool = True,
    ) -> Sound:
        """The samples from ``start`` to ``end``, as ``read_sound`` gives them."""
        from kairos_datasets.media.sound import sound_of

        served = self._resolver.serve(self.info, fetch=fetch, audio=True)
        return sound_of(served.audio_path, start, end, sample_rate, channels, served.offset_s, self.duration)

    def search(
        self,
        question: str,
        k: int = 8,
        *,
        method: str = "annotations",
        options: Sequence[str] = (),
        **settings: Unpack[SearchOptions],
    ) -> Found:
        """The ``seconds`` of the frames most likely to answer a question. See ``kairos search`` for the settings."""
        from kairos_datasets.search.searcher import Query, Searcher

        (found,) = Searcher.parse(self._resolver, method, **settings).run(self.info, [Query(question, options)], k)
        if isinstance(found, Exception):
            raise found
        return found

    def _open(self, request: Request, cache: bool, fetch: bool) -> FrameReader:
        from kairos_datasets.media.frames.of_videos import open_video

        return open_video(self._resolver, self.info, request, cache=cache, fetch=fetch)

    def __repr__(self) -> str:
        info = self.info
        facts = [
            "synthetic" if info.synthetic else info.platform,
            " / ".join(filter(None, (info.domain, info.category, info.scenario))),
            info.split,
            f"{info.duration:g} s" if info.duration else "duration unknown",
            "layers: " + (", ".join(dict.fromkeys(entry.layer for entry in info.layers)) or "none"),
        ]
        return f"Video({self.video_id!r}, {', '.join(facts)})"

    def _read[T](self, key: object, read: Callable[[ShardSlice], T]) -> T:
        def current(manifest: Manifest) -> T:
            if key not in self._cache or self._cache[key][0] is not manifest:
                self._cache[key] = manifest, read(self._resolver.locate(manifest, self.video_id))
            value: T = self._cache[key][1]
            return value

        return self._reader.consistently(current)

    def _records(self, table: str) -> list[Any]:
        return list(
            self._read(
                table, lambda shard_slice: list(map(TABLES[table].model_validate, shard_slice.read(table).to_pylist()))
            )
        )

    def _seconds(self, history: bool) -> Seconds:
        view = View.parse("seconds", history=history)
        return self._read(
            ("seconds", history), lambda shard_slice: view.seconds_of(shard_slice, _duration_or_extent(shard_slice))
        )


def _duration_or_extent(shard_slice: ShardSlice) -> Any:
    """Subtitles alone give no duration, but can still be read second by second as far as they go."""
    if not np.isnan(shard_slice.durations[0]):
        return shard_slice.durations
    ends = [pc.max(shard_slice.read(table, ["end"])[0]).as_py() for table in ("shots", "audio", "captions")]
    seconds = [
        seen["second"] + 1 for row in shard_slice.read("entities", ["appearances"])[0].to_pylist() for seen in row
    ]
    return np.array([max([0, *seconds, *(max(end, 1) for end in ends if end is not None)])], np.float64)
