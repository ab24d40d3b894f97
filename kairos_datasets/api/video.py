"""One video of a corpus."""

# Without this, `inspect.signature` fails on the names that are imported only for type checkers.
from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pyarrow.compute as pc

from kairos_datasets.api.entity_tracks import Track, entity_tracks
from kairos_datasets.api.notebook import facts_as_html
from kairos_datasets.api.second_row import SecondRow
from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.corpus.read.row_filter import NO_FILTER, RowFilter
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.corpus.views.seconds import Seconds
from kairos_datasets.corpus.views.view import View
from kairos_datasets.defaults import DEFAULT_SEED
from kairos_datasets.errors import InvalidInput, unknown_choice
from kairos_datasets.media.defaults import DEFAULT_CHANNELS, DEFAULT_DECODER, DEFAULT_SAMPLE_RATE_HZ
from kairos_datasets.media.frames.sampling import Decoder, FrameRequest, Size, Times
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.results import Frame, Frames, Sound
from kairos_datasets.schema.records import (
    ANNOTATION_TABLES,
    TABLES,
    AudioSegment,
    Caption,
    Entity,
    Question,
    Shot,
    VideoRecord,
)
from kairos_datasets.search.options import (
    DEFAULT_BUDGET,
    DEFAULT_DETECTOR,
    DEFAULT_ENCODER,
    DEFAULT_GRID,
    DEFAULT_K,
    DEFAULT_METHOD,
    DEFAULT_STEP_S,
    DEFAULT_THRESHOLD,
    SearchMethod,
)
from kairos_datasets.search.results import SearchResult

if TYPE_CHECKING:
    from kairos_datasets.media.frames.reading import FrameReader
    from kairos_datasets.models import Effort, ModelLike


