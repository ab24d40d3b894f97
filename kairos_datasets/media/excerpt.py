"""A video, part or clip as an MP4 file of its own, for programs that cannot be told where it lies in its source."""

from fractions import Fraction
from pathlib import Path
from typing import IO

import av
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from kairos_datasets.ahead import keep_in_forks
from kairos_datasets.media.frames.reading import FileFrameReader
from kairos_datasets.media.frames.sampling import Request
from kairos_datasets.media.local.own_videos import VideoFile
from kairos_datasets.media.packets.probe import has_sound_track
from kairos_datasets.media.sound import sound_of

_SAMPLE_RATE_HZ = 16_000


def write_excerpt(
    served: VideoFile, duration: float | None, destination: Path | IO[bytes], *, fps: int, long_side: int
) -> None:
    """With the sound, if that is held."""
    request = Request.parse(fps=fps, size=long_side)
    has_sound = has_sound_track(served.audio_path)
    with (
        FileFrameReader(served.path, request, served.offset_s, duration) as reader,
        av.open(destination, "w", "mp4") as file,
    ):
        video = file.add_stream("libx264", rate=fps, options={"preset": "veryfast", "crf": "23", "g": str(4 * fps)})
        # H.264 halves its colour planes, so both sides must be even.
        video.cctx.width, video.cctx.height = (side + side % 2 for side in reader.shape)
        # Without tags, each reader would guess the colours from the size.
        video.cctx.colorspace = Colorspace.ITU709
        video.cctx.color_range = ColorRange.MPEG
        video.cctx.color_primaries = ColorPrimaries.BT709
        video.cctx.color_trc = ColorTrc.BT709
        keep_in_forks(video.cctx, owner=reader)
        audio = file.add_stream("libmp3lame", rate=_SAMPLE_RATE_HZ, layout="mono") if has_sound else None
        if audio:
            samples = sound_of(served.audio_path, 0, None, _SAMPLE_RATE_HZ, 1, served.offset_s, reader.duration).data
            sound = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
            sound.sample_rate, sound.pts, sound.time_base = _SAMPLE_RATE_HZ, 0, Fraction(1, _SAMPLE_RATE_HZ)
            file.mux([*audio.encode(sound), *audio.encode()])
        reformatter = VideoReformatter()
        for number, frame in enumerate(reader.iterate(request.times_within(reader.duration, reader.name))):
            picture = reformatter.reformat(
                av.VideoFrame.from_ndarray(frame.data, "rgb24"),
                video.cctx.width,
                video.cctx.height,
                "yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                threads=1,
            )
            picture.pts = number
            file.mux(video.encode(picture))
        file.mux(video.encode())
