"""Sound lines up with the times of the pictures."""

import av
import numpy as np
import pytest

from clips import clip
from kairos_datasets import UnreadableVideo, read_sound


@pytest.mark.parametrize(
    ("name", "codec", "first_s"), [("a.mp4", "aac", 0), ("a.mkv", "flac", 7), ("a.wav", "pcm_s16le", 0)]
)
def test_sound_lines_up_with_the_time(name, codec, first_s):
    def sweep(times):
        return np.sin(2 * np.pi * (100 * times + 10 * times**2)).astype(np.float32) / 2

    with av.open(name, "w") as file:
        sound = file.add_stream(codec, rate=44100, layout="stereo")
        if name != "a.wav":
            video = file.add_stream("libx264", rate=1)
            video.cctx.width = video.cctx.height = 16
            for second in range(8):
                picture = av.VideoFrame.solid(16, 16)
                picture.pts = first_s + second
                file.mux(video.encode(picture))
            file.mux(video.encode())
        frame = av.AudioFrame.from_ndarray(np.tile(sweep(np.arange(7 * 44100) / 44100), (2, 1)), "fltp", "stereo")
        frame.sample_rate = 44100
        frame.pts = first_s * 44100
        file.mux([*sound.encode(frame), *sound.encode()])
    for start in (0, 0.5, 3.21):
        samples = read_sound(name, start, start + 2).data
        times = start + np.arange(32000) / 16000
        # Matroska keeps times to the millisecond.
        shifts = np.arange(-16, 17) / 32000 if name == "a.mkv" else [0]
        assert min(np.abs(samples - sweep(times + shift)).mean() for shift in shifts) < 0.02
    whole = read_sound(name, sample_rate=8000, channels=2).data
    assert whole.shape == (2, 8000 * (7 if name == "a.wav" else 8))
    assert not whole[:, 57_000:].any()
    with pytest.raises(UnreadableVideo, match="no audio stream"):
        read_sound(clip("closed").path)


@pytest.mark.parametrize("codec", ["libmp3lame", "pcm_f32le"])
def test_sound_that_needs_no_resampling_is_not_shifted(codec):
    sweep = (np.sin(np.arange(80_000) ** 2 / 1e6) / 2).astype(np.float32)
    with av.open("a.mov", "w") as file:
        stream = file.add_stream(codec, rate=16_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(sweep[None], "fltp", "mono")
        frame.sample_rate = 16_000
        frame.pts = 0
        file.mux([*stream.encode(frame), *stream.encode()])
    for start in (0, 2.5):
        samples = read_sound("a.mov", start, start + 2).data
        first = int(start * 16_000)
        assert np.corrcoef(samples, sweep[first : first + 32_000])[0, 1] > 0.99
