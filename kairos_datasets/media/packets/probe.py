"""Measuring what media files really hold."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.errors import UnreadableVideo
from kairos_datasets.media.packets.container import MPEG_FORMATS, Demuxer, Packet, open_media, tick_of
from kairos_datasets.media.packets.index import needs_index
from kairos_datasets.media.packets.timing import has_variable_rate
from kairos_datasets.media.packets.track import VideoTrack

__all__ = ["MediaInfo", "has_sound_track", "open_media", "probe", "quick_duration"]


@dataclass(frozen=True)
class MediaInfo:
    duration: float
    """Measured from the packets, since a truncated file still states its full length."""
    stated_duration: float | None
    longest_gap_s: float
    """In a stream that is otherwise regular. Where the rate varies, a gap is only a still picture."""
    codec: str


def has_sound_track(path: Path) -> bool:
    with open_media(path) as container:
        return bool(container.streams.audio)


def quick_duration(path: Path) -> float:
    """The duration that an MP4's header states for its video. Other headers mislead, so those files are measured."""
    with Demuxer(path) as demuxer:
        if demuxer.format == "mov" and not needs_index(demuxer) and (stated_s := _stated_s(demuxer)):
            return stated_s
    with VideoTrack(path) as track:
        return round(track.measured_duration, 6)


def probe(path: Path, kind: str = "video") -> MediaInfo:
    """Read one stream's packets to the end, without decoding them."""
    with Demuxer(path, kind) as demuxer:
        if kind == "video" and demuxer.format in MPEG_FORMATS:
            with VideoTrack(path) as track:
                starts_s, end_s = _spans(track.packets(), demuxer, kind)
        else:
            starts_s, end_s = _spans(demuxer.from_start(), demuxer, kind)
        duration = end_s - float(starts_s[0])
        if kind == "video":
            # The same measure as frames are read by.
            with VideoTrack(path) as track:
                duration = track.measured_duration
        return MediaInfo(
            duration=round(duration, 6),
            stated_duration=_stated_s(demuxer),
            longest_gap_s=_longest_gap_s(np.diff(starts_s)),
            codec=demuxer.stream.cctx.codec.canonical_name,
        )


def _stated_s(demuxer: Demuxer) -> float | None:
    if demuxer.format in MPEG_FORMATS or not demuxer.stream.duration:
        return None
    return float(demuxer.stream.duration * demuxer.stream.time_base)


def _spans(packets: Iterable[Packet], demuxer: Demuxer, kind: str) -> tuple[Floats, float]:
    """The ascending seconds at which packets start, and the second at which the last one ends."""
    starts: list[int] = []
    ends: list[int] = []
    for packet in packets:
        if packet.is_corrupt:
            raise UnreadableVideo(f"{demuxer.path} is truncated or corrupt after {len(starts)} packets")
        if not packet.is_discard and (packet.pts is not None or packet.dts is not None):
            starts.append(tick_of(packet))
            ends.append(starts[-1] + (packet.duration or 0))
    if not starts:
        raise UnreadableVideo(f"{demuxer.path} has an empty {kind} stream")
    return np.unique(starts) * demuxer.tick_s, max(ends) * demuxer.tick_s


def _longest_gap_s(steps_s: Floats) -> float:
    # Packets' own durations are no help: FFmpeg stretches them over a hole.
    if not len(steps_s) or has_variable_rate(steps_s):
        return 0.0
    return float(steps_s.max() - np.median(steps_s))
