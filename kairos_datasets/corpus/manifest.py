"""The manifest: the one file that says what a corpus consists of."""

import datetime
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sized
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import orjson
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError, model_validator

from kairos_datasets.errors import CorpusDamaged, FormatTooNew, VideoTakenDown
from kairos_datasets.hashing import text_hash
from kairos_datasets.schema.records import TABLES, DomainSlug, Fingerprint, Id, Length, SplitName
from kairos_datasets.schema.sources import ID_PATTERNS, Source

FORMAT_VERSION = 2
MANIFEST_NAME = "manifest.json"
SUMMARY = "summary"
# Narrow on purpose: a manifest from a stranger cannot point outside its own folder.
DATA_PATH_PATTERN = r"^data/[a-z]+/[a-z]+/[a-z0-9_]+-[0-9a-f]{16}\.parquet$"

SourceKey = Annotated[
    str,
    Field(pattern=rf"^(youtube:{ID_PATTERNS['youtube']}|bilibili:{ID_PATTERNS['bilibili']}(:[0-9]{{1,6}})?|local:.+)$"),
]


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True)


class Identity(NamedTuple):
    """What a video is known by."""

    video_id: str
    source_key: str
    fingerprint: str | None


class Position(NamedTuple):
    """Where a video lies in a corpus."""

    shard_number: int
    in_shard: int


class DataFile(_Model):
    """The rows of one table of one shard. A file never changes."""

    path: Annotated[str, Field(pattern=DATA_PATH_PATTERN)]
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    size_bytes: NonNegativeInt
    rows: list[NonNegativeInt]
    """How many rows each of the shard's videos has, in order."""


class Shard(_Model):
    """Some videos of one domain and split, with a file for each table in which they have rows."""

    domain: DomainSlug
    split: SplitName
    video_ids: list[Id]
    sources: list[SourceKey]
    """The key of each video's source."""
    durations: list[Length | None]
    """Of each video, in seconds."""
    synthetic_videos: NonNegativeInt
    memory_bytes: NonNegativeInt
    """What its tables take in memory."""
    files: dict[str, DataFile]
    """By table."""
    fingerprints: Annotated[dict[Id, Fingerprint] | None, Field(exclude_if=lambda value: value is None)] = None
    """By video id, for the videos that have one. Absent in format 1."""
    edits: Annotated[dict[Id, str], Field(exclude_if=lambda value: not value)] = {}
    """For each video whose rows were ever changed, the start of the digest of the version before the last change."""

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if not {"videos", SUMMARY} <= self.files.keys() <= {*TABLES, SUMMARY}:
            raise ValueError(f"a shard lists the tables {sorted(self.files)}")
        lists: list[Sized] = [self.sources, self.durations, *(file.rows for file in self.files.values())]
        if any(len(values) != len(self.video_ids) for values in lists):
            raise ValueError("a shard's lists differ in length")
        return self

    @property
    def is_of_format_1(self) -> bool:
        return self.fingerprints is None

    def fingerprint_of(self, video_id: str) -> str | None:
        return self.fingerprints.get(video_id) if self.fingerprints else None

    def identities(self) -> Iterator[Identity]:
        for video_id, source_key in zip(self.video_ids, self.sources, strict=True):
            yield Identity(video_id, source_key, self.fingerprint_of(video_id))

    @property
    def names(self) -> set[str]:
        """All by which another corpus may know one of its videos."""
        names = set(self.video_ids)
        for video in self.identities():
            names |= source_names(Source.from_key(video.source_key), video.fingerprint)
        return names


def source_names(source: Source, fingerprint: str | None) -> set[str]:
    """What two videos of one source may have in common: its id, that of the upload which it spells, or its file."""
    return {source.id, (source.upload or source).id, fingerprint or source.id}


