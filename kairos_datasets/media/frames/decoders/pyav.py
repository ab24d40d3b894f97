"""The default decoder. It decodes as little as the frames asked for allow, on all cores."""

import contextlib
import heapq
import itertools
import math
import threading
from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import NamedTuple

import av
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from kairos_datasets.ahead import in_order, keep_in_forks
from kairos_datasets.errors import UnreadableVideo
from kairos_datasets.media.frames.colour import to_rgb
from kairos_datasets.media.frames.plan import Group, plan
from kairos_datasets.media.frames.sampling import Pixels
from kairos_datasets.media.packets.container import Demuxer, Packet, tick_of
from kairos_datasets.media.packets.track import VideoTrack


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
    track: VideoTrack, ticks: Sequence[int], shape: tuple[int, int], *, threads: int, depth: int
) -> Generator[Frame]:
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
        with Demuxer(track.path) as spare:
            yield from _Decoder(track, spare, shape, threads).straight(ticks[done:])


def _planned(
    track: VideoTrack, ticks: Sequence[int], shape: tuple[int, int], threads: int, depth: int
) -> Generator[Frame]:
    groups = plan(track, ticks)
    first = [*itertools.islice(groups, 2 * threads)]
    # A few groups leave cores idle, which only FFmpeg's own threads can fill.
    inner_threads = min(threads, math.ceil(2 * threads / len(first)))
    if threads == 1 or len(first) == 1:
        decoder = _Decoder(track, track, shape, threads)
        for group in itertools.chain(first, groups):
            yield from decoder.group(group)
        return
    own = threading.local()
    with contextlib.ExitStack() as stack:

        def job(group: Group) -> Generator[Frame]:
            if not hasattr(own, "decoder"):
                # The track's own codec will not do, as every seek resets it.
                spare = stack.enter_context(Demuxer(track.path))
                own.decoder = _Decoder(track, spare, shape, inner_threads)
            yield from own.decoder.group(group)

        yield from in_order(map(job, itertools.chain(first, groups)), threads=threads, depth=depth)


class _Decoder:
    def __init__(
        self, track: VideoTrack, source: VideoTrack | Demuxer, shape: tuple[int, int], threads: int = 1
    ) -> None:
        """It uses the codec of ``source``."""
        codec: av.VideoCodecContext = source.stream.cctx
        self._track = track
        self._codec = codec
        self._converter = Converter(track, shape)
        if codec.is_open:
            # An earlier read of the same track may have stopped halfway.
            codec.flush_buffers()
        else:
            keep_in_forks(codec, owner=source)
            codec.thread_count, codec.thread_type = threads, "AUTO"
            if codec.name == "hevc":
                # Otherwise it passes over damage without a word.
                codec.options = {"err_detect": "explode"}
        # In HEVC with temporal layers, a "non-reference" frame is still a reference for the layers above it.
        header = codec.extradata or b""
        has_one_layer = len(header) > 22 and header[0] == 1 and header[21] >> 3 & 7 == 1
        self._skips = codec.name == "h264" or (codec.name == "hevc" and has_one_layer)

    def group(self, group: Group) -> Iterator[Frame]:
        repeats = Counter(group.wanted)
        ticks = [tick_of(packet) for packet in group.packets]
        # A frame may rest on one that is shown later, so it waits until that has come out undamaged.
        horizons = dict(zip(ticks, itertools.accumulate(ticks, max), strict=True))
        due, ready = deque(repeats), deque[tuple[int, Frame]]()
        is_clean = group.packets[0].is_discard
        latest = ticks[0]
        for packet in [*group.packets, None]:
            if self._skips and packet:
                self._codec.skip_frame = "DEFAULT" if packet.pts in repeats else "NONREF"
            for picture in self._decode(packet, due[0] if due else group.wanted[-1], ticks[0]):
                if is_clean and picture.pts is not None:
                    if ticks[0] <= picture.pts < latest:
                        raise self._damage(picture.pts, "the timestamps are out of order")
                    latest = max(latest, picture.pts)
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
        due, pictures = deque(ticks), self.pictures(self._track.packets(), self._track.origin)
        shown = next(pictures)
        for following in itertools.chain(pictures, [None]):
            while due and (following is None or due[0] < following[1]):
                yield self._convert(*shown)
                due.popleft()
            if not due or following is None:
                return
            shown = following

    def pictures(self, packets: Iterable[Packet], first: int) -> Iterator[tuple[av.VideoFrame, int]]:
        """Every picture from the tick ``first`` on, with its tick."""
        track = self._track
        pending: list[int] = []
        tick = None
        for packet in self._with_flushes(packets):
            due = tick_of(packet) if packet and track.is_shown(packet) else None
            # Several packets may make one picture.
            if due is not None and due >= first and due != tick and due not in pending:
                heapq.heappush(pending, due)
            for picture in self._decode(packet, first if tick is None else tick, first):
                is_spare = track.has_true_timestamps and ((picture.pts or 0) < first or picture.pts == tick)
                if pending and not is_spare:
                    tick = heapq.heappop(pending)
                    if track.has_true_timestamps and picture.pts != tick:
                        raise self._damage(tick, "frames are missing")
                    yield picture, tick
        if pending:
            raise self._damage(pending[0], "frames are missing")

    def _with_flushes(self, packets: Iterable[Packet]) -> Iterator[Packet | None]:
        """None makes the decoder give up the pictures that it holds back."""
        for packet in packets:
            if self._track.restarts_at(packet):
                yield None
                self._codec.flush_buffers()
            yield packet
        yield None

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
        return Frame(self._converter(picture), self._track.seconds(tick))


class Converter:
    """Turns decoded pictures into upright RGB of one (width, height)."""

    def __init__(self, track: VideoTrack, shape: tuple[int, int], interpolation: str = "BILINEAR") -> None:
        self._track = track
        self._shape = shape
        self._stored_shape = track.geometry.stored_shape(shape)
        self._reformatter = VideoReformatter()
        self._interpolation = interpolation

    def __call__(self, picture: av.VideoFrame) -> Pixels:
        try:
            pixels = to_rgb(picture, self._stored_shape, self._reformatter, self._interpolation)
        except av.FFmpegError as error:
            path = self._track.path
            raise UnreadableVideo(f"The colours of {path} cannot be converted to RGB ({error.strerror})") from None
        return self._track.geometry.on_screen(pixels, self._shape)


def picture_of_keyframe(codec: av.VideoCodecContext, keyframe: Packet) -> av.VideoFrame | None:
    """Its picture, if that needs no other packet."""
    try:
        pictures = [*codec.decode(keyframe), *codec.decode(None)]
    except av.FFmpegError:
        pictures = []
    codec.flush_buffers()
    return next(filter(stands_alone, pictures), None)


def every_picture(track: VideoTrack, tick: int, threads: int) -> Generator[tuple[av.VideoFrame, int]]:
    """All pictures with their ticks, from one that is on screen at ``tick`` or before."""
    with Demuxer(track.path) as spare:
        codec = spare.stream.cctx
        decoder = _Decoder(track, spare, (1, 1), threads + 1)
        for packets in track.approaches(tick) if track.has_true_timestamps and tick > track.origin else ():
            keyframe = next(packets, None)
            if keyframe and track.origin < tick_of(keyframe) <= tick and picture_of_keyframe(codec, keyframe):
                yield from decoder.pictures(itertools.chain([keyframe], packets), tick_of(keyframe))
                return
        yield from decoder.pictures(track.packets(), track.origin)
