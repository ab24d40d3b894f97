"""A span of sound, as an array."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import numpy.typing as npt

from kairos_datasets.checks import whole_number
from kairos_datasets.errors import InvalidInput, UnreadableVideo
from kairos_datasets.media.frames.plan import plan
from kairos_datasets.media.frames.sampling import clip_span
from kairos_datasets.media.packets.container import MPEG_FORMATS, Demuxer, Packet
from kairos_datasets.media.packets.mpeg_timing import LONGEST_STEP_S
from kairos_datasets.media.packets.probe import probe
from kairos_datasets.media.packets.timing import Piece
from kairos_datasets.media.packets.track import VideoTrack

# Decoders and the resampler need some sound before their output is right.
_RUN_UP_S = 1
_SHORTEST_GAP_S = 0.25
_MOST_SAMPLES = 4 << 30


class Sound(NamedTuple):
    data: npt.NDArray[np.float32]
    """Samples from -1 to 1; as channels, samples if there are two channels."""
    sample_rate: int


def read_sound(
    path: str | os.PathLike[str],
    start: float = 0,
    end: float | None = None,
    *,
    sample_rate: int = 16_000,
    channels: int = 1,
) -> Sound:
    """The sound of a file from ``start`` to ``end``, in seconds from its first frame. Gaps are silence."""
    return sound_of(Path(path).expanduser(), start, end, sample_rate, channels)


def sound_of(
    path: Path,
    start: float,
    end: float | None,
    sample_rate: int,
    channels: int,
    offset_s: float = 0,
    duration: float | None = None,
) -> Sound:
    """``offset_s`` and ``duration`` make a window on the file."""
    rate, channels = whole_number("sample_rate", sample_rate, 384_000), whole_number("channels", channels, 2)
    with Demuxer(path, "audio") as demuxer:
        stream = demuxer.stream
        pieces: Sequence[Piece] = ()
        first_s = float((stream.start_time or 0) * stream.time_base)
        stated_s = float((stream.duration or 0) * stream.time_base)
        has_video = any(not s.disposition & s.disposition.attached_pic for s in demuxer.container.streams.video)
        if has_video:
            with VideoTrack(path) as track:
                origin_s, length_s = track.origin * track.tick_s, track.duration
                start, end = clip_span(start, end, duration or length_s - offset_s, path)
                track.check_intact(offset_s + end)
                pieces = track.pieces
            if demuxer.format in MPEG_FORMATS:
                # FFmpeg only guesses it, from the last timestamp.
                stated_s = 0
        else:
            origin_s = first_s
            start, end = clip_span(start, end, duration or (stated_s or probe(path, "audio").duration) - offset_s, path)
        if (count := round((end - start) * rate)) * channels > _MOST_SAMPLES:
            raise InvalidInput(f"{end - start:g} s of {path} would take over 16 GiB. Ask for a shorter span.")
        from_s = origin_s + offset_s + start
        packets = _packets_from(demuxer, from_s - _RUN_UP_S, pieces)
        if has_video:
            packets = _without_losses(packets, demuxer, from_s, from_s + end - start)
        # The resampler trims and pads by the timestamps, so that its first sample lies a whole run-up before the span.
        options = {
            "async": "1",
            "first_pts": str(round((from_s - _RUN_UP_S) * stream.cctx.sample_rate)),
            "rematrix_maxval": "1",
        }
        if demuxer.format in MPEG_FORMATS:
            # By default it would let the sound slip by 0.1 s at a join or a cut.
            options["min_hard_comp"] = "0.01"
        # No decoder gives this format. Given its own, the resampler would pass the sound on untrimmed.
        resampler = av.AudioResampler("dblp", "mono" if channels == 1 else "stereo", rate, options=options)
        data, place = np.zeros((channels, count), np.float32), -_RUN_UP_S * rate
        try:
            for frame in itertools.chain(_decoded(packets, demuxer, from_s), [None]):
                for block in resampler.resample(frame):
                    low, high = max(0, place), min(count, place + block.samples)
                    if low < high:
                        data[:, low:high] = block.to_ndarray()[:, low - place : high - place]
                    place += block.samples
                if place >= count:
                    break
            is_whole = place >= count or from_s + place / rate >= min(first_s, 0) + stated_s - 1
        except av.FFmpegError, ValueError:
            is_whole = False
        if not is_whole:
            raise UnreadableVideo(f"The sound of {path} is truncated or corrupt at {start + max(0, place) / rate:g} s")
    np.clip(data, -1, 1, out=data)
    return Sound(data[0] if channels == 1 else data, rate)


def _packets_from(demuxer: Demuxer, from_s: float, pieces: Sequence[Piece]) -> Iterator[Packet]:
    """Packets from about a time on the video's clock."""
    tick = int(from_s / demuxer.tick_s)
    if len(pieces) > 1:
        packets = _on_one_clock(demuxer, pieces)
    elif demuxer.format == "mpeg":
        # A seek in a program stream lands inside a packet, and the timestamps are off until the parser recovers.
        packets = _from_tick(demuxer, tick - int(_RUN_UP_S / demuxer.tick_s))
    else:
        return _from_tick(demuxer, tick)
    return itertools.dropwhile(lambda packet: packet.pts is None or packet.pts < tick, packets)