class Takedown(_Model):
    """A source that may not come back. A Bilibili key without a page stands for all pages."""

    source: SourceKey
    """The source's key, as in ``youtube:ID``."""
    video_ids: list[Id]
    """The videos that were removed with it. It is empty if the corpus had none."""
    date: datetime.date
    """When it was taken down, in UTC."""
    reason: str | None = None
    """What the maintainers gave as the reason. Anyone with the corpus can read it."""
    fingerprints: Annotated[list[Fingerprint], Field(exclude_if=lambda value: not value)] = []
    """The fingerprints of the files that its videos were imported from."""

    @property
    def sources(self) -> list[Source]:
        """Every source under which its videos may have been filed."""
        sources = Source.from_key(self.source).aliases
        sources += [Source("local", video_id) for video_id in self.video_ids]
        sources += [Source.of_file(fingerprint) for fingerprint in self.fingerprints]
        return list(dict.fromkeys(sources))

    @property
    def keys(self) -> set[str]:
        """The keys of all sources that it bars."""
        keys = {self.source, *(source.key for source in self.sources)}
        source = Source.from_key(self.source)
        # A bare Bilibili id, like a key without a page, stands for all pages.
        if source.platform == "local" and source.upload and source.id.endswith(source.upload.id):
            keys.add(source.upload.keys[-1])
        return keys

    @property
    def explanation(self) -> str:
        """The date and the reason, in words."""
        return f"Taken down by the corpus's maintainers on {self.date}" + (f": {self.reason}" if self.reason else "")

    def error(self, name: str) -> VideoTakenDown:
        """The error for somebody who asks for one of its videos.

        Args:
            name: The id or URL that they gave.

        Returns:
            An error with the date and the reason.
        """
        return VideoTakenDown(f"The video {name} is gone. {self.explanation}.", name, "gone", self.explanation)


