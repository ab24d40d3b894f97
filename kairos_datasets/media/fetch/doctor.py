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


class Check(NamedTuple):
    name: str
    ok: bool
    found: str
    remedy: str


def examine() -> list[Check]:
    age_days = (datetime.date.today() - datetime.date(*map(int, yt_dlp_version.split(".")[:3]))).days
    runtimes = [info for name in JS_RUNTIMES if (info := supported_js_runtimes.value[name]().info)]
    described = ", ".join(
        f"{info.name} {info.version}{'' if info.supported else ' (unsupported)'}" for info in runtimes
    )
    has_solver = importlib.util.find_spec("yt_dlp_ejs") is not None
    root, free = store_root(), free_bytes()
    writable = is_writable(root)
    return [
        Check("yt-dlp", age_days <= _STALE_AFTER_DAYS, f"{yt_dlp_version}, {age_days} days old", _UPGRADE),
        Check("JavaScript runtime", any(info.supported for info in runtimes), described or "none", "pip install deno"),
        Check("challenge solver", has_solver, "yt-dlp-ejs" if has_solver else "none", _UPGRADE),
        Check("free space", free >= _LOW_SPACE_BYTES, f"{free / 1e9:,.1f} GB", "`kairos clean`, or move $KAIROS_HOME"),
        Check("store", writable, f"{root}{'' if writable else ' (read-only)'}", "set $KAIROS_HOME to fetch more"),
    ]
