"""The manifest: the one file that says what a corpus consists of."""

import datetime
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sized
from functools import cached_property
from typing import Annotated, Self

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


class DataFile(_Model):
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
    durations: list[Length | None]
    synthetic_videos: NonNegativeInt
    memory_bytes: NonNegativeInt
    files: dict[str, DataFile]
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

    def identities(self) -> Iterator[tuple[str, str, str | None]]:
        """Each video's id, source key and fingerprint."""
        return zip(self.video_ids, self.sources, map(self.fingerprint_of, self.video_ids), strict=True)

    @property
    def names(self) -> set[str]:
        """All by which another corpus may know one of its videos."""
        return {
            name
            for video_id, key, fingerprint in self.identities()
            for name in (video_id, *source_names(Source.from_key(key), fingerprint))
        }


def source_names(source: Source, fingerprint: str | None) -> set[str]:
    """What two videos of one source may have in common: its id, that of the upload which it spells, or its file."""
    return {source.id, (source.upload or source).id, fingerprint or source.id}


class Takedown(_Model):
    """A source that may not come back. A Bilibili key without a page stands for all pages."""

    source: SourceKey
    video_ids: list[Id]
    date: datetime.date
    reason: str | None = None
    fingerprints: Annotated[list[Fingerprint], Field(exclude_if=lambda value: not value)] = []
    """Of the files that its videos were imported from."""

    @property
    def sources(self) -> list[Source]:
        """Every source under which its videos may have been filed."""
        found = Source.from_key(self.source).aliases
        found += (Source("local", video_id) for video_id in self.video_ids)
        found += map(Source.of_file, self.fingerprints)
        return list(dict.fromkeys(found))

    @property
    def keys(self) -> set[str]:
        keys = {self.source, *(source.key for source in self.sources)}
        source = Source.from_key(self.source)
        # A bare Bilibili id, like a key without a page, stands for all pages.
        if source.platform == "local" and source.upload and source.id.endswith(source.upload.id):
            keys.add(source.upload.keys[-1])
        return keys

    @property
    def explanation(self) -> str:
        return f"Taken down by the corpus's maintainers on {self.date}" + (f": {self.reason}" if self.reason else "")

    def error(self, name: str) -> VideoTakenDown:
        return VideoTakenDown(f"The video {name} is gone. {self.explanation}.", name, "gone", self.explanation)


class Manifest(_Model):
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
        if missing := cls.model_fields.keys() - data.keys() - ({"ancestors"} if version == 1 else set()):
            raise CorpusDamaged(f"{where} is damaged: it lacks {', '.join(sorted(missing))}. {remedy}")
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise CorpusDamaged(f"{where} is damaged: {place}: {first['msg']}. {remedy}") from None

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
        return frozenset(
            video_id
            for shard in self.shards
            for video_id, key, fingerprint in shard.identities()
            if self.takedown_of(key, fingerprint)
        )

    @property
    def files(self) -> list[DataFile]:
        return [file for shard in self.shards for file in shard.files.values()]

    @cached_property
    def digest(self) -> str:
        """Changes whenever the content does."""
        parts = [file.sha256 for file in self.files] + [entry.model_dump_json() for entry in self.takedowns]
        return text_hash("\n".join(parts), 32)

    @cached_property
    def positions(self) -> dict[str, tuple[int, int]]:
        """For each video id, the number of its shard and its position there."""
        withheld = self.withheld
        return {
            video_id: (number, position)
            for number, shard in enumerate(self.shards)
            for position, video_id in enumerate(shard.video_ids)
            if video_id not in withheld
        }

    @cached_property
    def videos_by_source_name(self) -> dict[str, list[str]]:
        """Video ids by each of their ``source_names``."""
        found, withheld = defaultdict(list), self.withheld
        for shard in self.shards:
            for video_id, key, fingerprint in shard.identities():
                if video_id not in withheld:
                    for name in source_names(Source.from_key(key), fingerprint):
                        found[name].append(video_id)
        return dict(found)

    @cached_property
    def _takedowns_by_key(self) -> dict[str, list[Takedown]]:
        found = defaultdict(list)
        for entry in self.takedowns:
            for key in entry.keys:
                found[key].append(entry)
        return dict(found)

    def takedown_of(self, source_key: str, fingerprint: str | None = None) -> Takedown | None:
        """The entry that bars a video of this source and, if it has one, this file."""
        if not (entries := self._takedowns_by_key):
            return None
        source = Source.from_key(source_key)
        keys = [*source.upload.keys] if source.upload else []
        if fingerprint:
            keys.append(Source.of_file(fingerprint).key)
        for key in keys:
            if key in entries:
                return entries[key][0]
        # A mere name counts only where one side does not know the content.
        return next((entry for entry in entries.get(source.key, ()) if not (fingerprint and entry.fingerprints)), None)

    def has_takedown(self, entry: Takedown) -> bool:
        """Whether this list already bars all that the entry does."""
        return entry.keys <= self._takedowns_by_key.keys()

    def change_of(self, video_id: str, later: Manifest) -> str | None:
        """How a later version differs in one of this one's videos, if it does."""
        if video_id not in later.positions:
            return "was removed"
        before, after = (version._outline(video_id) for version in (self, later))
        for name, value in before.items():
            if after[name] != value:
                return f"had the {name} {value}, and now has {after[name]}"
        edits = {version.shards[version.positions[video_id][0]].edits.get(video_id) for version in (self, later)}
        return "was edited" if len(edits) > 1 else None

    def _outline(self, video_id: str) -> dict[str, object]:
        number, position = self.positions[video_id]
        shard = self.shards[number]
        rows = {name: file.rows[position] for name, file in shard.files.items()}
        return {
            "split": shard.split,
            "domain": shard.domain,
            "duration": shard.durations[position],
            **{f"number of {name} rows": rows.get(name, 0) for name in TABLES},
        }

    def source_of(self, video_id: str) -> Source:
        number, position = self.positions[video_id]
        return Source.from_key(self.shards[number].sources[position])