class Video:
    """A video's annotations and pictures. Get one from ``Corpus.video``, or by looping over a corpus.

    Times are seconds from its own start, even if it is a part or a clip of a longer source.
    """

    video_id: str
    """Its id in the corpus."""

    def __init__(self, resolver: VideoResolver, video_id: str, row_filter: RowFilter = NO_FILTER) -> None:
        self.video_id = video_id
        self._resolver = resolver
        self._row_filter = row_filter
        self._cache: dict[object, tuple[Manifest, Any]] = {}

    def __reduce__(self) -> tuple[type[Video], tuple[VideoResolver, str, RowFilter]]:
        return Video, (self._resolver, self.video_id, self._row_filter)

    @property
    def info(self) -> VideoRecord:
        """Its row of the ``videos`` table."""
        return self._read("info", lambda shard_slice: shard_slice.records()[0])

    @property
    def duration(self) -> float | None:
        """Its length in seconds, if that is known."""
        return self.info.duration

    @property
    def domain(self) -> str:
        """The slug of its domain, or ``"unlabeled"``."""
        return self.info.domain

    @property
    def url(self) -> str | None:
        """The address of its source, unless that is a local file."""
        return self.info.source.url

    @property
    def shots(self) -> list[Shot]:
        """Its shots, in order."""
        return self._records("shots")

    @property
    def entities(self) -> list[Entity]:
        """Its entity bank."""
        return self._records("entities")

    @property
    def audio(self) -> list[AudioSegment]:
        """Its speech, and the descriptions of its other sound."""
        return self._records("audio")

    @property
    def captions(self) -> list[Caption]:
        """Its selected captions."""
        return self._records("captions")

    @property
    def questions(self) -> list[Question]:
        """The selected questions about it."""
        return self._records("qa")

    def at(self, time: float, *, history: bool = False) -> SecondRow:
        """Give what is known about one moment.

        Args:
            time: Seconds from the video's start.
            history: Add the deltas since the reference.

        Returns:
            The row of the ``seconds`` view for the second in which the time lies.

        Raises:
            InvalidInput: The time is outside the video.
        """
        seconds = self._seconds(history)
        is_past_the_end = time % 1 and time >= (self.duration or math.inf)
        if not 0 <= time < len(seconds) or is_past_the_end:
            extent = f"lasts {self.duration:g} s" if self.duration else f"is annotated up to {len(seconds)} s"
            raise InvalidInput(f"The time {time} s is outside the video {self.video_id}, which {extent}.")
        (row,) = seconds[int(time) : int(time) + 1].to_pylist()
        return cast(SecondRow, row)

    def between(self, start: float = 0, end: float = math.inf, *, history: bool = False) -> list[SecondRow]:
        """Give what is known about each second of a span.

        Args:
            start: The first time that is included.
            end: The first time that is left out. It may lie past the video's end.
            history: Add to each row the deltas since the reference.

        Returns:
            The rows of the ``seconds`` view with ``start <= second < end``.
        """
        if not 0 <= start <= end:
            raise InvalidInput(f"The span from {start} s to {end} s must start at 0 or later, and not after its end.")
        seconds = self._seconds(history)
        first = math.ceil(min(start, len(seconds)))
        stop = math.ceil(min(end, len(seconds)))
        return list(seconds[first:stop].to_pylist())

    def tracks(self) -> list[Track]:
        """Tell where each entity in the bank is seen."""
        return entity_tracks(self.entities, self.shots, self.duration)

    def track(self, label: str) -> Track:
        """Tell where one entity is seen.

        Args:
            label: The entity's label, in any letter case.

        Raises:
            InvalidInput: The bank has no such entity.
        """
        tracks = self.tracks()
        for track in tracks:
            if track.label.casefold() == label.strip().casefold():
                return track
        raise unknown_choice("entity", label, [track.label for track in tracks])

    def fetch(self, *, audio: bool = False) -> Path:
        """Download the video if it is missing.

        Args:
            audio: Download its sound too.

        Returns:
            The file of its whole source.

        Raises:
            VideoUnavailable: It cannot be had. The error gives the reason.
        """
        return self._resolver.serve(self.info, audio=audio, retry=True).path

    def frames(
        self,
        *,
        times: Times | None = None,
        fps: float | None = None,
        count: int | None = None,
        start: float = 0,
        end: float | None = None,
        size: Size = None,
        tolerance: float = 0,
        decoder: Decoder = DEFAULT_DECODER,
        threads: int | None = None,
        cache: bool = False,
        fetch: bool = True,
    ) -> Frames:
        """Read the frames that are on screen at some times.

        Give exactly one of ``times``, ``fps`` and ``count``.

        Args:
            times: The seconds to read, in any order.
            fps: Read frames at ``start``, ``start + 1 / fps`` and so on.
            count: Read frames at the centres of this many equal spans.
            start: Where the span for ``fps`` or ``count`` starts.
            end: Where that span ends. By default, at the end of the video.
            size: (width, height), or the length of the long side. By default, the size on screen.
            tolerance: Take for each time the frame within this many seconds that is quickest to decode.
            decoder: The library that decodes the pictures.
            threads: How many threads decode. By default one for each core, up to 8, or 1 in a DataLoader worker.
            cache: Give for each time the frame cache's JPEG of its whole second.
            fetch: Download the video if it is missing.

        Returns:
            The pictures in the order asked for, and the times at which they really appear.

        Raises:
            VideoUnavailable: The video cannot be had, or has been taken down.
        """
        request = FrameRequest.parse(
            times=times,
            fps=fps,
            count=count,
            start=start,
            end=end,
            size=size,
            tolerance=tolerance,
            decoder=decoder,
            threads=threads,
        )
        with self._open(request, cache=cache, fetch=fetch) as reader:
            return reader.array(reader.times_for(request))

    def iter_frames(
        self,
        *,
        times: Times | None = None,
        fps: float | None = None,
        count: int | None = None,
        start: float = 0,
        end: float | None = None,
        size: Size = None,
        tolerance: float = 0,
        decoder: Decoder = DEFAULT_DECODER,
        threads: int | None = None,
        cache: bool = False,
        fetch: bool = True,
    ) -> Iterator[Frame]:
        """Read frames one at a time, in bounded memory.

        Give exactly one of ``times``, ``fps`` and ``count``.

        Args:
            times: The seconds to read, in any order.
            fps: Read frames at ``start``, ``start + 1 / fps`` and so on.
            count: Read frames at the centres of this many equal spans.
            start: Where the span for ``fps`` or ``count`` starts.
            end: Where that span ends. By default, at the end of the video.
            size: (width, height), or the length of the long side. By default, the size on screen.
            tolerance: Take for each time the frame within this many seconds that is quickest to decode.
            decoder: The library that decodes the pictures.
            threads: How many threads decode. By default one for each core, up to 8, or 1 in a DataLoader worker.
            cache: Give for each time the frame cache's JPEG of its whole second.
            fetch: Download the video if it is missing.
        """
        request = FrameRequest.parse(
            times=times,
            fps=fps,
            count=count,
            start=start,
            end=end,
            size=size,
            tolerance=tolerance,
            decoder=decoder,
            threads=threads,
        )
        with self._open(request, cache=cache, fetch=fetch) as reader:
            video = self.info
            for frame in reader.iterate(reader.times_for(request)):
                self._resolver.check(video)
                yield frame

    def sound(
        self,
        start: float = 0,
        end: float | None = None,
        *,
        sample_rate: int = DEFAULT_SAMPLE_RATE_HZ,
        channels: int = DEFAULT_CHANNELS,
        fetch: bool = True,
    ) -> Sound:
        """Read a span of the video's sound.

        Args:
            start: Where the span starts.
            end: Where the span ends. By default, at the end of the video.
            sample_rate: How many samples a second to give.
            channels: 1 for mono, or 2 for stereo.
            fetch: Download the sound if it is missing.

        Returns:
            The samples as float32, and their rate.
        """
        from kairos_datasets.media.sound import sound_of

        file = self._resolver.serve(self.info, fetch=fetch, audio=True)
        return sound_of(file.audio_path, start, end, sample_rate, channels, file.offset_s, self.duration)

    def search(
        self,
        question: str,
        k: int = DEFAULT_K,
        *,
        method: SearchMethod = DEFAULT_METHOD,
        options: Sequence[str] = (),
        embedder: str | None = None,
        encoder: str = DEFAULT_ENCODER,
        step: int = DEFAULT_STEP_S,
        frame_tolerance: float = 0,
        objects: str | Sequence[str] | None = None,
        cues: str | Sequence[str] | None = None,
        grounder: ModelLike | None = None,
        effort: Effort | None = None,
        detector: str = DEFAULT_DETECTOR,
        grid: int = DEFAULT_GRID,
        budget: float = DEFAULT_BUDGET,
        threshold: float = DEFAULT_THRESHOLD,
        seed: int = DEFAULT_SEED,
        cache: bool = False,
        fetch: bool = True,
    ) -> SearchResult:
        """Find the frames that are most likely to answer a question.

        Args:
            question: The question, or any text that describes the moment.
            k: How many frames to find.
            method: How to find them. ``oracle`` needs a stored question, and so cannot be used here.
            options: The question's options, if it has any.
            embedder: For ``annotations`` and ``guided``, a sentence-embedding model, to match meaning instead of words.
            encoder: For ``similarity``, the name or folder of a SigLIP or CLIP model.
            step: For ``similarity``, the seconds between the frames that are scored.
            frame_tolerance: For ``similarity``, score the frames within this many seconds that are quickest to decode.
            objects: For ``tstar`` and ``guided``, what to look for.
            cues: Things that are probably near the objects.
            grounder: A vision-language model that names the objects and cues if none are given.
            effort: How hard the grounder thinks.
            detector: The name or folder of an OWL-ViT or OWLv2 model.
            grid: How many frames lie along each side of the picture that the detector is given.
            budget: The share of the video's seconds that the detector may look at.
            threshold: The detector's confidence at which an object counts as found.
            seed: Fixes the seconds that ``tstar`` and ``guided`` draw.
            cache: Read frames through the frame cache.
            fetch: Download the video if it is missing.

        Returns:
            The frames' times as ``seconds``, with the scores behind them and what the search cost.

        Raises:
            InvalidInput: An option does not apply to the method.
            VideoUnavailable: The method needs the video's file or its annotations, and they are missing.
            ModelError: A model cannot be loaded, or gives no answer.
        """
        from kairos_datasets.search.query import Query
        from kairos_datasets.search.searcher import Searcher

        searcher = Searcher.parse(
            self._resolver,
            method,
            embedder=embedder,
            encoder=encoder,
            step=step,
            frame_tolerance=frame_tolerance,
            objects=objects,
            cues=cues,
            grounder=grounder,
            effort=effort,
            detector=detector,
            grid=grid,
            budget=budget,
            threshold=threshold,
            seed=seed,
            cache=cache,
            fetch=fetch,
        )
        return searcher.search(self.info, Query(question, options), k)

    def __repr__(self) -> str:
        *facts, layers = self._facts().values()
        return f"Video({self.video_id!r}, {', '.join(facts)}, layers: {layers})"

    def _repr_html_(self) -> str:
        counts = self._read("counts", lambda shard_slice: shard_slice.count_rows(ANNOTATION_TABLES))
        details = {
            "address": self.url or "",
            "labels": "; ".join(f"{label.name}: {label.value}" for label in self.info.labels),
            "rows": ", ".join(f"{count:,} {table}" for table, count in counts.items() if count),
        }
        return facts_as_html(f"Video {self.video_id}", self._facts() | details)

    def _facts(self) -> dict[str, str]:
        info = self.info
        return {
            "source": "synthetic" if info.synthetic else info.platform,
            "domain": " / ".join(name for name in (info.domain, info.category, info.scenario) if name),
            "split": info.split,
            "duration": f"{info.duration:g} s" if info.duration else "duration unknown",
            "layers": ", ".join(dict.fromkeys(entry.part for entry in info.layers)) or "none",
        }

    def _open(self, request: FrameRequest, *, cache: bool, fetch: bool) -> FrameReader:
        from kairos_datasets.media.frames.of_videos import open_video

        return open_video(self._resolver, self.info, request, cache=cache, fetch=fetch)

    def _read[T](self, key: object, read: Callable[[ShardSlice], T]) -> T:
        """What ``read`` gives for the video as it now stands. It is kept under ``key`` until the corpus changes."""

        def read_version(manifest: Manifest) -> T:
            cached_version, value = self._cache.get(key, (None, None))
            if cached_version is not manifest:
                shard_slice = self._resolver.locate(manifest, self.video_id)
                value = read(shard_slice.with_rows(self._row_filter))
                self._cache[key] = manifest, value
            return cast(T, value)

        return self._resolver.reader.consistently(read_version)

    def _records(self, table: str) -> list[Any]:
        def read(shard_slice: ShardSlice) -> list[Any]:
            return [TABLES[table].model_validate(row) for row in shard_slice.read(table).to_pylist()]

        return list(self._read(table, read))

    def _seconds(self, history: bool) -> Seconds:
        view = View.parse("seconds", history=history)

        def read(shard_slice: ShardSlice) -> Seconds:
            return view.seconds_of(shard_slice, _duration_or_extent(shard_slice))

        return self._read(("seconds", history), read)


def _duration_or_extent(shard_slice: ShardSlice) -> Floats:
    """Subtitles alone give no duration, but can still be read second by second as far as they go."""
    if not np.isnan(shard_slice.durations[0]):
        return shard_slice.durations
    extent_s = 0
    for table in ("shots", "audio", "captions"):
        last_end_s = pc.max(shard_slice.read(table, ["end"])["end"]).as_py()
        if last_end_s is not None:
            extent_s = max(extent_s, last_end_s, 1)
    for appearances in shard_slice.read("entities", ["appearances"])["appearances"].to_pylist():
        for appearance in appearances:
            extent_s = max(extent_s, appearance["second"] + 1)
    return np.array([extent_s], np.float64)
