"""A span of sound, as an array."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from kairos_datasets.checks import whole_number
from kairos_datasets.errors import InvalidInput, UnreadableVideo
from kairos_datasets.media.defaults import DEFAULT_CHANNELS, DEFAULT_SAMPLE_RATE_HZ
from kairos_datasets.media.frames.plan import plan_groups
from kairos_datasets.media.frames.sampling import clip_span
from kairos_datasets.media.packets.container import MPEG_FORMATS, Demuxer, Packet, is_cover_art
from kairos_datasets.media.packets.mpeg_timing import LONGEST_STEP_S
from kairos_datasets.media.packets.probe import probe
from kairos_datasets.media.packets.timing import Recording
from kairos_datasets.media.packets.track import VideoTrack
from kairos_datasets.media.results import Sound

# Decoders and the resampler need some sound before their output is right.
_RUN_UP_S = 1
_SHORTEST_GAP_S = 0.25
_HIGHEST_SAMPLE_RATE_HZ = 384_000
_MOST_SAMPLES = 4 << 30


class _Span(NamedTuple):
    """Where the wanted sound lies in its file."""

    start_s: float
    """From the start of the video, as the user counts."""
    length_s: float
    clock_start_s: float
    """By the file's own timestamps."""
    stated_length_s: float
    """What the header says of all the sound, or 0."""
    has_video: bool
    recordings: Sequence[Recording]


def read_sound(
    path: str | os.PathLike[str],
    start: float = 0,
    end: float | None = None,
    *,
    sample_rate: int = DEFAULT_SAMPLE_RATE_HZ,
    channels: int = DEFAULT_CHANNELS,
) -> Sound:
    """Read a span of the sound of a video or sound file. Gaps in the sound come as silence.

    Args:
        path: The file.
        start: Where the span starts, in seconds from the first frame, or from the first sample if there is no video.
        end: Where the span ends. By default, at the end of the file.
        sample_rate: How many samples a second to give, up to 384,000.
        channels: 1 for mono, or 2 for stereo.

    Returns:
        The samples as float32, and their rate.

    Raises:
        InvalidInput: An argument is wrong, the span holds nothing of the file, or the array would take over 16 GiB.
        UnreadableVideo: The file is missing, has no sound, or is damaged within the span.
    """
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
    """Like ``read_sound``, for a video that starts at ``offset_s`` in its file and lasts ``duration`` seconds."""
    sample_rate = whole_number("sample_rate", sample_rate, _HIGHEST_SAMPLE_RATE_HZ)
    channels = whole_number("channels", channels, 2)
    with Demuxer(path, "audio") as demuxer:
        span = _locate_span(demuxer, start, end, offset_s=offset_s, duration_s=duration)
        return _read_span(demuxer, span, sample_rate=sample_rate, channels=channels)


def _locate_span(
    demuxer: Demuxer, start: float, end: float | None, *, offset_s: float, duration_s: float | None
) -> _Span:
    path = demuxer.path
    stated_length_s = float((demuxer.stream.duration or 0) * demuxer.stream.time_base)
    has_video = not all(is_cover_art(stream) for stream in demuxer.container.streams.video)
    if has_video:
        with VideoTrack(path) as track:
            origin_s = track.origin * track.tick_s
            start, end = clip_span(start, end, duration_s or track.duration - offset_s, path)
            track.check_intact(offset_s + end)
            recordings = track.recordings
        if demuxer.format in MPEG_FORMATS:
            # FFmpeg only guesses it, from the last timestamp.
            stated_length_s = 0
    else:
        origin_s = _first_sample_s(demuxer)
        if not duration_s:
            file_length_s = stated_length_s or probe(path, "audio").duration
            duration_s = file_length_s - offset_s
        start, end = clip_span(start, end, duration_s, path)
        recordings = ()
    return _Span(
        start_s=start,
        length_s=end - start,
        clock_start_s=origin_s + offset_s + start,
        stated_length_s=stated_length_s,
        has_video=has_video,
        recordings=recordings,
    )


def _first_sample_s(demuxer: Demuxer) -> float:
    return float((demuxer.stream.start_time or 0) * demuxer.stream.time_base)


