"""Working out which video a row or a file name speaks of."""

import contextlib
import re
from typing import Any

from kairos_datasets.checks import one_of
from kairos_datasets.corpus.write.splitting import split_name
from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.rows import Row, fold_key
from kairos_datasets.importers.parsing.values import to_id, to_seconds, to_text
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.records import Label, VideoRecord
from kairos_datasets.schema.sources import (
    PLATFORMS,
    VIDEO_SUFFIXES,
    Source,
    source_from_file_name,
    source_from_id,
    source_from_url,
)
from kairos_datasets.schema.taxonomy import resolve_labels

VIDEO_ALIASES = {
    "url": "video_url link video_link youtube_url youtube_id bvid webpage_url",
    "video_id": "video video_name vid video_uid video_path vid_name vid_path video_key video_file video_filename",
    "duration": "duration_s duration_sec duration_seconds video_duration length",
    "platform": "",
    "domain": "",
    "category": "",
    "scenario": "",
    "split": "",
}
# In a table of questions or captions, "category" and "length" describe the row.
VIDEO_OF_ROW_ALIASES = {
    **{name: aliases for name, aliases in VIDEO_ALIASES.items() if name not in ("category", "scenario")},
    "duration": "duration_s duration_sec duration_seconds video_duration v_duration video_length",
}
_TAXONOMY = ("domain", "category", "scenario")
_ADDRESS_KEY = re.compile(r"(content|source|page|watch|download|original|yt)_?(url|link)")


def without_video_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if stem and dot + suffix.lower() in VIDEO_SUFFIXES else name


def platform_name(name: str) -> str:
    return one_of("platform", name, PLATFORMS)


def video_named(run: ImportRun, name: str, *, platform: str | None = None, **fields: Any) -> VideoRecord:
    """The video for an id, a URL or a file name. ``fields`` are further fields of its record.

    An id is local unless a platform is given: ``movie101_66`` has the shape of a YouTube id too.
    """
    platform = platform or run.options.platform
    if "://" in name:
        return _video_of_source(source_from_url(name), fields)
    if platform != "local" and (source := source_from_file_name(name)):
        return _video_of_source(source, fields)
    if platform in (None, "local"):
        return VideoRecord(video_id=name, **Source("local", name).columns(), **fields)
    source = source_from_id(name) or source_from_id(name.removeprefix("v_"))
    if not source or source.platform != platform:
        raise InvalidInput(f"{name!r} is not a {platform} id")
    return VideoRecord(video_id=name, **source.columns(), **fields)


def upload_or_local(name: str, **fields: Any) -> VideoRecord:
    """For datasets whose ids are known to be YouTube's or Bilibili's, unless they lack that shape."""
    name = without_video_suffix(name)
    source = source_from_id(name) or Source("local", name)
    return VideoRecord(video_id=name, **source.columns(), is_clip=False, **fields)


def _video_of_source(source: Source, fields: dict[str, Any]) -> VideoRecord:
    return VideoRecord(video_id=source.video_id, **source.columns(), **fields)


def video_of_row(run: ImportRun, row: Row, *, strict_labels: bool, labels: list[Label] | None = None) -> VideoRecord:
    """The video of a row with ``VIDEO_ALIASES``.

    Unless strict, what a dataset means by these keys in its own way is kept as plain labels: another taxonomy, a
    duration such as "short", or an address on another site.
    """
    fields: dict[str, Any] = {"labels": list(labels or [])}
    if strict_labels or re.search(r"\d", str(row.raw("duration"))):
        fields["duration"] = row.get("duration", to_seconds)
    elif row.get("duration", to_text):
        fields["labels"] += row.labels_of("duration")
    try:
        fields |= resolve_labels(*(row.get(level, to_text) for level in _TAXONOMY))
    except InvalidInput:
        if strict_labels:
            raise
        fields["labels"] += row.labels_of(*_TAXONOMY)
    if split := row.get("split", to_text):
        fields["split"] = split_name(split)

    name = without_video_suffix(row.get("video_id", to_id) or run.options.video_id or "")
    platform = row.get("platform", lambda value: platform_name(to_text(value)))
    source = None
    try:
        source = row.get("url", lambda value: source_from_url(to_id(value)))
    except InvalidInput:
        if strict_labels or not name or "://" not in str(row.raw("url")):
            raise
        fields["labels"] += row.labels_of("url")
    if source is None and (platform or run.options.platform) != "local":
        source = _source_in_other_columns(row, name)
    if source:
        return VideoRecord(video_id=name or source.video_id, **source.columns(), **fields)
    if not name:
        raise InvalidInput("it has neither a url nor a video_id")
    return video_named(run, name, platform=platform, **fields)


def is_address(value: object) -> bool:
    return isinstance(value, str) and value.startswith(("http://", "https://"))


def _source_in_other_columns(row: Row, name: str) -> Source | None:
    """An address under any key counts if it spells the video's id, and otherwise only under a key that says so."""
    for key, value in row.values.items():
        if is_address(value):
            with contextlib.suppress(InvalidInput):
                source = source_from_url(value)
                if name in (source.video_id, f"v_{source.video_id}") or _ADDRESS_KEY.fullmatch(fold_key(key)):
                    return source
    return None


def clip_of(video: VideoRecord, start_s: float, end_s: float) -> VideoRecord:
    """The clip of a whole video between two times, named ``ID_START_END``."""
    if end_s <= start_s:
        raise InvalidInput(f"its clip ends at {end_s} s, which is not after its start at {start_s} s")
    clip = {
        "video_id": f"{video.video_id}_{round(start_s, 3)}_{round(end_s, 3)}",
        "is_clip": True,
        "source_start": start_s,
        "duration": round(end_s - start_s, 6),
    }
    return VideoRecord.model_validate(video.model_dump(exclude_unset=True) | clip)