class Manifest(_Model):
    """One version of a corpus."""

    format_version: Annotated[int, Field(ge=1)] = FORMAT_VERSION
    corpus_id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    """Made with the corpus and kept through all its changes."""
    shards: list[Shard] = []
    takedowns: list[Takedown] = []
    ancestors: list[Annotated[str, Field(pattern="^[0-9a-f]{32}$")]] = []
    """The digests of the versions that this one builds on: its earlier ones, and those merged into it whole."""

    @classmethod
    def parse(cls, content: bytes, where: str) -> Self:
        remedy = "Restore it from a backup or copy the corpus again."
        try:
            data = orjson.loads(content)
        except orjson.JSONDecodeError as error:
            raise CorpusDamaged(f"{where} is damaged: it is not JSON ({error}). {remedy}") from None
        version = data.get("format_version") if isinstance(data, dict) else None
        if not isinstance(version, int):
            raise CorpusDamaged(f"{where} is damaged, or is not a Kairos manifest: it has no format_version. {remedy}")
        if version > FORMAT_VERSION:
            raise FormatTooNew(
                f"{where} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade kairos-datasets."
            )
        # Defaults serve new manifests. A stored one that lacks a key is not empty, it is broken.
        missing = cls.model_fields.keys() - data.keys()
        if version == 1:
            missing.discard("ancestors")
        if missing:
            raise CorpusDamaged(f"{where} is damaged: it lacks {', '.join(sorted(missing))}. {remedy}")
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(str(part) for part in first["loc"])
            raise CorpusDamaged(f"{where} is damaged: {key}: {first['msg']}. {remedy}") from None

    def obeying(self, other: Manifest) -> Manifest:
        """This version under another's takedown list as well. Its files stay, so the videos are ``withheld``."""
        added = [entry for entry in other.takedowns if not self.has_takedown(entry)]
        if not added:
            return self
        return Manifest(
            corpus_id=self.corpus_id, shards=self.shards, takedowns=[*self.takedowns, *added], ancestors=self.ancestors
        )

    def builds_on(self, other: Manifest) -> bool:
        return other.digest == self.digest or other.digest in self.ancestors

    @cached_property
    def withheld(self) -> frozenset[str]:
        """The videos that are taken down but still in the files. No reader gets them, and a write removes them."""
        if not self.takedowns:
            return frozenset()
        barred = [video for video in self.identities() if self.takedown_of(video.source_key, video.fingerprint)]
        return frozenset(video.video_id for video in barred)

    def identities(self) -> Iterator[Identity]:
        """Of all videos in the files, also those that are withheld."""
        for shard in self.shards:
            yield from shard.identities()

    @property
    def files(self) -> list[DataFile]:
        return [file for shard in self.shards for file in shard.files.values()]

    @cached_property
    def digest(self) -> str:
        """Changes whenever the content does."""
        parts = [file.sha256 for file in self.files] + [entry.model_dump_json() for entry in self.takedowns]
        return text_hash("\n".join(parts), 32)

    @cached_property
    def positions(self) -> dict[str, Position]:
        """By video id, for the videos that are not withheld."""
        withheld = self.withheld
        return {
            video_id: Position(shard_number, in_shard)
            for shard_number, shard in enumerate(self.shards)
            for in_shard, video_id in enumerate(shard.video_ids)
            if video_id not in withheld
        }

    def shard_of(self, video_id: str) -> Shard:
        return self.shards[self.positions[video_id].shard_number]

    def source_of(self, video_id: str) -> Source:
        return Source.from_key(self.shard_of(video_id).sources[self.positions[video_id].in_shard])

    def row_count(self, video_id: str, table: str) -> int:
        file = self.shard_of(video_id).files.get(table)
        return file.rows[self.positions[video_id].in_shard] if file else 0

    @cached_property
    def videos_by_source_name(self) -> dict[str, list[str]]:
        """Video ids by each of their ``source_names``."""
        video_ids = defaultdict(list)
        withheld = self.withheld
        for video in self.identities():
            if video.video_id not in withheld:
                for name in source_names(Source.from_key(video.source_key), video.fingerprint):
                    video_ids[name].append(video.video_id)
        return dict(video_ids)

    @cached_property
    def _takedowns_by_key(self) -> dict[str, list[Takedown]]:
        entries = defaultdict(list)
        for entry in self.takedowns:
            for key in entry.keys:
                entries[key].append(entry)
        return dict(entries)

    def takedown_of(self, source_key: str, fingerprint: str | None = None) -> Takedown | None:
        """The entry that bars a video of this source and, if it has one, this file."""
        entries = self._takedowns_by_key
        if not entries:
            return None
        source = Source.from_key(source_key)
        keys = list(source.upload.keys) if source.upload else []
        if fingerprint:
            keys.append(Source.of_file(fingerprint).key)
        for key in keys:
            if key in entries:
                return entries[key][0]
        # A mere name counts only where one side does not know the content.
        for entry in entries.get(source.key, ()):
            if not (fingerprint and entry.fingerprints):
                return entry
        return None

    def has_takedown(self, entry: Takedown) -> bool:
        """Whether this list already bars all that the entry does."""
        return entry.keys <= self._takedowns_by_key.keys()

    def change_of(self, video_id: str, later: Manifest) -> str | None:
        """How a later version differs in one of this one's videos, if it does."""
        if video_id not in later.positions:
            return "was removed"
        before = self._outline(video_id)
        after = later._outline(video_id)
        for name, value in before.items():
            if after[name] != value:
                return f"had the {name} {value}, and now has {after[name]}"
        if self.shard_of(video_id).edits.get(video_id) != later.shard_of(video_id).edits.get(video_id):
            return "was edited"
        return None

    def _outline(self, video_id: str) -> dict[str, object]:
        shard = self.shard_of(video_id)
        return {
            "split": shard.split,
            "domain": shard.domain,
            "duration": shard.durations[self.positions[video_id].in_shard],
            **{f"number of {table} rows": self.row_count(video_id, table) for table in TABLES},
        }
