"""All talk with the platforms, through yt-dlp. One client serves one thread."""

import contextlib
import io
import json
import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import yt_dlp
from yt_dlp.cookies import CookieLoadError
from yt_dlp.networking import Request
from yt_dlp.networking.exceptions import HTTPError, RequestError
from yt_dlp.utils import DownloadCancelled, ExtractorError, UnavailableVideoError, YoutubeDLError, traverse_obj

from kairos_datasets.errors import InvalidInput, StoreError, without_secrets
from kairos_datasets.media.fetch.messages import FailureKind, classify
from kairos_datasets.media.fetch.options import FetchOptions, pace_s, read_cookies, secrets_in, user_params
from kairos_datasets.schema.sources import Source

JS_RUNTIMES = ("deno", "node", "quickjs", "bun")
_VIDEO_FORMATS_BY_PREFERENCE = (
    "bv[vcodec~='^(avc|h264)'][format_id!*=-sr]",  # H.264 that no model has upscaled
    "b[vcodec~='^(avc|h264)']",  # H.264 with sound
    "bv*[vcodec!^=?av01]",  # anything but AV1, which decord cannot read
    "bv*",
)
_AUDIO_FORMAT = "ba[ext=m4a]/ba"
# Users cannot change these.
_FIXED_PARAMS = {
    # One video, from one of the two platforms, under a safe name.
    "noplaylist": True,
    "allowed_extractors": ["youtube", "bilibili"],
    "outtmpl": {"default": "%(format_id)s.%(ext)s"},
    "restrictfilenames": True,
    # The download is whole and unchanged, or it fails.
    "fixup": "never",
    "postprocessors": [],
    "ignoreerrors": False,
    "ignore_no_formats_error": False,
    "skip_unavailable_fragments": False,
    "nopart": False,
    # It is never passed over in silence.
    "simulate": False,
    "skip_download": False,
    "download_archive": None,
    "match_filter": None,
    "max_downloads": None,
    "break_on_reject": None,
    # Nothing is logged, since logs would hold secrets.
    "quiet": True,
    "noprogress": True,
    "color": "never",
    "verbose": False,
    "debug_printtraffic": False,
    "write_pages": False,
}
_PARAMS_WITHOUT_SECRETS = ("format_sort", "js_runtimes")
_SHORTEST_SECRET = 4
_LONGEST_REASON = 600
_MOST_WARNINGS = 8
_LARGEST_REPLY_BYTES = 1 << 20
_LOCAL_FAILURE = re.compile(r"ffmpeg is not installed|^unable to (write|open|create|rename)", re.IGNORECASE)

_BILIBILI_DETAIL_URL = "https://api.bilibili.com/x/web-interface/wbi/view/detail"
_BILIBILI_HEADERS = {"Referer": "https://www.bilibili.com/", "Origin": "https://www.bilibili.com"}
# -404 is left out on purpose: Bilibili also gives it to viewers in other regions.
_BILIBILI_CODES = {
    0: None,
    **dict.fromkeys((62002, 62012), FailureKind.REMOVED),
    **dict.fromkeys((-403, -688, -689), FailureKind.RESTRICTED),
    **dict.fromkeys((-352, -412, -509, -799), FailureKind.BLOCK),
}
# 403 may be a private video, but may also be a block, so it proves nothing.
_OEMBED_STATUSES = {404: FailureKind.REMOVED, 429: FailureKind.BLOCK}

Info = dict[str, Any]
"""yt-dlp's description of a video or of one of its streams."""


@dataclass
class FetchFailure(Exception):
    """Why a source could not be had, as plain text that is safe to store."""

    kind: FailureKind
    reason: str
    warnings: list[str] = field(default_factory=list)


class Cancelled(Exception):
    """The user stopped the run."""


class SecondOpinion(NamedTuple):
    """What a service apart from the platform's player says of a source."""

    failure_kind: FailureKind | None
    """None if the source exists."""
    evidence: str


class _Reply(NamedTuple):
    status: int = 0
    """0 if none came."""
    body: dict[str, Any] | None = None
    """None unless it is a JSON object."""


class _WarningLog:
    """A logger for yt-dlp that keeps only warnings. The rest quotes addresses, and the exception says the same."""

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def warning(self, message: object) -> None:
        self.warnings.append(str(message))

    def debug(self, message: object) -> None:
        pass

    def error(self, message: object) -> None:
        pass


