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
from kairos_datasets.media.frames.plan import KeyframeGroup, plan_groups
from kairos_datasets.media.frames.sampling import Pixels
from kairos_datasets.media.packets.container import Demuxer, Packet, tick_of
from kairos_datasets.media.packets.track import VideoTrack
from kairos_datasets.media.results import Frame

# Where an HEVC configuration record (hvcC) says how many temporal layers there are.
_HEVC_LAYERS_BYTE = 21


class TimedPicture(NamedTuple):
    """A decoded picture that has not been converted to RGB."""

    picture: av.VideoFrame
    tick: int


class _KeyframeNotEnough(Exception):
    """The frames after a keyframe could not be decoded from it, as with gradual refresh."""


def decode(
    track: VideoTrack, ticks: Sequence[int], shape: tuple[int, int], *, threads: int, frames_ahead: int
) -> Generator[Frame]:
    """The frames on screen at these ascending ticks. A frame that repeats is the same array each time.

    Each keyframe group that is being decoded keeps up to ``frames_ahead`` frames ready.
    """
    done = 0
    if track.has_true_timestamps:
        frames = _decode_groups(track, ticks, shape, threads=threads, frames_ahead=frames_ahead)
        with contextlib.suppress(_KeyframeNotEnough), contextlib.closing(frames):
            for frame in frames:
                done += 1
                yield frame
    if done < len(ticks):
        with Demuxer(track.path) as demuxer:
            decoder = _TrackDecoder(track, demuxer, shape, threads)
            yield from decoder.decode_from_start(ticks[done:])


def every_picture(track: VideoTrack, tick: int, threads: int) -> Generator[TimedPicture]:
    """All pictures with their ticks, from one that is on screen at ``tick`` or before."""
    with Demuxer(track.path) as demuxer:
        decoder = _TrackDecoder(track, demuxer, (1, 1), threads + 1)
        can_seek = track.has_true_timestamps and tick > track.origin
        if can_seek:
            for packets in track.approaches(tick):
                keyframe = next(packets, None)
                if not keyframe or not track.origin < tick_of(keyframe) <= tick:
                    continue
                if picture_of_keyframe(demuxer.stream.cctx, keyframe):
                    yield from decoder.pictures(itertools.chain([keyframe], packets), tick_of(keyframe))
                    return
        yield from decoder.pictures(track.packets(), track.origin)


def picture_of_keyframe(codec: av.VideoCodecContext, keyframe: Packet) -> av.VideoFrame | None:
    """Its picture, if that needs no other packet."""
    try:
        pictures = [*codec.decode(keyframe), *codec.decode(None)]
    except av.FFmpegError:
        pictures = []
    codec.flush_buffers()
    return next((picture for picture in pictures if _stands_alone(picture)), None)


def _stands_alone(picture: av.VideoFrame) -> bool:
    return picture.pict_type not in (PictureType.P, PictureType.B)


def _decode_groups(
    track: VideoTrack, ticks: Sequence[int], shape: tuple[int, int], *, threads: int, frames_ahead: int
) -> Generator[Frame]:
    """Decode only the keyframe groups that hold the frames, several at once if there are several."""
    planned = plan_groups(track, ticks)
    first_groups = list(itertools.islice(planned, 2 * threads))
    groups = itertools.chain(first_groups, planned)
    if threads == 1 or len(first_groups) == 1:
        decoder = _TrackDecoder(track, track, shape, threads)
        for group in groups:
            yield from decoder.decode_group(group)
        return

    # A few groups leave cores idle, which only FFmpeg's own threads can fill.
    codec_threads = min(threads, math.ceil(2 * threads / len(first_groups)))
    this_thread = threading.local()
    with contextlib.ExitStack() as demuxers:

        def decode_group(group: KeyframeGroup) -> Generator[Frame]:
            if not hasattr(this_thread, "decoder"):
                # The track's own codec will not do, as every seek resets it.
                demuxer = demuxers.enter_context(Demuxer(track.path))
                this_thread.decoder = _TrackDecoder(track, demuxer, shape, codec_threads)
            yield from this_thread.decoder.decode_group(group)

        jobs = (decode_group(group) for group in groups)
        yield from in_order(jobs, threads=threads, depth=frames_ahead)


def _can_skip_frames(codec: av.VideoCodecContext) -> bool:
    """Whether the frames that the codec calls "non-reference" can be left out without harming any other."""
    if codec.name != "hevc":
        return codec.name == "h264"
    # In HEVC with temporal layers, such a frame is still a reference for the layers above it.
    header = codec.extradata or b""
    is_configuration_record = len(header) > _HEVC_LAYERS_BYTE + 1 and header[0] == 1
    if not is_configuration_record:
        return False
    layer_count = (header[_HEVC_LAYERS_BYTE] >> 3) & 0b111
    return layer_count == 1


