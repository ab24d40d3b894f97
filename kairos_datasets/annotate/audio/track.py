"""A video's sound, as the models hear it."""

import numpy as np
import numpy.typing as npt

from kairos_datasets.media.local.own_videos import VideoFile
from kairos_datasets.media.packets.probe import has_sound_track
from kairos_datasets.media.sound import sound_of

SAMPLE_RATE_HZ = 16_000
Samples = npt.NDArray[np.float32]


class SoundTrack:
    def __init__(self, file: VideoFile, duration_s: float) -> None:
        self._file = file
        self.exists = has_sound_track(file.audio_path)
        self.duration_s = duration_s if self.exists else 0

    def samples(self, start_s: float, end_s: float) -> Samples:
        """In mono, at ``SAMPLE_RATE_HZ``."""
        file = self._file
        return sound_of(file.audio_path, start_s, end_s, SAMPLE_RATE_HZ, 1, file.offset_s, self.duration_s).data
