"""The default decoder. It decodes as little as the frames asked for allow, on all cores."""

import contextlib
import heapq
import itertools
import math
import threading
from collections import Counter, deque
from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

import av
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from kairos_datasets.ahead import in_order
from kairos_datasets.errors import UnreadableVideo
from kairos_datasets.media.frames.plan import Group, plan
from kairos_datasets.media.frames.sampling import Pixels
from kairos_datasets.media.frames.track import Packet, Track
from kairos_datasets.media.probe import only_stream, open_media


class Frame(NamedTuple):
    data: Pixels
    """RGB, as height, width, 3."""
    second: float
    """When this frame really appears, which is at or before the time asked for."""

    def __repr__(self) -> str:
        return f"Frame(data: {self.data.shape}, second: {self.second:g})"


class _NotShown(Exception):
    """A keyframe did not suffice for the frames after it, as with gradual refresh."""


def stands_alone(picture: av.VideoFrame) -> bool:
    return picture.pict_type not in (PictureType.P, PictureType.B)


def decode(
    track: Track, ticks: Sequence[int], shape: tuple[int, int], *, threads: int, depth: int
) -> Generator[Frame, None, None]:
    """The frames on screen at these ascending ticks. A frame that repeats is the same array each time."""
    done = 0
    if track.has_true_timestamps:
        with (
            contextlib.suppress(_NotShown),
            contextlib.closing(_planned(track, ticks, shape, threads, depth)) as frames,
        ):
            for frame in frames:
                done += 1
                yield frame
    if done < len(ticks):
        with open_media(track.path) as container:
            yield from _Decoder(track, only_stream(container, "video", track.path).cctx, shape).straight(ticks[done:])


def _planned(
    track: Track, ticks: Sequence[int], shape: tuple[int, int], threads: int, depth: int
) -> Generator[Frame, None, None]:
    groups = plan(track, ticks)
    first = [*itertools.islice(groups, 2 * threads)]
    # A few groups leave cores idle, which only FFmpeg's own threads can fill.
    inner_threads = min(threads, math.ceil(2 * threads / len(first)))
    if threads == 1 or len(first) == 1:
        decoder = _Decoder(track, track.stream.cctx, shape, threads)
        for group in itertools.chain(first, groups):
            yield from decoder.group(group)
        return
    own = threading.local()
    with contextlib.ExitStack() as stack:

        def job(group: Group) -> Generator[Frame, None, None]:
            if not hasattr(own, "decoder"):
                # The track's own codec will not do, as every seek resets it.
                container = stack.enter_context(open_media(track.path))
                codec = only_stream(container, "video", track.path).cctx
                own.decoder = _Decoder(track, codec, shape, inner_threads)
            yield from own.decoder.group(group)

        yield from in_order(map(job, itertools.chain(first, groups)), threads=threads, depth=depth)


class _Decoder:
    def __init__(self, track: Track, codec: av.VideoCodecContext, shape: tuple[int, int], threads: int = 1) -> None:
        self._track, self._codec, self._reformatter = track, codec, VideoReformatter()
        self._width, self._height = track.turned(shape)
        codec.thread_count, codec.thread_type = threads, "AUTO"
        if codec.name == "hevc":
            # Otherwise it passes over damage without a word.
            codec.options = {"err_detect": "explode"}
        # In HEVC with temporal layers, a "non-reference" frame is still a reference for the layers above it.
        header = codec.extradata or b""
        has_one_layer = len(header) > 22 and header[0] == 1 and header[21] >> 3 & 7 == 1
        self._skips = codec.name == "h264" or (codec.name == "hevc" and has_one_layer)

    def group(self, group: Group) -> Iterator[Frame]:
        track, repeats = self._track, Counter(group.wanted)
        ticks = [track.tick_of(packet) for packet in group.packets]
        # A frame may rest on one that is shown later, so it waits until that has come out undamaged.
        horizons = dict(zip(ticks, itertools.accumulate(ticks, max), strict=True))
        due, ready = deque(repeats), deque[tuple[int, Frame]]()
        is_clean = group.packets[0].is_discard
        for packet in [*group.packets, None]:
            if self._skips and packet:
                self._codec.skip_frame = "DEFAULT" if packet.pts in repeats else "NONREF"
            for picture in self._decode(packet, due[0] if due else group.wanted[-1], ticks[0]):
                is_clean |= picture.pts == ticks[0] and stands_alone(picture)
                if is_clean and due and picture.pts == due[0]:
                    ready.append((due[0], self._convert(picture, due.popleft())))
                while ready and (picture.pts or 0) >= horizons[ready[0][0]]:
                    yield from [ready[0][1]] * repeats[ready.popleft()[0]]
        self._codec.flush_buffers()
        for tick, frame in ready:
            yield from [frame] * repeats[tick]
        if due:
            raise _NotShown

    def straight(self, ticks: Sequence[int]) -> Iterator[Frame]:
        """Decode everything from the start, trusting no keyframe."""
        track, due = self._track, deque(ticks)
        sent: list[int] = []
        shown: tuple[av.VideoFrame, int] | None = None
        for packet in itertools.chain(track.packets(), [None]):
            if packet and not packet.is_discard and (tick := track.tick_of(packet)) >= track.origin:
                heapq.heappush(sent, tick)
            for picture in self._decode(packet, due[0], track.origin):
                if not sent or (track.has_true_timestamps and (picture.pts or 0) < track.origin):
                    continue
                tick = heapq.heappop(sent)
                while shown and due and due[0] < tick:
                    yield self._convert(*shown)
                    due.popleft()
                if not due:
                    return
                if track.has_true_timestamps and picture.pts != tick:
                    raise self._damage(due[0], "frames are missing")
                shown = picture, tick
        for tick in due:
            if not shown or (sent and tick >= sent[0]):
                raise self._damage(tick, "frames are missing")
            yield self._convert(*shown)

    def _decode(self, packet: Packet | None, target: int, first: int) -> list[av.VideoFrame]:
        try:
            pictures = self._codec.decode(packet)
        except av.FFmpegError as error:
            raise self._damage(target, str(error.strerror)) from None
        if (packet and packet.is_corrupt) or any(p.is_corrupt and (p.pts or 0) >= first for p in pictures):
            raise self._damage(target, "a picture is damaged")
        return pictures

    def _damage(self, tick: int, cause: str) -> UnreadableVideo:
        track = self._track
        return UnreadableVideo(
            f"{track.path} is corrupt: the frame at {track.seconds(tick):g} s cannot be decoded ({cause})"
        )

    def _convert(self, picture: av.VideoFrame, tick: int) -> Frame:
        rgb = self._reformatter.reformat(
            picture, self._width, self._height, "rgb24", src_color_range=picture.color_range, threads=1
        )
        pixels: Pixels = rgb.to_ndarray(copy=True if rgb is picture else None)  # type: ignore[assignment]
        return Frame(self._track.upright(pixels), self._track.seconds(tick))
