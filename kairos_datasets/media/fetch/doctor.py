"""Checking this machine for the usual reasons that fetching fails."""

import datetime
import importlib.util
from typing import NamedTuple

from yt_dlp.globals import supported_js_runtimes
from yt_dlp.version import __version__ as yt_dlp_version

from kairos_datasets.media.fetch.client import JS_RUNTIMES
from kairos_datasets.media.store.source_folder import free_bytes, is_writable, store_root

_STALE_AFTER_DAYS = 60
_LOW_SPACE_BYTES = 10 * 10**9
_UPGRADE = 'pip install --upgrade "yt-dlp[default]"'


class Diagnosis(NamedTuple):
    """The outcome of looking at one thing."""

    name: str
    ok: bool
    found: str
    remedy: str
    """What to do if it is not ``ok``."""


def examine() -> list[Diagnosis]:
    return [_yt_dlp_age(), _javascript_runtime(), _challenge_solver(), _free_space(), _store_access()]


def _yt_dlp_age() -> Diagnosis:
    # Its versions are dates, and nightly ones add a time.
    year, month, day, *_ = yt_dlp_version.split(".")
    age = datetime.date.today() - datetime.date(int(year), int(month), int(day))
    return Diagnosis("yt-dlp", age.days <= _STALE_AFTER_DAYS, f"{yt_dlp_version}, {age.days} days old", _UPGRADE)


def _javascript_runtime() -> Diagnosis:
    descriptions = []
    has_supported = False
    for name in JS_RUNTIMES:
        runtime = supported_js_runtimes.value[name]().info
        if not runtime:
            continue
        description = f"{runtime.name} {runtime.version}"
        if runtime.supported:
            has_supported = True
        else:
            description += " (unsupported)"
        descriptions.append(description)
    return Diagnosis("JavaScript runtime", has_supported, ", ".join(descriptions) or "none", "pip install deno")


def _challenge_solver() -> Diagnosis:
    is_installed = importlib.util.find_spec("yt_dlp_ejs") is not None
    return Diagnosis("challenge solver", is_installed, "yt-dlp-ejs" if is_installed else "none", _UPGRADE)


def _free_space() -> Diagnosis:
    space_bytes = free_bytes()
    remedy = "`kairos clean`, or move $KAIROS_HOME"
    return Diagnosis("free space", space_bytes >= _LOW_SPACE_BYTES, f"{space_bytes / 1e9:,.1f} GB", remedy)


def _store_access() -> Diagnosis:
    root = store_root()
    can_write = is_writable(root)
    description = str(root) if can_write else f"{root} (read-only)"
    return Diagnosis("store", can_write, description, "set $KAIROS_HOME to fetch more")
