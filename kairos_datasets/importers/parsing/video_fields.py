"""Working out which video a row or a file name speaks of."""

from typing import Any

from kairos_datasets.checks import one_of
from kairos_datasets.corpus.write.splitting import split_name
from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.rows import Row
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
    "video_id": "video video_name vid video_uid video_path",
    "duration": "duration_s duration_sec duration_seconds video_duration length",
    "platform": "",
    "domain": "",
    "category": "",
    "scenario": "",
    "split": "",
}


def without_video_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if stem and dot + suffix.lower() in VIDEO_SUFFIXES else name


def platform_name(name: str) -> str:
    return one_of("platform", name, PLATFORMS)


def video_named(run: ImportRun, name: str, *, platform: str | None = None, **fields: Any) -> VideoRecord:
    """The video for an id, a URL or a file name.

    An id is local unless a platform is given: ``movie101_66`` has the shape of a YouTube id too.
    """
    platform = platform or run.options.platform
    source = source_from_url(name) if "://" in name else None if platform == "local" else source_from_file_name(name)
    video_id = source.video_id if source else name
    if not source and platform not in (None, "local"):
        source = source_from_id(name) or source_from_id(name.removeprefix("v_"))
        if not source or source.platform != platform:
            raise InvalidInput(f"{name!r} is not a {platform} id")
    return VideoRecord(video_id=video_id, **(source or Source("local", name)).columns(), **fields)


def video_of_row(run: ImportRun, row: Row, *, strict_labels: bool, labels: list[Label] | None = None) -> VideoRecord:
    """The video of a row with ``VIDEO_ALIASES``. Unless strict, a taxonomy other than ours is kept as plain labels."""
    fields: dict[str, Any] = {"duration": row.get("duration", to_seconds), "labels": labels or []}
    try:
        fields |= resolve_labels(*(row.get(level, to_text) for level in ("domain", "category", "scenario")))
    except InvalidInput:
        if strict_labels:
            raise
        fields["labels"] += row.labels_of("domain", "category", "scenario")
    if split := row.get("split", to_text):
        fields["split"] = split_name(split)
    name = without_video_suffix(row.get("video_id", to_id) or run.options.video_id or "")
    if source := row.get("url", lambda value: source_from_url(to_id(value))):
        return VideoRecord(video_id=name or source.video_id, **source.columns(), **fields)
    if not name:
        raise InvalidInput("it has neither a url nor a video_id")
    return video_named(run, name, platform=row.get("platform", lambda value: platform_name(to_text(value))), **fields)