class _TrackDecoder:
    """Decodes packets of a track, and raises ``UnreadableVideo`` rather than give a wrong picture."""

    def __init__(
        self, track: VideoTrack, codec_owner: VideoTrack | Demuxer, shape: tuple[int, int], threads: int
    ) -> None:
        codec: av.VideoCodecContext = codec_owner.stream.cctx
        self._track = track
        self._codec = codec
        self._convert = Converter(track, shape)
        self._can_skip_frames = _can_skip_frames(codec)
        if codec.is_open:
            # An earlier read of the same track may have stopped halfway.
            codec.flush_buffers()
            return
        keep_in_forks(codec, owner=codec_owner)
        codec.thread_count = threads
        codec.thread_type = "AUTO"
        if codec.name == "hevc":
            # Otherwise it passes over damage without a word.
            codec.options = {"err_detect": "explode"}

    def decode_group(self, group: KeyframeGroup) -> Iterator[Frame]:
        """The wanted frames of a group. Raises ``_KeyframeNotEnough`` if some do not come out."""
        repeats = Counter(group.wanted_ticks)
        ticks = [tick_of(packet) for packet in group.packets]
        keyframe_tick = ticks[0]
        # A frame may rest on one that is shown later, so it waits until that has come out undamaged.
        release_ticks = dict(zip(ticks, itertools.accumulate(ticks, max), strict=True))
        awaited_ticks = deque(repeats)
        held_ticks = deque[int]()
        held_frames: dict[int, Frame] = {}
        # Pictures count only once the keyframe has come out whole. One that an edit list hides never comes out.
        is_past_keyframe = group.packets[0].is_discard
        latest_tick = keyframe_tick

        for packet in [*group.packets, None]:
            if self._can_skip_frames and packet:
                self._codec.skip_frame = "DEFAULT" if packet.pts in repeats else "NONREF"
            target_tick = awaited_ticks[0] if awaited_ticks else group.wanted_ticks[-1]
            for picture in self._decode(packet, target_tick, keyframe_tick):
                tick = picture.pts
                if is_past_keyframe and tick is not None:
                    if keyframe_tick <= tick < latest_tick:
                        raise self._damage(tick, "the timestamps are out of order")
                    latest_tick = max(latest_tick, tick)
                if tick == keyframe_tick and _stands_alone(picture):
                    is_past_keyframe = True

                if is_past_keyframe and awaited_ticks and tick == awaited_ticks[0]:
                    wanted_tick = awaited_ticks.popleft()
                    held_ticks.append(wanted_tick)
                    held_frames[wanted_tick] = self._to_frame(picture, wanted_tick)
                while held_ticks and (tick or 0) >= release_ticks[held_ticks[0]]:
                    released_tick = held_ticks.popleft()
                    yield from itertools.repeat(held_frames.pop(released_tick), repeats[released_tick])

        self._codec.flush_buffers()
        for held_tick in held_ticks:
            yield from itertools.repeat(held_frames[held_tick], repeats[held_tick])
        if awaited_ticks:
            raise _KeyframeNotEnough

    def decode_from_start(self, ticks: Sequence[int]) -> Iterator[Frame]:
        """The frames on screen at these ascending ticks, without trusting any keyframe but the first."""
        awaited_ticks = deque(ticks)
        pictures = self.pictures(self._track.packets(), self._track.origin)
        on_screen = next(pictures)
        for following in pictures:
            while awaited_ticks and awaited_ticks[0] < following.tick:
                awaited_ticks.popleft()
                yield self._to_frame(on_screen.picture, on_screen.tick)
            if not awaited_ticks:
                return
            on_screen = following
        # The last picture stays on screen.
        for _ in awaited_ticks:
            yield self._to_frame(on_screen.picture, on_screen.tick)

    def pictures(self, packets: Iterable[Packet], first_tick: int) -> Iterator[TimedPicture]:
        """Every picture from ``first_tick`` on. Each takes the earliest tick that no picture has yet."""
        track = self._track
        has_true_timestamps = track.has_true_timestamps
        unclaimed_ticks: list[int] = []
        last_tick = None
        for packet in self._with_flushes(packets):
            if packet and track.is_shown(packet):
                tick = tick_of(packet)
                # Several packets may make one picture.
                is_new = tick != last_tick and tick not in unclaimed_ticks
                if is_new and tick >= first_tick:
                    heapq.heappush(unclaimed_ticks, tick)

            target_tick = first_tick if last_tick is None else last_tick
            for picture in self._decode(packet, target_tick, first_tick):
                is_early_or_repeated = (picture.pts or 0) < first_tick or picture.pts == last_tick
                if not unclaimed_ticks or (has_true_timestamps and is_early_or_repeated):
                    continue
                last_tick = heapq.heappop(unclaimed_ticks)
                if has_true_timestamps and picture.pts != last_tick:
                    raise self._damage(last_tick, "frames are missing")
                yield TimedPicture(picture, last_tick)
        if unclaimed_ticks:
            raise self._damage(unclaimed_ticks[0], "frames are missing")

    def _with_flushes(self, packets: Iterable[Packet]) -> Iterator[Packet | None]:
        """None makes the decoder give up the pictures that it holds back."""
        for packet in packets:
            if self._track.restarts_at(packet):
                yield None
                self._codec.flush_buffers()
            yield packet
        yield None

    def _decode(self, packet: Packet | None, target_tick: int, first_tick: int) -> list[av.VideoFrame]:
        """Errors name ``target_tick``. Damage in pictures that are shown before ``first_tick`` does not count."""
        try:
            pictures = self._codec.decode(packet)
        except av.FFmpegError as error:
            raise self._damage(target_tick, str(error.strerror)) from None
        has_damaged_picture = any(picture.is_corrupt and (picture.pts or 0) >= first_tick for picture in pictures)
        if has_damaged_picture or (packet and packet.is_corrupt):
            raise self._damage(target_tick, "a picture is damaged")
        return pictures

    def _damage(self, tick: int, cause: str) -> UnreadableVideo:
        second = self._track.seconds(tick)
        return UnreadableVideo(f"{self._track.path} is corrupt: the frame at {second:g} s cannot be decoded ({cause})")

    def _to_frame(self, picture: av.VideoFrame, tick: int) -> Frame:
        return Frame(self._convert(picture), self._track.seconds(tick))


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
