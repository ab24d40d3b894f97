"""A video, part or clip as an MP4 file of its own, for programs that cannot be told where it lies in its source."""

from fractions import Fraction
from pathlib import Path
from typing import IO

import av
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from kairos_datasets.ahead import keep_in_forks
from kairos_datasets.media.frames.reading import FileFrameReader
from kairos_datasets.media.frames.sampling import FrameRequest
from kairos_datasets.media.local.own_videos import VideoFile
from kairos_datasets.media.packets.probe import has_sound_track
from kairos_datasets.media.sound import sound_of

_SAMPLE_RATE_HZ = 16_000
_KEYFRAME_INTERVAL_S = 4


def write_excerpt(
    served: VideoFile, duration: float | None, destination: Path | IO[bytes], *, fps: int, long_side: int
) -> None:
    """Encode ``duration`` seconds from the video's start, with the sound if this machine has it."""
    request = FrameRequest.parse(fps=fps, size=long_side)
    has_sound = has_sound_track(served.audio_path)
    with (
        FileFrameReader(served.path, request, served.offset_s, duration) as reader,
        av.open(destination, "w", "mp4") as file,
    ):
        stream = _add_video_stream(file, reader.shape, fps)
        keep_in_forks(stream.cctx, owner=reader)
        if has_sound:
            _write_sound(file, served, reader.duration)

        reformatter = VideoReformatter()
        times = request.times_within(reader.duration, reader.name)
        for number, frame in enumerate(reader.iterate(times)):
            picture = reformatter.reformat(
                av.VideoFrame.from_ndarray(frame.data, "rgb24"),
                stream.cctx.width,
                stream.cctx.height,
                "yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                threads=1,
            )
            picture.pts = number
            file.mux(stream.encode(picture))
        file.mux(stream.encode())


def _add_video_stream(file: OutputContainer, shape: tuple[int, int], fps: int) -> av.VideoStream:
    options = {"preset": "veryfast", "crf": "23", "g": str(_KEYFRAME_INTERVAL_S * fps)}
    stream = file.add_stream("libx264", rate=fps, options=options)
    codec = stream.cctx
    # H.264 halves its colour planes, so both sides must be even.
    width, height = shape
    codec.width = width + width % 2
    codec.height = height + height % 2
    # Without tags, each reader would guess the colours from the size.
    codec.colorspace = Colorspace.ITU709
    codec.color_range = ColorRange.MPEG
    codec.color_primaries = ColorPrimaries.BT709
    codec.color_trc = ColorTrc.BT709
    return stream


def _write_sound(file: OutputContainer, served: VideoFile, duration_s: float) -> None:
    stream = file.add_stream("libmp3lame", rate=_SAMPLE_RATE_HZ, layout="mono")
    sound = sound_of(
        served.audio_path,
        start=0,
        end=None,
        sample_rate=_SAMPLE_RATE_HZ,
        channels=1,
        offset_s=served.offset_s,
        duration=duration_s,
    )
    frame = av.AudioFrame.from_ndarray(sound.data.reshape(1, -1), "fltp", "mono")
    frame.sample_rate = _SAMPLE_RATE_HZ
    frame.time_base = Fraction(1, _SAMPLE_RATE_HZ)
    frame.pts = 0
    file.mux(stream.encode(frame))
    file.mux(stream.encode())
