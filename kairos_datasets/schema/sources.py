"""Sources: the uploads and files that videos are windows on, and the addresses that name them."""

import re
from typing import Any, Literal, NamedTuple, Self, cast, get_args
from urllib.parse import parse_qs, urlsplit

from kairos_datasets.errors import InvalidInput

Platform = Literal["youtube", "bilibili", "local"]
PLATFORMS = get_args(Platform)
ID_PATTERNS = {"youtube": r"[A-Za-z0-9_-]{11}", "bilibili": r"BV[A-Za-z0-9]{10}"}
PART_LENGTH_S = 1800
MOST_PAGES = 100_000
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".flv"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".m2v", ".vob", ".mxf", ".dv"),
    *(".wmv", ".asf", ".ogv", ".3gp", ".gif", ".h264", ".264", ".h265", ".hevc"),
)

_YOUTUBE_HOSTS = re.compile(r"((www|m|music)\.)?(youtube(-nocookie)?\.com|youtu\.be)")
_BILIBILI_HOSTS = re.compile(r"((www|m|player)\.)?bilibili\.com|b23\.tv")


class Source(NamedTuple):
    """One downloadable file. A Bilibili upload has one for each of its pages."""

    platform: Platform
    """Where it comes from."""
    id: str
    """The platform's id, or a local file's name without its extension."""
    page: int | None = None
    """Which page of a Bilibili upload, counted from 1; None elsewhere."""

    @property
    def key(self) -> str:
        """How manifests and stores name it, as in ``youtube:ID`` or ``bilibili:ID:PAGE``."""
        return f"{self.platform}:{self.id}" + (f":{self.page}" if self.page else "")

    @property
    def keys(self) -> tuple[str, ...]:
        """Its own key and, for a page, that of the whole upload."""
        return (self.key, f"{self.platform}:{self.id}") if self.page else (self.key,)

    @classmethod
    def from_key(cls, key: str) -> Self:
        platform, _, rest = key.partition(":")
        if platform == "bilibili":
            source_id, _, page = rest.partition(":")
            return cls("bilibili", source_id, int(page or 1))
        return cls(cast(Platform, platform), rest)

    @classmethod
    def of_file(cls, fingerprint: str) -> Self:
        """A local source that is named by its content. No file has such a name."""
        return cls("local", f"file/{fingerprint}")

    @property
    def upload(self) -> Source | None:
        """Itself or, if it is local and named ``ID`` or ``v_ID``, the upload that it would be a copy of."""
        if self.platform != "local":
            return self
        return source_from_id(self.id) or source_from_id(self.id.removeprefix("v_"))

    @property
    def aliases(self) -> list[Source]:
        """Itself, and the sources that it becomes in imports that know it by its id alone, or by its address."""
        upload = self.upload
        if upload is None:
            return [self]
        names = [upload.video_id, f"v_{upload.video_id}"]
        if upload.page == 1:
            names.append(f"{upload.id}_p1")
        local_sources = [Source("local", name) for name in names]
        return list(dict.fromkeys([self, upload, *local_sources]))

    @property
    def video_id(self) -> str:
        """The id that a video of this whole source gets when its origin gives none."""
        return f"{self.id}_p{self.page}" if self.page and self.page > 1 else self.id

    @property
    def url(self) -> str | None:
        """Its page on the platform; None for a local file."""
        if self.platform == "local":
            return None
        if self.platform == "youtube":
            return f"https://www.youtube.com/watch?v={self.id}"
        return f"https://www.bilibili.com/video/{self.id}?p={self.page}"

    def columns(self) -> dict[str, Any]:
        """The source as fields of a ``videos`` row."""
        return {"platform": self.platform, "source_id": self.id, "page": self.page}


def part_id(video_id: str, part: int) -> str:
    return f"{video_id}-part{part:02d}"


def source_from_id(name: str) -> Source | None:
    """The source for a bare YouTube or Bilibili id. Many other names look like one, so ask only where one is due."""
    if match := re.fullmatch(r"(?:BV|bv)([A-Za-z0-9]{10})(?:_p([1-9]\d{0,4}))?", name):
        return Source("bilibili", "BV" + match[1], int(match[2] or 1))
    if match := re.fullmatch(r"(?:av|AV)(\d{1,15})", name):
        return Source("bilibili", _bv_id(int(match[1])), 1)
    if re.fullmatch(ID_PATTERNS["youtube"], name) and not name.isdigit():
        return Source("youtube", name)
    return None


def source_from_file_name(stem: str) -> Source | None:
    """The source of a file that has yt-dlp's default name, ``Title [ID]``."""
    match = re.search(r" \[([\w-]+)\](\.[\w-]+)*$", stem)
    return source_from_id(match[1]) if match else None


def source_from_url(url: str) -> Source:
    """The source for any usual spelling of a YouTube or Bilibili address, or for a bare id."""
    url = url.strip()
    try:
        source = source_from_id(url) or _parse_url(url)
    except ValueError:
        source = None
    if source is None:
        raise InvalidInput(
            f"{url!r} is not the address of one YouTube or Bilibili video. Playlists, channels and b23.tv short codes "
            "name none; give an address such as https://youtu.be/ID or https://www.bilibili.com/video/BV..."
        )
    return source


def _parse_url(text: str) -> Source | None:
    has_scheme = re.match(r"(\w+:)?//", text)
    url = urlsplit(text if has_scheme else "//" + text)
    query = {key: values[0] for key, values in parse_qs(url.query).items()}
    host = url.hostname or ""
    if _YOUTUBE_HOSTS.fullmatch(host):
        return _youtube_source(host, url.path, query)
    if _BILIBILI_HOSTS.fullmatch(host):
        return _bilibili_source(url.path, query)
    return None


def _youtube_source(host: str, path: str, query: dict[str, str]) -> Source | None:
    prefix = "" if host.endswith("youtu.be") else "/(?:embed|shorts|live|v|e|watch)"
    in_path = re.fullmatch(prefix + r"/([^/&]+)(?:/|&.*)?", path)
    source_id = in_path[1] if in_path else query.get("v", "").partition("?")[0]
    # /embed/videoseries is a playlist whose name happens to have eleven letters.
    if source_id == "videoseries" or not re.fullmatch(ID_PATTERNS["youtube"], source_id):
        return None
    return Source("youtube", source_id)


def _bilibili_source(path: str, query: dict[str, str]) -> Source | None:
    page = int(query.get("p") or query.get("page") or 1)
    if page < 1:
        return None
    in_query = query.get("bvid") or "av" + query.get("aid", "")
    for name in [*path.split("/"), in_query]:
        source = source_from_id(name.removesuffix(".html"))
        if source and source.platform == "bilibili":
            return source._replace(page=page)
    return None


def _bv_id(av_number: int) -> str:
    """Bilibili's reversible encoding of its older numeric ids."""
    alphabet = "FcwAPNKTMug3GV5Lj7EJnHpWsx4tb8haYeviqBz6rkCy12mUSDQX9RdoZf"
    number = (av_number | 1 << 51) ^ 23442827791579
    return "BV1" + "".join(alphabet[number // 58**power % 58] for power in (2, 4, 6, 5, 7, 3, 8, 1, 0))
