"""The user's settings for fetching. They are held in memory only."""

import contextlib
import io
import optparse
import os
import re
import shlex
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kairos_datasets.errors import InvalidInput

# YouTube allows about 300 videos an hour when logged out. Bilibili publishes nothing and has blocked after 200.
DEFAULT_PACE_S = {"youtube": 12.0, "bilibili": 20.0}
_PARSING = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class FetchOptions:
    """How to fetch. ``$KAIROS_PACE`` and ``$KAIROS_YTDLP_ARGS`` stand in for ``pace`` and ``yt_dlp``."""

    resolution: int = 720
    """The preferred greatest length of the shorter side."""
    pace: float | None = None
    """Seconds between two videos of one platform, over all processes that share the store."""
    cookies: str | os.PathLike[str] | None = field(default=None, repr=False)
    """A cookie file in Netscape format. It is read, never written."""
    proxy: str | None = field(default=None, repr=False)
    yt_dlp: str | Mapping[str, Any] | None = field(default=None, repr=False)
    """yt-dlp's command-line options as one string, or its Python options."""

    def pace_s(self, platform: str) -> float:
        given = os.environ.get("KAIROS_PACE") or DEFAULT_PACE_S[platform] if self.pace is None else self.pace
        if not re.fullmatch(r"\d*\.?\d+(e-\d+)?", str(given)):
            raise InvalidInput(f"The pace {given!r} must be a number of seconds, 0 or more.")
        return float(given)

    def user_params(self) -> dict[str, Any]:
        """What the user set, as yt-dlp's Python options."""
        given = os.environ.get("KAIROS_YTDLP_ARGS", "") if self.yt_dlp is None else self.yt_dlp
        params = _parse_arguments(given) if isinstance(given, str) else dict(given)
        return params | {
            key: value for key, value in (("cookiefile", self.cookies), ("proxy", self.proxy)) if value is not None
        }


def _parse_arguments(text: str) -> dict[str, Any]:
    if not text.strip():
        return {}
    import yt_dlp

    try:
        arguments = shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
        # With --verbose the parser prints every option, secrets included.
        with _PARSING, contextlib.redirect_stderr(io.StringIO()):
            given, defaults = (yt_dlp.parse_options(["--ignore-config", *extra]) for extra in (arguments, []))
    except (optparse.OptParseError, ValueError) as error:
        # Only the option's name is repeated, as its value may be a secret.
        named = re.search(r"(?<!\S)--?[a-zA-Z][\w-]*", str(error).rpartition("error:")[2])
        raise InvalidInput(f"yt-dlp does not accept these options{f', at {named[0]}' if named else ''}.") from None
    if given.urls:
        raise InvalidInput("The yt-dlp options hold a word that belongs to no option. Quote values that have spaces.")
    return {key: value for key, value in given.ydl_opts.items() if value != defaults.ydl_opts.get(key)}


def read_cookies(path: str | os.PathLike[str]) -> str:
    """The text of a cookie file, checked here because yt-dlp prints any line that it cannot read."""
    try:
        text = Path(path).expanduser().read_text("utf-8-sig", "replace")
    except OSError as error:
        raise InvalidInput(f"The cookie file cannot be read: {error.strerror}.") from None
    for number, line in enumerate(text.splitlines(), 1):
        entry = line.removeprefix("#HttpOnly_")
        if (
            entry.strip()
            and not entry.startswith("#")
            and not re.fullmatch(r"([^\t]*\t){4}[\d.]*\t[^\t]*\t[^\t]*", entry)
        ):
            raise InvalidInput(f"Line {number} of the cookie file is not in Netscape format. Export the file again.")
    return "# Netscape HTTP Cookie File\n" + text


def secrets_in(value: object) -> Iterator[str]:
    """Every text within some options, and the parts of each that could be quoted alone."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple | set):
        for item in value:
            yield from secrets_in(item)
    elif isinstance(value, str | os.PathLike):
        text = str(value)
        yield text
        if "://" in text or "@" in text:
            yield from re.split(r"[:@/]+", text.rpartition("://")[2])