class PlatformClient(contextlib.AbstractContextManager["PlatformClient"]):
    def __init__(self, platform: str, options: FetchOptions, stop: threading.Event, *, hurried: bool) -> None:
        """A ``hurried`` client gives up at the first sign of trouble. Setting ``stop`` cancels a transfer."""
        self.on_progress: Callable[[int, int], None] = lambda done_bytes, total_bytes: None
        self._stop = stop
        self._log = _WarningLog()

        given = user_params(options)
        given.pop("download_ranges", None)
        self._video_format = given.pop("format", None) or "/".join(_VIDEO_FORMATS_BY_PREFERENCE)
        private_values = [value for name, value in given.items() if name not in _PARAMS_WITHOUT_SECRETS]
        self._secrets = set(secrets_in(private_values))
        if cookies := given.get("cookiefile"):
            # yt-dlp gets a copy, since it would rewrite the user's file without a lock.
            text = cookies.getvalue() if isinstance(cookies, io.StringIO) else read_cookies(cookies)
            given["cookiefile"] = io.StringIO(text)

        params = _default_params(platform, options, hurried=hurried) | given
        if hurried:
            params |= {"socket_timeout": 3, "extractor_retries": 0}
        params |= _FIXED_PARAMS
        params |= {"logger": self._log, "progress_hooks": [self._on_transfer_step]}
        try:
            self._ydl = yt_dlp.YoutubeDL(params)
            self._secrets |= {cookie.value or "" for cookie in self._ydl.cookiejar}
            self._ydl.build_format_selector(self._video_format)
        except (YoutubeDLError, CookieLoadError, ValueError, SyntaxError) as error:
            raise InvalidInput(f"yt-dlp cannot use the cookies or options given ({type(error).__name__}).") from None

    def __exit__(self, *_: object) -> None:
        self._ydl.close()

    def extract(self, source: Source) -> Info:
        """Ask the platform about a source. Success shows that it exists."""
        self._log.warnings.clear()
        with self._translating_errors():
            info: Info = self._ydl.extract_info(source.url, download=False, process=False)
        is_live = info.get("live_status") in ("is_live", "is_upcoming")
        if is_live or info.get("_type", "video") != "video":
            reason = "The address leads to a playlist, a live stream or another site, not to one video"
            raise FetchFailure(FailureKind.OTHER, reason)
        # yt-dlp also extracts a page that its upload no longer has, only without formats.
        if (source.page or 1) > 1 and not info.get("formats"):
            raise self._failure("The page has no streams")
        return info

    def download(self, info: Info, folder: Path, *, video: bool, audio: bool) -> dict[str, Info]:
        """Download the streams of the last extraction. Returns them under the keys ``video`` and ``audio``."""
        for warning in self._log.warnings:
            if "only the preview" in warning:
                raise self._failure(warning, FailureKind.RESTRICTED)

        formats = []
        if video:
            formats.append(f"({self._video_format})")
        if audio:
            formats.append(f"({_AUDIO_FORMAT})")
        self._ydl.format_selector = self._ydl.build_format_selector(",".join(formats))
        self._ydl.params["paths"] = {"home": str(folder)}
        try:
            with self._translating_errors():
                result = self._ydl.process_ie_result(info, download=True)
        except FetchFailure as failure:
            # A kill after the last byte leaves nothing to resume, and yt-dlp would ask for the same range for ever.
            if "HTTP Error 416" in failure.reason:
                for partial in folder.glob("*.part"):
                    partial.unlink()
            raise

        # yt-dlp leaves out of each download the keys that it shares with the whole.
        streams = [result | stream for stream in result.get("requested_downloads", ())]
        if not streams or not all("filepath" in stream for stream in streams):
            reason = "The yt-dlp options given, such as a limit on size or date, pass it over"
            raise self._failure(reason, FailureKind.OTHER)
        streams_by_type = {}
        for stream in streams:
            stream_type = "audio" if stream.get("vcodec") == "none" else "video"
            streams_by_type[stream_type] = stream
        if video and "video" not in streams_by_type:
            raise self._failure("Requested format is not available")
        return streams_by_type

    def second_opinion(self, source: Source) -> SecondOpinion:
        if source.platform == "youtube":
            return self._ask_oembed(source)
        return self._ask_bilibili_api(source)

    def _ask_oembed(self, source: Source) -> SecondOpinion:
        address = quote(source.url or "", safe="")
        reply = self._get(f"https://www.youtube.com/oembed?format=json&url={address}")
        evidence = f"oEmbed answers {reply.status or 'nothing'}"
        # 401 only means that embedding is off.
        if reply.status == 401 or (reply.status == 200 and reply.body is not None):
            return SecondOpinion(None, evidence)
        return SecondOpinion(_OEMBED_STATUSES.get(reply.status, FailureKind.OTHER), evidence)

    def _ask_bilibili_api(self, source: Source) -> SecondOpinion:
        reply = self._get_bilibili_detail(source)
        code = -412 if reply.status == 412 else (reply.body or {}).get("code")
        if not isinstance(code, int):
            return SecondOpinion(FailureKind.OTHER, f"Bilibili's API answers {reply.status or 'nothing'}")
        pages = traverse_obj(reply.body, ("data", "View", "pages", ..., "page", {int}))
        if code == 0 and pages and source.page not in pages:
            return SecondOpinion(FailureKind.REMOVED, f"Bilibili's API lists no page {source.page}")
        return SecondOpinion(_BILIBILI_CODES.get(code, FailureKind.OTHER), f"Bilibili's API answers {code}")

    def _get_bilibili_detail(self, source: Source) -> _Reply:
        """Bilibili turns away requests that are not signed, so yt-dlp signs this one as it does its own."""
        try:
            extractor = self._ydl.get_info_extractor("BiliBili")
            query = extractor._sign_wbi({"bvid": source.id, "platform": "web"}, source.id)
        except Exception:  # The key is fetched first, and a later yt-dlp may sign in another way.
            return _Reply()
        return self._get(Request(f"{_BILIBILI_DETAIL_URL}?{urlencode(query)}", headers=_BILIBILI_HEADERS))

    def _get(self, request: str | Request) -> _Reply:
        try:
            with self._ydl.urlopen(request) as response:
                content = response.read(_LARGEST_REPLY_BYTES)
        except HTTPError as error:
            return _Reply(error.status)
        except RequestError:
            return _Reply()
        try:
            body = json.loads(content)
        except ValueError:
            return _Reply(response.status)
        return _Reply(response.status, body if isinstance(body, dict) else None)

    def _on_transfer_step(self, progress: dict[str, Any]) -> None:
        if self._stop.is_set():
            raise DownloadCancelled
        done_bytes = progress.get("downloaded_bytes") or 0
        total_bytes = progress.get("total_bytes") or progress.get("total_bytes_estimate") or 0
        self.on_progress(done_bytes, total_bytes)

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        """Turn whatever yt-dlp raises into ``Cancelled``, ``StoreError`` or ``FetchFailure``."""
        try:
            yield
        except DownloadCancelled:
            raise Cancelled from None
        except Exception as error:  # An extractor's bug arrives as any exception at all.
            text = re.sub(r"^ERROR:\s*", "", str(error))
            if _is_disk_error(error) or _LOCAL_FAILURE.search(text):
                raise StoreError(f"The download could not be saved: {self._scrub(text)}") from None
            cause = error.__context__
            if isinstance(cause, ExtractorError):
                text = cause.orig_msg
                if isinstance(cause.cause, KeyError):
                    text += f" ({cause.cause!r})"
            raise self._failure(text) from None

    def _failure(self, reason: str, kind: FailureKind | None = None) -> FetchFailure:
        warnings = list(dict.fromkeys(self._log.warnings))
        safe_warnings = [self._scrub(warning) for warning in warnings[:_MOST_WARNINGS]]
        return FetchFailure(kind or classify(reason, warnings), self._scrub(reason), safe_warnings)

    def _scrub(self, text: str) -> str:
        # Media addresses carry signatures and the user's own IP address.
        text = without_secrets(text)
        # The longest go first, as one secret may hold another.
        for secret in sorted(self._secrets, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "<hidden>")
        return " ".join(text.split())[:_LONGEST_REASON]


def _default_params(platform: str, options: FetchOptions, *, hurried: bool) -> dict[str, Any]:
    # Someone who asks for a quicker pace than YouTube's 12 s gets shorter waits too.
    wait_scale = 0 if hurried else min(1.0, pace_s(options, platform) / 12)

    def retry_wait_s(n: int) -> float:
        """yt-dlp passes the number of retries so far by this name."""
        return float(wait_scale * min(2**n, 10))

    return {
        "format_sort": [f"res:{options.resolution}", "fps:30", "vcodec:h264", "lang", "proto"],
        "retries": 10,
        "fragment_retries": 10,
        "retry_sleep_functions": {"http": retry_wait_s, "fragment": retry_wait_s, "extractor": retry_wait_s},
        "sleep_interval_requests": 0.75 * wait_scale,
        "js_runtimes": {name: {} for name in JS_RUNTIMES},
    }


def _is_disk_error(error: Exception) -> bool:
    cause = error.__context__
    # These are ``OSError`` too.
    if isinstance(cause, ConnectionError | TimeoutError):
        return False
    return isinstance(error, UnavailableVideoError | OSError) or isinstance(cause, OSError)
