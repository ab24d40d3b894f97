"""The defaults for fetching and reading videos, which the functions and the commands share."""

from typing import Final

DEFAULT_DECODER: Final = "pyav"
# What speech models take.
DEFAULT_SAMPLE_RATE_HZ: Final = 16_000
DEFAULT_CHANNELS: Final = 1
# The length of a picture's shorter side, in pixels.
DEFAULT_RESOLUTION: Final = 720
# YouTube allows about 300 videos an hour when logged out. Bilibili publishes nothing and has blocked after 200.
DEFAULT_PACE_S: Final = {"youtube": 12.0, "bilibili": 20.0}
DEFAULT_FRAME_CACHE_GB: Final = 100
