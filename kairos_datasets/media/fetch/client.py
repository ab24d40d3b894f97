"""All talk with the platforms, through yt-dlp. One client serves one thread."""

import contextlib
import io
import json
import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import yt_dlp
from yt_dlp.cookies import CookieLoadError
from yt_dlp.networking import Request
from yt_dlp.networking.exceptions import HTTPError, RequestError
from yt_dlp.utils import DownloadCancelled, ExtractorError, UnavailableVideoError, YoutubeDLError, traverse_obj

from kairos_datasets.errors import InvalidInput, StoreError, without_secrets
from kairos_datasets.media.fetch.messages import Kind, classify
from kairos_datasets.media.fetch.options import FetchOptions, read_cookies, secrets_in
from kairos_datasets.schema.sources import Source

# H.264 that no model has upscaled; H.264 with sound; anything but AV1, which decord cannot read; anything.
_VIDEO = "bv[vcodec~='^(avc|h264)'][format_id!*=-sr]/b[vcodec~='^(avc|h264)']/bv*[vcodec!^=?av01]/bv*"
_AUDIO = "ba[ext=m4a]/ba"
JS_RUNTIMES = ("deno", "node", "quickjs", "bun")
# These keep a download whole, inside the store, on the two platforms and out of the logs, so users cannot change them.
_FIXED = {
    "noplaylist": True,
    "allowed_extractors": ["youtube", "bilibili"],
    "outtmpl": {"default": "%(format_id)s.%(ext)s"},
    "restrictfilenames": True,
    "fixup": "never",
    "color": "never",
    "postprocessors": [],
    **dict.fromkeys(("quiet", "noprogress"), True),
    **dict.fromkeys(("ignoreerrors", "ignore_no_formats_error", "skip_unavailable_fragments", "simulate"), False),
    **dict.fromkeys(("skip_download", "verbose", "debug_printtraffic", "write_pages", "nopart"), False),
    **dict.fromkeys(("download_archive", "match_filter", "max_downloads", "break_on_reject"), None),
}
_BILIBILI_DETAIL = "https://api.bilibili.com/x/web-interface/wbi/view/detail"
_BILIBILI_HEADERS = {"Referer": "https://www.bilibili.com/", "Origin": "https://www.bilibili.com"}
_BILIBILI_CODES = {
    **dict.fromkeys((62002, 62012), Kind.REMOVED),
    **dict.fromkeys((-403, -688, -689), Kind.RESTRICTED),
    **dict.fromkeys((-352, -412, -509, -799), Kind.BLOCK),
}


@dataclass
class Failure(Exception):
    """Why a source could not be had, as plain text that is safe to store."""

    kind: Kind
    reason: str
    warnings: list[str] = field(default_factory=list)


class Cancelled(Exception):
    """The user stopped the run."""


class _Log:
    def __init__(self) -> None:
        self.warnings: list[str] = []

    def warning(self, message: object) -> None:
        self.warnings.append(str(message))

    def debug(self, message: object) -> None:
        """Dropped, like errors: they quote addresses, and the exception says the same."""

    error = debug