def _from_tick(demuxer: Demuxer, tick: int) -> Iterator[Packet]:
    if tick > (demuxer.stream.start_time or 0):
        packets = demuxer.from_tick(tick)
        if first := next(packets, None):
            return itertools.chain([first], packets)
    return demuxer.from_start()


def _on_one_clock(demuxer: Demuxer, pieces: Sequence[Piece]) -> Iterator[Packet]:
    """All packets of joined recordings, each shifted as the pictures of its own recording are."""
    piece = pieces[0]
    position = 0
    previous = None
    for packet in demuxer.from_start():
        position = packet.pos or position
        if packet.pts is not None:
            # Sound is not stored exactly beside its pictures, so its own jump says where a recording starts.
            if previous is None or not 0 <= (packet.pts - previous) * demuxer.tick_s <= LONGEST_STEP_S:
                piece = _nearest(pieces, position)
            previous = packet.pts
            packet.pts = packet.dts = packet.pts + piece.shift_ticks
        yield packet


def _nearest(pieces: Sequence[Piece], position: int) -> Piece:
    return min(pieces, key=lambda piece: abs(piece.position - position))


def _without_losses(packets: Iterable[Packet], demuxer: Demuxer, from_s: float, to_s: float) -> Iterator[Packet]:
    """A gap in the span is silence, unless the pictures of that time are lost too."""
    heard_until_s = from_s
    for packet in packets:
        if packet.pts is not None:
            start_s = packet.pts * demuxer.tick_s
            if start_s - heard_until_s > _SHORTEST_GAP_S and heard_until_s < to_s:
                _check_pictures(demuxer.path, (heard_until_s + min(start_s, to_s)) / 2)
            heard_until_s = max(heard_until_s, start_s + (packet.duration or 0) * demuxer.tick_s)
        yield packet


def _check_pictures(path: Path, clock_s: float) -> None:
    with VideoTrack(path) as track:
        tick = max(track.origin, int(clock_s / track.tick_s))
        if any(packet.is_corrupt for group in plan(track, [tick]) for packet in group.packets):
            raise UnreadableVideo(f"The sound of {path} is corrupt at {track.seconds(tick):g} s")


def _decoded(packets: Iterable[Packet], demuxer: Demuxer, from_s: float) -> Iterator[av.AudioFrame]:
    codec = demuxer.stream.cctx
    for packet in packets:
        try:
            yield from codec.decode(packet)
        except av.FFmpegError:
            # Damage before the span does no harm, and a stream that was cut starts with a fragment.
            if packet.pts is None or packet.pts * demuxer.tick_s >= from_s:
                raise
    yield from codec.decode(None)