def _read_span(demuxer: Demuxer, span: _Span, *, sample_rate: int, channels: int) -> Sound:
    sample_count = round(span.length_s * sample_rate)
    if sample_count * channels > _MOST_SAMPLES:
        raise InvalidInput(f"{span.length_s:g} s of {demuxer.path} would take over 16 GiB. Ask for a shorter span.")

    run_up_start_s = span.clock_start_s - _RUN_UP_S
    packets = _packets_from(demuxer, run_up_start_s, span.recordings)
    if span.has_video:
        packets = _checked_for_losses(packets, demuxer, span)
    frames = _decoded(packets, demuxer, span.clock_start_s)
    resampler = _resampler(demuxer, run_up_start_s, sample_rate=sample_rate, channels=channels)

    samples = np.zeros((channels, sample_count), np.float32)
    # Where the next block belongs in the samples. The run-up lies before them.
    position = -_RUN_UP_S * sample_rate
    try:
        for frame in itertools.chain(frames, [None]):
            for block in resampler.resample(frame):
                first = max(0, position)
                stop = min(sample_count, position + block.samples)
                if first < stop:
                    samples[:, first:stop] = block.to_ndarray()[:, first - position : stop - position]
                position += block.samples
            if position >= sample_count:
                break
    except av.FFmpegError, ValueError:
        is_whole = False
    else:
        # Sound may end before the pictures do, but not well before its own header says.
        reached_s = span.clock_start_s + position / sample_rate
        stated_end_s = min(_first_sample_s(demuxer), 0) + span.stated_length_s
        is_whole = position >= sample_count or reached_s >= stated_end_s - 1
    if not is_whole:
        second = span.start_s + max(0, position) / sample_rate
        raise UnreadableVideo(f"The sound of {demuxer.path} is truncated or corrupt at {second:g} s")

    np.clip(samples, -1, 1, out=samples)
    return Sound(samples[0] if channels == 1 else samples, sample_rate)


def _resampler(demuxer: Demuxer, from_s: float, *, sample_rate: int, channels: int) -> av.AudioResampler:
    """It trims and pads by the timestamps, so that its first sample is the one at ``from_s``."""
    first_sample = round(from_s * demuxer.stream.cctx.sample_rate)
    options = {"async": "1", "first_pts": str(first_sample), "rematrix_maxval": "1"}
    if demuxer.format in MPEG_FORMATS:
        # By default it would let the sound slip by 0.1 s at a join or a cut.
        options["min_hard_comp"] = "0.01"
    layout = "mono" if channels == 1 else "stereo"
    # No decoder gives this format. Given the decoder's own, the resampler would pass the sound on untrimmed.
    return av.AudioResampler("dblp", layout, sample_rate, options=options)


def _packets_from(demuxer: Demuxer, from_s: float, recordings: Sequence[Recording]) -> Iterator[Packet]:
    """Packets from about a time on the video's clock."""
    tick = int(from_s / demuxer.tick_s)
    if len(recordings) > 1:
        packets = _on_one_clock(demuxer, recordings)
    elif demuxer.format == "mpeg":
        # A seek in a program stream lands inside a packet, and the timestamps are off until the parser recovers.
        packets = _seek(demuxer, tick - int(_RUN_UP_S / demuxer.tick_s))
    else:
        return _seek(demuxer, tick)
    return itertools.dropwhile(lambda packet: packet.pts is None or packet.pts < tick, packets)


def _seek(demuxer: Demuxer, tick: int) -> Iterator[Packet]:
    """Packets from about this tick, or from the start if seeking fails."""
    if tick > (demuxer.stream.start_time or 0):
        packets = demuxer.from_tick(tick)
        if first := next(packets, None):
            return itertools.chain([first], packets)
    return demuxer.from_start()


def _on_one_clock(demuxer: Demuxer, recordings: Sequence[Recording]) -> Iterator[Packet]:
    """All packets of joined recordings, each shifted as the pictures of its own recording are."""
    recording = recordings[0]
    position = 0
    previous_tick = None
    for packet in demuxer.from_start():
        position = packet.pos or position
        tick = packet.pts
        if tick is not None:
            # Sound is not stored exactly beside its pictures, so its own jump says where a recording starts.
            if previous_tick is None or not 0 <= (tick - previous_tick) * demuxer.tick_s <= LONGEST_STEP_S:
                recording = _starting_nearest(recordings, position)
            previous_tick = tick
            packet.pts = packet.dts = tick + recording.shift_ticks
        yield packet


def _starting_nearest(recordings: Sequence[Recording], position: int) -> Recording:
    return min(recordings, key=lambda recording: abs(recording.position - position))


def _checked_for_losses(packets: Iterable[Packet], demuxer: Demuxer, span: _Span) -> Iterator[Packet]:
    """A gap in the span is silence, unless the pictures of that time are lost too."""
    heard_until_s = span.clock_start_s
    span_end_s = span.clock_start_s + span.length_s
    for packet in packets:
        if packet.pts is not None:
            packet_start_s = packet.pts * demuxer.tick_s
            if packet_start_s - heard_until_s > _SHORTEST_GAP_S and heard_until_s < span_end_s:
                gap_end_s = min(packet_start_s, span_end_s)
                _check_pictures(demuxer.path, (heard_until_s + gap_end_s) / 2)
            packet_end_s = packet_start_s + (packet.duration or 0) * demuxer.tick_s
            heard_until_s = max(heard_until_s, packet_end_s)
        yield packet


def _check_pictures(path: Path, clock_s: float) -> None:
    with VideoTrack(path) as track:
        tick = max(track.origin, int(clock_s / track.tick_s))
        for group in plan_groups(track, [tick]):
            if any(packet.is_corrupt for packet in group.packets):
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
