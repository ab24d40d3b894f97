"""Adding frames to `datasets` objects. Pictures are decoded when a row is read, and never stored in it."""

import functools
import inspect
import warnings
from collections import Counter
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

import datasets

from kairos_datasets.ahead import in_order
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.views.cache import note_pictures
from kairos_datasets.errors import NO_PICTURES, InvalidInput, VideoTakenDown
from kairos_datasets.hashing import text_hash
from kairos_datasets.hf.streams import Stream
from kairos_datasets.media.frames.reading import Frames
from kairos_datasets.media.frames.row_frames import SPAN_COLUMNS, RowFrames, RowSpan, spans_of
from kairos_datasets.schema.records import VideoRecord

# Raise this whenever a file's pictures change, so that what `map` has cached is made again.
_PICTURES_VERSION = 2
_PLANNED_ROWS = 1000
_ROWS_AHEAD = {"seconds": 16, "windows": 4, "qa": 1, "videos": 1}
Batch = dict[str, Any]


def by_index(rows: datasets.Dataset, source: RowFrames, unwanted: Sequence[str]) -> datasets.Dataset:
    """The stored ``frames`` column says which pictures a row has, and a transform decodes them."""
    columns = SPAN_COLUMNS[source.name]
    addresses = rows.with_format("arrow").select_columns(columns)[:].to_struct_array()
    framed = rows.add_column("frames", addresses, new_fingerprint=_fingerprint(rows, source, unwanted))
    return framed.remove_columns(list(unwanted)).with_transform(functools.partial(_decode_batch, source))


def _fingerprint(rows: datasets.Dataset, source: RowFrames, unwanted: Sequence[str]) -> str:
    # `map` caches its results by this, and they depend on the pictures.
    settings = _PICTURES_VERSION, rows._fingerprint, source.request, source.cache, unwanted
    if not rows.cache_files:
        return text_hash(repr(settings), 32)
    resolver = source.resolver
    videos = Selection(resolver.reader).narrow(video_ids=rows.unique("video_id")).records()
    resolver.listing.add(video.identity for video in videos)
    note_pictures(Path(rows.cache_files[0]["filename"]), (video.identity for video in videos))
    return text_hash(repr((settings, list(map(resolver.signature, videos)))), 32)


def _decode_batch(source: RowFrames, batch: Batch) -> Batch:
    if not (addresses := batch.get("frames")) or not isinstance(addresses[0], dict):
        return batch
    spans = spans_of(source.name, {key: [address[key] for address in addresses] for key in addresses[0]})
    order = sorted(range(len(spans)), key=lambda place: spans[place][:2])
    found: list[Any] = [None] * len(spans)
    for place, frames in zip(order, source.read([spans[place] for place in order]), strict=True):
        if isinstance(frames, Exception):
            raise frames
        found[place] = frames
    return batch | _columns(found)


def _columns(found: Sequence[Frames]) -> Batch:
    return {"frames": [frames.data for frames in found], "frame_seconds": [frames.seconds for frames in found]}


class FrameStream(Stream):
    """A stream whose ``shuffle`` and ``skip`` act before decoding, so that no buffer holds pictures."""

    def __init__(self, rows: Stream, source: RowFrames, unwanted: Sequence[str], skipped: Counter[str] | None) -> None:
        """``skipped`` counts the rows left out, by video. Without it, a missing video raises."""
        self._parts = rows, source, unwanted, skipped
        self.skipped = Counter() if skipped is None else skipped
        features = None
        if isinstance(size := source.request.size, tuple):
            features = datasets.Features({name: kind for name, kind in rows.features.items() if name not in unwanted})
            features["frames"] = datasets.Array4D((None, size[1], size[0], 3), "uint8")
            features["frame_seconds"] = datasets.List(datasets.Value("float64"))
        planned = rows.map(functools.partial(_plan_batch, source), batched=True, batch_size=_PLANNED_ROWS)
        stream = planned.map(
            functools.partial(_deliver, skipped),
            batched=True,
            batch_size=1,
            features=features,
            remove_columns=list(unwanted),
        )
        super().__init__(stream._ex_iterable, stream.info, stream.split)
        self._snapshot = rows._snapshot

    def shuffle(self, *arguments: Any, **options: Any) -> FrameStream:
        return FrameStream(self._parts[0].shuffle(*arguments, **options), *self._parts[1:])

    def reshard(self) -> FrameStream:
        return FrameStream(self._parts[0].reshard(), *self._parts[1:])

    def skip(self, n: int) -> Any:
        # Where rows may be left out, their number is only known after decoding.
        return FrameStream(self._parts[0].skip(n), *self._parts[1:]) if self._parts[3] is None else super().skip(n)


class _Plan:
    """Some rows of a stream. Once the first is asked for, the others are decoded in the background."""

    def __init__(self, source: RowFrames, spans: Sequence[RowSpan]) -> None:
        self.source, self.spans = source, spans
        self._ahead: Generator[Frames | Exception] | None = None
        self._next = -1
        self._video: VideoRecord | None = None

    def take(self, place: int) -> Frames | Exception:
        source = self.source
        # A resumed stream starts in the middle.
        if place != self._next or self._ahead is None:
            _refuse_to_upload()
            self._ahead = in_order(
                [source.read(self.spans[place:])], threads=1, depth=_ROWS_AHEAD[source.name], join=False
            )
        self._next, frames = place + 1, next(self._ahead)
        if self._next == len(self.spans):
            self._ahead.close()
        try:
            # It may have been taken down since it was decoded.
            if not isinstance(frames, Exception):
                if not self._video or self._video.video_id != self.spans[place].video_id:
                    self._video = source.resolver.record(self.spans[place].video_id)
                source.resolver.serve(self._video, fetch=False)
        except NO_PICTURES as error:
            return error
        return frames


def _plan_batch(source: RowFrames, batch: Batch) -> Batch:
    plan = _Plan(source, spans_of(source.name, batch))
    return {"frames": [functools.partial(_take, plan, place) for place in range(len(plan.spans))]}


def _take(plan: _Plan, place: int) -> tuple[str, Frames | Exception]:
    return plan.spans[place].video_id, plan.take(place)


def _deliver(skipped: Counter[str] | None, batch: Batch) -> Batch:
    video_id, frames = batch["frames"][0]()
    if not isinstance(frames, Exception):
        return _columns([frames])
    no_row: Batch = {name: [] for name in (*batch, *_columns([]))}
    if isinstance(frames, VideoTakenDown):
        return no_row
    if skipped is None:
        raise frames
    skipped[video_id] += 1
    if skipped[video_id] == 1:
        warnings.warn(f"Videos left out so far: {len(skipped):,}. The latest: {frames}", stacklevel=1)
    return no_row


def _refuse_to_upload() -> None:
    # After a `map`, a stream is no longer ours, and nothing else tells that it is being pushed.
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_name.startswith(("push_to_hub", "_push_parquet_shards")):
            raise InvalidInput(
                "Pushing this stream would upload the videos' pictures. Load it without frames= or fps=."
            )
