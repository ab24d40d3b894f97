"""A span of sound, as an array."""

import itertools
import os
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import numpy.typing as npt

from kairos_datasets.checks import whole_number
from kairos_datasets.errors import InvalidInput, UnreadableVideo
from kairos_datasets.media.frames.sampling import clip_span
from kairos_datasets.media.frames.track import Track
from kairos_datasets.media.probe import only_stream, open_media, probe

# Decoders and the resampler need some sound before their output is right.
_RUN_UP_S = 1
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
    with open_media(path) as container:
        stream = only_stream(container, "audio", path)
        first_s = float((stream.start_time or 0) * stream.time_base)
        stated_s = float((stream.duration or 0) * stream.time_base)
        if any(not s.disposition & s.disposition.attached_pic for s in container.streams.video):
            with Track(path) as track:
                origin_s, length_s = track.origin * track.tick_s, track.duration
                start, end = clip_span(start, end, duration or length_s - offset_s, path)
                track.check_intact(offset_s + end)
        else:
            origin_s = first_s
            start, end = clip_span(start, end, duration or (stated_s or probe(path, "audio").duration) - offset_s, path)
        if (count := round((end - start) * rate)) * channels > _MOST_SAMPLES:
            raise InvalidInput(f"{end - start:g} s of {path} would take over 16 GiB. Ask for a shorter span.")
        from_s = origin_s + offset_s + start
        if from_s - _RUN_UP_S > first_s:
            container.seek(int((from_s - _RUN_UP_S) / stream.time_base), stream=stream)
        # The resampler trims and pads by the timestamps, so that its first sample lies a whole run-up before the span.
        options = {
            "async": "1",
            "first_pts": str(round((from_s - _RUN_UP_S) * stream.cctx.sample_rate)),
            "rematrix_maxval": "1",
        }
        # No decoder gives this format. Given its own, the resampler would pass the sound on untrimmed.
        resampler = av.AudioResampler("dblp", "mono" if channels == 1 else "stereo", rate, options=options)
        data, place = np.zeros((channels, count), np.float32), -_RUN_UP_S * rate
        try:
            for frame in itertools.chain(container.decode(stream), [None]):
                for piece in resampler.resample(frame):
                    low, high = max(0, place), min(count, place + piece.samples)
                    if low < high:
                        data[:, low:high] = piece.to_ndarray()[:, low - place : high - place]
                    place += piece.samples
                if place >= count:
                    break
            is_whole = place >= count or from_s + place / rate >= min(first_s, 0) + stated_s - 1
        except av.FFmpegError, ValueError:
            is_whole = False
        if not is_whole:
            raise UnreadableVideo(f"The sound of {path} is truncated or corrupt at {start + max(0, place) / rate:g} s")
    return Sound(np.clip(data, -1, 1, out=data)[0] if channels == 1 else np.clip(data, -1, 1, out=data), rate)
