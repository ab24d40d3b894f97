"""Where this machine keeps videos and caches."""

import os
from pathlib import Path

import platformdirs


def kairos_home() -> Path:
    """``$KAIROS_HOME``, or else the platform's cache folder."""
    return Path(os.environ.get("KAIROS_HOME") or platformdirs.user_cache_dir("kairos", appauthor=False)).expanduser()
