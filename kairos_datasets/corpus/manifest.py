"""The manifest: the one file that says what a corpus consists of."""

import datetime
import re
import uuid
from collections import defaultdict
from collections.abc import Sized
from functools import cached_property
from typing import Annotated, Self

import orjson
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError, model_validator

from kairos_datasets.errors import CorpusDamaged, FormatTooNew, VideoTakenDown
from kairos_datasets.hashing import text_hash
from kairos_datasets.schema.records import TABLES, DomainSlug, Id, Length, SplitName
from kairos_datasets.schema.sources import ID_PATTERNS, Source

FORMAT_VERSION = 1
MANIFEST_NAME = "manifest.json"
SUMMARY = "summary"
# Narrow on purpose: a manifest from a stranger cannot point outside its own folder.
DATA_PATH_PATTERN = r"^data/[a-z]+/[a-z]+/[a-z0-9_]+-[0-9a-f]{16}\.parquet$"

SourceKey = Annotated[
    str,
    Field(pattern=rf"^(youtube:{ID_PATTERNS['youtube']}|bilibili:{ID_PATTERNS['bilibili']}(:[0-9]{{1,6}})?|local:.+)$"),
]


def _is_page_key(name: str) -> bool:
    return re.fullmatch(r"bilibili:\w+:\d+", name) is not None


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

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if not {"videos", SUMMARY} <= self.files.keys() <= {*TABLES, SUMMARY}:
            raise ValueError(f"a shard lists the tables {sorted(self.files)}")
        lists: list[Sized] = [self.sources, self.durations, *(file.rows for file in self.files.values())]
        if any(len(values) != len(self.video_ids) for values in lists):
            raise ValueError("a shard's lists differ in length")
        return self

    @property
    def names(self) -> set[str]:
        """The ids of its videos and their sources, by any of which another corpus may know the same video."""
        return {*self.video_ids, *(Source.from_key(key).id for key in self.sources)}


class Takedown(_Model):
    """A source that may not come back. A Bilibili key without a page stands for all pages."""

    source: SourceKey
    video_ids: list[Id]
    date: datetime.date
    reason: str | None = None

    @property
    def names(self) -> set[str]:
        """The source's key and videos, and the keys that it gets from imports that know it by an id alone."""
        source = Source.from_key(self.source)
        ids = {*self.video_ids, source.video_id}
        return {self.source, *ids, *(f"local:{name}" for name in (*ids, f"v_{source.video_id}"))}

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
    _withheld: frozenset[str] = frozenset()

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
        if missing := cls.model_fields.keys() - data.keys():
            raise CorpusDamaged(f"{where} is damaged: it lacks {', '.join(sorted(missing))}. {remedy}")
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise CorpusDamaged(f"{where} is damaged: {place}: {first['msg']}. {remedy}") from None

    def obeying(self, other: Manifest) -> Manifest:
        """This version under another's takedown list as well. Its files stay, so the videos are ``withheld``."""
        added = [entry for entry in other.takedowns if not self.takedown_of(entry.source)]
        if not added:
            return self
        merged = Manifest(corpus_id=self.corpus_id, shards=self.shards, takedowns=[*self.takedowns, *added])
        merged._withheld = frozenset(
            video_id
            for shard in self.shards
            for video_id, source in zip(shard.video_ids, shard.sources, strict=True)
            if merged.takedown_of(source, video_id)
        )
        return merged

    @property
    def withheld(self) -> frozenset[str]:
        return self._withheld

    @property
    def files(self) -> list[DataFile]:
        return [file for shard in self.shards for file in shard.files.values()]

    @cached_property
    def digest(self) -> str:
        """Changes whenever the content does."""
        parts = [file.sha256 for file in self.files] + [entry.model_dump_json() for entry in self.takedowns]
        return text_hash("\n".join(parts), 32)

    @cached_property
    def places(self) -> dict[str, tuple[int, int]]:
        """For each video id, the number of its shard and its position there."""
        withheld = self.withheld
        return {
            video_id: (number, position)
            for number, shard in enumerate(self.shards)
            for position, video_id in enumerate(shard.video_ids)
            if video_id not in withheld
        }

    @cached_property
    def videos_by_source_id(self) -> dict[str, list[str]]:
        found, withheld = defaultdict(list), self.withheld
        for shard in self.shards:
            for video_id, key in zip(shard.video_ids, shard.sources, strict=True):
                if video_id not in withheld:
                    found[Source.from_key(key).id].append(video_id)
        return dict(found)

    @cached_property
    def _takedowns_by_name(self) -> dict[str, Takedown]:
        return {name: entry for entry in self.takedowns for name in entry.names}

    def takedown_of(self, *names: str) -> Takedown | None:
        """The entry for any of these source keys or video ids."""
        keys = [key for name in names for key in (Source.from_key(name).keys if _is_page_key(name) else [name])]
        return next(filter(None, map(self._takedowns_by_name.get, keys)), None)

    def source_of(self, video_id: str) -> Source:
        number, position = self.places[video_id]
        return Source.from_key(self.shards[number].sources[position])
