"""Measuring what media files really hold."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.errors import UnreadableVideo
from kairos_datasets.media.packets.container import MPEG_FORMATS, Demuxer, Packet, StreamType, open_media, tick_of
from kairos_datasets.media.packets.index import needs_index
from kairos_datasets.media.packets.timing import has_variable_rate
from kairos_datasets.media.packets.track import VideoTrack


@dataclass(frozen=True)
class StreamFacts:
    duration: float
    """In seconds. It is measured from the packets, since a truncated file still states its full length."""
    stated_duration_s: float | None
    longest_gap_s: float
    """In a stream that is otherwise regular. Where the rate varies, a gap is only a still picture."""
    codec: str


def has_sound_track(path: Path) -> bool:
    with open_media(path) as container:
        return bool(container.streams.audio)


def quick_duration(path: Path) -> float:
    """The seconds that an MP4's header states for its video. Other headers mislead, so those files are measured."""
    with Demuxer(path) as demuxer:
        has_reliable_header = demuxer.format == "mov" and not needs_index(demuxer)
        stated_s = _stated_duration_s(demuxer)
    if has_reliable_header and stated_s:
        return stated_s
    with VideoTrack(path) as track:
        return round(track.measured_duration, 6)


def probe(path: Path, stream_type: StreamType = "video") -> StreamFacts:
    """Read one stream's packets to the end, without decoding them."""
    with Demuxer(path, stream_type) as demuxer:
        if stream_type == "video" and demuxer.format in MPEG_FORMATS:
            with VideoTrack(path) as track:
                starts_s, end_s = _packet_times(track.packets(), demuxer)
        else:
            starts_s, end_s = _packet_times(demuxer.from_start(), demuxer)

        if stream_type == "video":
            # The same measure as frames are read by.
            with VideoTrack(path) as track:
                duration_s = track.measured_duration
        else:
            duration_s = end_s - float(starts_s[0])
        return StreamFacts(
            duration=round(duration_s, 6),
            stated_duration_s=_stated_duration_s(demuxer),
            longest_gap_s=_longest_gap_s(np.diff(starts_s)),
            codec=demuxer.codec_name,
        )


def _stated_duration_s(demuxer: Demuxer) -> float | None:
    if demuxer.format in MPEG_FORMATS or not demuxer.stream.duration:
        return None
    return float(demuxer.stream.duration * demuxer.stream.time_base)


def _packet_times(packets: Iterable[Packet], demuxer: Demuxer) -> tuple[Floats, float]:
    """The ascending seconds at which packets start, and the second at which the last one ends."""
    start_ticks: list[int] = []
    end_ticks: list[int] = []
    for packet in packets:
        if packet.is_corrupt:
            raise UnreadableVideo(f"{demuxer.path} is truncated or corrupt after {len(start_ticks)} packets")
        has_timestamp = packet.pts is not None or packet.dts is not None
        if has_timestamp and not packet.is_discard:
            tick = tick_of(packet)
            start_ticks.append(tick)
            end_ticks.append(tick + (packet.duration or 0))
    if not start_ticks:
        raise UnreadableVideo(f"{demuxer.path} has an empty {demuxer.stream_type} stream")
    return np.unique(start_ticks) * demuxer.tick_s, max(end_ticks) * demuxer.tick_s


def _longest_gap_s(steps_s: Floats) -> float:
    # Packets' own durations are no help: FFmpeg stretches them over a hole.
    if not len(steps_s) or has_variable_rate(steps_s):
        return 0.0
    return float(steps_s.max() - np.median(steps_s))
