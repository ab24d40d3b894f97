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
from kairos_datasets.media.defaults import DEFAULT_PACE_S, DEFAULT_RESOLUTION

# Parsing redirects stderr, which all threads share.
_PARSING_LOCK = threading.Lock()
# Domain, subdomains, path, secure, expiry, name and value.
_COOKIE_LINE = re.compile(r"([^\t]*\t){4}[\d.]*\t[^\t]*\t[^\t]*")


@dataclass(frozen=True, kw_only=True)
class FetchOptions:
    """How videos are downloaded. Pass it as ``fetch_options=``.

    Cookies, the proxy and yt-dlp's options are never logged or stored.

    Args:
        resolution: The greatest length of a picture's shorter side, in pixels, if the platform offers that.
        pace: Seconds between two videos of one platform, over all processes that share the store. By default
            ``$KAIROS_PACE``, or else 12 on YouTube and 20 on Bilibili.
        cookies: A cookie file in Netscape format. It is read, never written.
        proxy: The URL of a proxy.
        yt_dlp: yt-dlp's command-line options as one string, or its Python options. By default
            ``$KAIROS_YTDLP_ARGS``. Those for output, logging, cutting, stopping early and post-processing are ignored.
    """

    resolution: int = DEFAULT_RESOLUTION
    pace: float | None = None
    cookies: str | os.PathLike[str] | None = field(default=None, repr=False)
    proxy: str | None = field(default=None, repr=False)
    yt_dlp: str | Mapping[str, object] | None = field(default=None, repr=False)


def pace_s(options: FetchOptions, platform: str) -> float:
    """The seconds between two videos of this platform."""
    pace: float | str | None = options.pace
    if pace is None:
        pace = os.environ.get("KAIROS_PACE") or DEFAULT_PACE_S[platform]
    if not re.fullmatch(r"\d*\.?\d+(e-\d+)?", str(pace)):
        raise InvalidInput(f"The pace {pace!r} must be a number of seconds, 0 or more.")
    return float(pace)


def user_params(options: FetchOptions) -> dict[str, Any]:
    """What the user set, as yt-dlp's Python options."""
    given = options.yt_dlp
    if given is None:
        given = os.environ.get("KAIROS_YTDLP_ARGS", "")
    params = _parse_arguments(given) if isinstance(given, str) else dict(given)
    if options.cookies is not None:
        params["cookiefile"] = options.cookies
    if options.proxy is not None:
        params["proxy"] = options.proxy
    return params


def _parse_arguments(text: str) -> dict[str, Any]:
    """The Python options that differ from yt-dlp's defaults after this command line."""
    if not text.strip():
        return {}
    import yt_dlp

    if os.name == "nt":
        # Backslashes are parts of paths there.
        text = text.replace("\\", "\\\\")
    try:
        arguments = shlex.split(text)
        # With --verbose the parser prints every option, secrets included.
        with _PARSING_LOCK, contextlib.redirect_stderr(io.StringIO()):
            given = yt_dlp.parse_options(["--ignore-config", *arguments])
            defaults = yt_dlp.parse_options(["--ignore-config"])
    except (optparse.OptParseError, ValueError) as error:
        # Only the option's name is repeated, as its value may be a secret.
        _, _, complaint = str(error).rpartition("error:")
        option = re.search(r"(?<!\S)--?[a-zA-Z][\w-]*", complaint)
        where = f", at {option.group()}" if option else ""
        raise InvalidInput(f"yt-dlp does not accept these options{where}.") from None
    if given.urls:
        raise InvalidInput("The yt-dlp options hold a word that belongs to no option. Quote values that have spaces.")
    return {name: value for name, value in given.ydl_opts.items() if value != defaults.ydl_opts.get(name)}


def read_cookies(path: str | os.PathLike[str]) -> str:
    """The text of a cookie file, checked here because yt-dlp prints any line that it cannot read."""
    try:
        text = Path(path).expanduser().read_text("utf-8-sig", "replace")
    except OSError as error:
        raise InvalidInput(f"The cookie file cannot be read: {error.strerror}.") from None
    for number, line in enumerate(text.splitlines(), 1):
        entry = line.removeprefix("#HttpOnly_")
        if not entry.strip() or entry.startswith("#"):
            continue
        if not _COOKIE_LINE.fullmatch(entry):
            raise InvalidInput(f"Line {number} of the cookie file is not in Netscape format. Export the file again.")
    return "# Netscape HTTP Cookie File\n" + text


def secrets_in(value: object) -> Iterator[str]:
    """Every text within some options, and the parts of each address that could be quoted alone."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple | set):
        for member in value:
            yield from secrets_in(member)
    elif isinstance(value, str | os.PathLike):
        text = str(value)
        yield text
        if "://" in text or "@" in text:
            _, _, without_scheme = text.rpartition("://")
            yield from re.split(r"[:@/]+", without_scheme)
