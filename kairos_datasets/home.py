"""Where this machine keeps videos and caches."""

import os
import re
from pathlib import Path

import platformdirs

from kairos_datasets.errors import InvalidInput


def kairos_home() -> Path:
    """``$KAIROS_HOME``, or else the platform's cache folder."""
    return Path(os.environ.get("KAIROS_HOME") or platformdirs.user_cache_dir("kairos", appauthor=False)).expanduser()


def limit_bytes(variable: str, default_gb: float) -> int:
    """A cache's limit, which an environment variable may give in gigabytes."""
    gigabytes = os.environ.get(variable) or str(default_gb)
    if not re.fullmatch(r"\d*\.?\d+(e-?\d+)?", gigabytes):
        raise InvalidInput(f"${variable} is {gigabytes!r}, but must be a number of gigabytes.")
    return int(float(gigabytes) * 1e9)