class Client:
    def __init__(self, platform: str, options: FetchOptions, stop: threading.Event, *, hurried: bool = False) -> None:
        """A ``hurried`` client gives up at the first sign of trouble."""
        self.on_progress: Callable[[int, int], None] = lambda done_bytes, total_bytes: None
        self._stop, self._log = stop, _Log()
        user = options.user_params()
        user.pop("download_ranges", None)
        self._video_format = user.pop("format", None) or _VIDEO
        self._secrets = set(secrets_in({k: v for k, v in user.items() if k not in ("format_sort", "js_runtimes")}))
        if isinstance(cookies := user.get("cookiefile"), io.StringIO):
            user["cookiefile"] = io.StringIO(cookies.getvalue())
        elif cookies:
            # yt-dlp would rewrite the user's file, without a lock.
            user["cookiefile"] = io.StringIO(read_cookies(cookies))
        patience = 0 if hurried else min(1.0, options.pace_s(platform) / 12)
        defaults = {
            "format_sort": [f"res:{options.resolution}", "fps:30", "vcodec:h264", "lang", "proto"],
            "retries": 10,
            "fragment_retries": 10,
            "retry_sleep_functions": dict.fromkeys(
                ("http", "fragment", "extractor"), lambda n: patience * min(2**n, 10)
            ),
            "sleep_interval_requests": 0.75 * patience,
            "js_runtimes": {name: {} for name in JS_RUNTIMES},
        }
        hurry = {"socket_timeout": 3, "extractor_retries": 0} if hurried else {}
        params = defaults | user | hurry | _FIXED | {"logger": self._log, "progress_hooks": [self._hook]}
        try:
            self._ydl = yt_dlp.YoutubeDL(params)
            self._secrets |= {cookie.value or "" for cookie in self._ydl.cookiejar}
            self._ydl.build_format_selector(self._video_format)
        except (YoutubeDLError, CookieLoadError, ValueError, SyntaxError) as error:
            raise InvalidInput(f"yt-dlp cannot use the cookies or options given ({type(error).__name__}).") from None

    def close(self) -> None:
        self._ydl.close()

    def extract(self, source: Source) -> dict[str, Any]:
        """Ask the platform about a source. Success shows that it exists."""
        self._log.warnings.clear()
        with self._failures():
            info: dict[str, Any] = self._ydl.extract_info(source.url, download=False, process=False)
        if info.get("_type", "video") != "video" or info.get("live_status") in ("is_live", "is_upcoming"):
            raise Failure(
                Kind.OTHER, "The address leads to a playlist, a live stream or another site, not to one video"
            )
        # yt-dlp also extracts a page that its upload no longer has, only without formats.
        if (source.page or 1) > 1 and not info.get("formats"):
            raise self._failure("The page has no streams")
        return info

    def download(self, info: dict[str, Any], folder: Path, *, video: bool, audio: bool) -> dict[str, dict[str, Any]]:
        """Download the streams of the last extraction. Gives yt-dlp's account of each, under ``video`` or ``audio``."""
        if preview := next((text for text in self._log.warnings if "only the preview" in text), None):
            raise self._failure(preview, Kind.RESTRICTED)
        wanted = [f"({self._video_format})"] * video + [f"({_AUDIO})"] * audio
        self._ydl.params["paths"] = {"home": str(folder)}
        self._ydl.format_selector = self._ydl.build_format_selector(",".join(wanted))
        try:
            with self._failures():
                result = self._ydl.process_ie_result(info, download=True)
        except Failure as failure:
            # A kill after the last byte leaves nothing to resume, and yt-dlp would ask for the same range for ever.
            for partial in folder.glob("*.part") if "HTTP Error 416" in failure.reason else ():
                partial.unlink()
            raise
        # yt-dlp leaves out of each download the keys that it shares with the whole.
        streams = [result | stream for stream in result.get("requested_downloads", ())]
        if not streams or not all("filepath" in stream for stream in streams):
            raise self._failure("The yt-dlp options given, such as a limit on size or date, pass it over", Kind.OTHER)
        found = {"audio" if stream.get("vcodec") == "none" else "video": stream for stream in streams}
        if video and "video" not in found:
            raise self._failure("Requested format is not available")
        return found

    def second_signal(self, source: Source) -> tuple[Kind | None, str]:
        """What a service apart from the player says of a source: None if it exists, and the evidence."""
        if source.platform == "youtube":
            status, body = self._get(
                f"https://www.youtube.com/oembed?format=json&url={quote(source.url or '', safe='')}"
            )
            # 401 only means that embedding is off. 403 may be a private video, but may also be a block.
            exists = status == 401 or (status == 200 and body is not None)
            kind = None if exists else {404: Kind.REMOVED, 429: Kind.BLOCK}.get(status, Kind.OTHER)
            return kind, f"oEmbed answers {status or 'nothing'}"
        status, body = self._bilibili_detail(source)
        code = -412 if status == 412 else (body or {}).get("code")
        pages = traverse_obj(body, ("data", "View", "pages", ..., "page", {int}))
        if code == 0 and pages and source.page not in pages:
            return Kind.REMOVED, f"Bilibili's API lists no page {source.page}"
        # -404 is left out on purpose: Bilibili also gives it to viewers in other regions.
        kind = None if code == 0 else _BILIBILI_CODES.get(code, Kind.OTHER) if isinstance(code, int) else Kind.OTHER
        return kind, f"Bilibili's API answers {code if isinstance(code, int) else status or 'nothing'}"

    def _bilibili_detail(self, source: Source) -> tuple[int, dict[str, Any] | None]:
        """Bilibili turns away requests that are not signed, so yt-dlp signs this one as it does its own."""
        try:
            extractor = self._ydl.get_info_extractor("BiliBili")
            query = extractor._sign_wbi({"bvid": source.id, "platform": "web"}, source.id)
        except Exception:  # The key is fetched first, and a later yt-dlp may sign in another way.
            return 0, None
        return self._get(Request(f"{_BILIBILI_DETAIL}?{urlencode(query)}", headers=_BILIBILI_HEADERS))

    def _get(self, request: str | Request) -> tuple[int, dict[str, Any] | None]:
        try:
            with self._ydl.urlopen(request) as response:
                status, content = response.status, response.read(1 << 20)
        except HTTPError as error:
            return error.status, None
        except RequestError:
            return 0, None
        with contextlib.suppress(ValueError):
            return status, body if isinstance(body := json.loads(content), dict) else None
        return status, None

    def _hook(self, state: dict[str, Any]) -> None:
        if self._stop.is_set():
            raise DownloadCancelled
        self.on_progress(
            state.get("downloaded_bytes") or 0, state.get("total_bytes") or state.get("total_bytes_estimate") or 0
        )

    @contextlib.contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except DownloadCancelled:
            raise Cancelled from None
        except Exception as error:  # An extractor's bug arrives as any exception at all.
            cause = error.__context__
            text = re.sub(r"^ERROR:\s*", "", str(error))
            is_network = isinstance(cause, ConnectionError | TimeoutError)
            is_local = isinstance(error, UnavailableVideoError | OSError) or isinstance(cause, OSError)
            if (is_local and not is_network) or re.search(
                r"ffmpeg is not installed|^unable to (write|open|create|rename)", text, re.I
            ):
                raise StoreError(f"The download could not be saved: {self._scrub(text)}") from None
            if isinstance(cause, ExtractorError):
                text = cause.orig_msg + (f" ({cause.cause!r})" if isinstance(cause.cause, KeyError) else "")
            raise self._failure(text) from None

    def _failure(self, reason: str, kind: Kind | None = None) -> Failure:
        warnings = list(dict.fromkeys(self._log.warnings))
        return Failure(
            kind or classify(reason, warnings), self._scrub(reason), [self._scrub(text) for text in warnings[:8]]
        )

    def _scrub(self, text: str) -> str:
        # Media addresses carry signatures and the user's own IP address.
        text = without_secrets(text)
        for secret in sorted((secret for secret in self._secrets if len(secret) >= 4), key=len, reverse=True):
            text = text.replace(secret, "<hidden>")
        return " ".join(text.split())[:600]
