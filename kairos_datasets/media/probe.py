"""Opening video files, and measuring what they really hold."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from kairos_datasets.errors import UnreadableVideo

# A playlist can be named .mp4 too, and would have FFmpeg open other files or the network.
_SAFE_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,flv,mpegts,mpeg,asf,ogg,wav,mp3,flac,aac",
}


@dataclass(frozen=True)
class MediaInfo:
    duration: float
    """Measured from the packets, since a truncated file still states its full length."""
    stated_duration: float | None
    longest_gap_s: float
    """In a stream that is otherwise regular. Where the rate varies, a gap is only a still picture."""
    codec: str


def open_media(path: Path) -> av.container.InputContainer:
    try:
        return av.open(f"file:{path.absolute()}", container_options=_SAFE_OPTIONS)
    except av.FFmpegError as error:
        if isinstance(error, OSError) and not path.is_file():
            raise UnreadableVideo(f"{path} does not exist") from None
        with path.open("rb") as file:
            is_page = file.read(512).lstrip().startswith(b"<")
        cause = "it is an HTML page" if is_page else f"it is truncated or in an unknown format ({error.strerror})"
        raise UnreadableVideo(f"{path} is not a video: {cause}") from None


def only_stream(container: av.container.InputContainer, kind: str, path: Path) -> Any:
    """The ``video`` or ``audio`` stream that a player would choose. The others are no longer read."""
    best = container.streams.best(kind)  # type: ignore[arg-type]
    if best is None or not best.time_base or best.cctx is None or best.disposition & best.disposition.attached_pic:
        raise UnreadableVideo(f"{path} has no {kind} stream that can be decoded")
    for stream in container.streams:
        if stream.index != best.index:
            stream.discard = av.stream.Discard.all
    return best


def has_sound_track(path: Path) -> bool:
    with open_media(path) as container:
        return bool(container.streams.audio)


def quick_duration(path: Path) -> float:
    """The duration that a file's header states for its video, or else the measured one."""
    with open_media(path) as container:
        stream = container.streams.best("video")
        if stream is not None and stream.duration and stream.time_base:
            return float(stream.duration * stream.time_base)
    return probe(path).duration


def probe(path: Path, kind: str = "video") -> MediaInfo:
    """Read one stream's packets to the end, without decoding them."""
    with open_media(path) as container:
        stream = only_stream(container, kind, path)
        spans: list[tuple[int, int]] = []
        try:
            for packet in container.demux(stream):
                if packet.is_corrupt:
                    raise UnreadableVideo(f"{path} is truncated or corrupt after {len(spans)} packets")
                if (
                    packet.size
                    and not packet.is_discard
                    and (time := packet.dts if packet.pts is None else packet.pts) is not None
                ):
                    spans.append((time, time + (packet.duration or 0)))
        except av.FFmpegError as error:
            raise UnreadableVideo(f"{path} is corrupt after {len(spans)} packets ({error.strerror})") from None
        if not spans:
            raise UnreadableVideo(f"{path} has an empty {kind} stream")
        starts, ends = np.sort(np.array(spans), axis=0).T * float(stream.time_base)
        return MediaInfo(
            duration=round(float(ends[-1] - starts[0]), 6),
            stated_duration=float(stream.duration * stream.time_base) if stream.duration else None,
            longest_gap_s=_longest_gap_s(np.diff(starts)),
            codec=stream.cctx.codec.canonical_name,
        )


def _longest_gap_s(steps_s: NDArray[np.float64]) -> float:
    # Packets' own durations are no help: FFmpeg stretches them over a hole.
    gaps_s = steps_s - (usual_s := np.median(steps_s) if len(steps_s) else 0)
    is_variable = ((gaps_s > usual_s / 2) & (gaps_s < 1)).sum() > 2
    return 0.0 if is_variable else float(gaps_s.max(initial=0))
