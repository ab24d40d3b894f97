"""Which videos to read."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self, TypedDict, Unpack

import numpy as np

from kairos_datasets.checks import check_names, one_of
from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.read.shard_slice import ShardSlice, locate
from kairos_datasets.corpus.read.snapshot import Snapshot
from kairos_datasets.errors import InvalidInput, VideoNotFound, VideoTakenDown
from kairos_datasets.schema import taxonomy
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import PLATFORMS, Source, source_from_url

Names = str | Iterable[str] | None


class Filters(TypedDict, total=False):
    """A video must meet every filter given, and any one of a filter's names."""

    domain: Names
    category: Names
    scenario: Names
    platform: Names
    split: Names
    video_ids: Names
    """Video ids. A source's id or URL stands for all of its parts and clips."""
    min_duration: float | None
    max_duration: float | None
    """Seconds, both ends included. Videos of unknown duration meet neither."""


@dataclass(frozen=True)
class Selection:
    """A corpus folder and the conditions that its videos must meet."""

    reader: CorpusReader
    allowed: tuple[tuple[str, frozenset[str]], ...] = ()
    min_duration: float | None = None
    max_duration: float | None = None

    def narrow(self, **filters: Unpack[Filters]) -> Self:
        check_names("filter", filters, Filters.__annotations__)
        manifest = self.reader.manifest()
        splits = sorted({shard.split for shard in manifest.shards})
        spellings: list[tuple[str, Names, Callable[[str], str]]] = [
            ("domain", filters.get("domain"), taxonomy.find_domain),
            ("category", filters.get("category"), taxonomy.find_category),
            ("scenario", filters.get("scenario"), taxonomy.find_scenario),
            ("platform", filters.get("platform"), lambda name: one_of("platform", name, PLATFORMS)),
            ("split", filters.get("split"), lambda name: one_of("split", name, splits)),
        ]
        allowed = {key: frozenset(map(find, _listed(names))) for key, names, find in spellings if names is not None}
        if (names := filters.get("video_ids")) is not None:
            allowed["video_id"] = frozenset(found for name in _listed(names) for found in _still_there(manifest, name))
        # Lower levels imply their domains, which keeps other domains' files closed.
        implied = [
            ("domain", frozenset(taxonomy.resolve_labels(**{level: name})["domain"] for name in allowed[level]))
            for level in ("category", "scenario")
            if level in allowed
        ]
        shortest, longest = filters.get("min_duration"), filters.get("max_duration")
        if shortest is not None and longest is not None and shortest > longest:
            raise InvalidInput(f"The least duration, {shortest} s, is above the greatest, {longest} s.")
        return type(self)(
            self.reader,
            (*self.allowed, *allowed.items(), *implied),
            max((value for value in (self.min_duration, shortest) if value is not None), default=None),
            min((value for value in (self.max_duration, longest) if value is not None), default=None),
        )

    @property
    def is_everything(self) -> bool:
        return not self.allowed and self.min_duration is None and self.max_duration is None

    def held(self) -> Self:
        """The same selection, of the corpus as it stands now, whatever is written later."""
        return replace(self, reader=Snapshot.of(self.reader))

    def shard_slices(self, manifest: Manifest | None = None) -> list[ShardSlice]:
        """The selected videos, shard by shard."""
        manifest = manifest or self.reader.manifest()
        if id_sets := [names for key, names in self.allowed if key == "video_id"]:
            shard_slices = locate(self.reader, manifest, frozenset.intersection(*id_sets))
        elif manifest.withheld:
            shard_slices = locate(self.reader, manifest, manifest.positions)
        else:
            shard_slices = [ShardSlice.whole(self.reader, shard) for shard in manifest.shards]
        for key, names in self.allowed:
            if key in ("domain", "split"):
                shard_slices = [shard_slice for shard_slice in shard_slices if getattr(shard_slice.shard, key) in names]
        for key, names in self.allowed:
            if key in ("platform", "category", "scenario"):
                shard_slices = [
                    shard_slice[np.array([value in names for value in _values(shard_slice, key)], bool)]
                    for shard_slice in shard_slices
                ]
        if self.min_duration is not None:
            shard_slices = [shard_slice[shard_slice.durations >= self.min_duration] for shard_slice in shard_slices]
        if self.max_duration is not None:
            shard_slices = [shard_slice[shard_slice.durations <= self.max_duration] for shard_slice in shard_slices]
        return [shard_slice for shard_slice in shard_slices if len(shard_slice)]

    def video_ids(self) -> list[str]:
        return [
            video_id
            for shard_slice in self.reader.consistently(self.shard_slices)
            for video_id in shard_slice.video_ids
        ]

    def records(self) -> list[VideoRecord]:
        return self.reader.consistently(
            lambda manifest: [r for shard_slice in self.shard_slices(manifest) for r in shard_slice.records()]
        )


def find_videos(manifest: Manifest, name: str) -> list[str]:
    """The video with this id, or else the videos of the source with this id or URL."""
    if name in manifest.positions:
        return [name]
    source = Source("local", name)
    with contextlib.suppress(InvalidInput):
        source = source_from_url(name)
    found = [v for v in manifest.videos_by_source_name.get(name, ()) if manifest.source_of(v).id == name]
    if not found and (upload := source.upload):
        found = [v for v in manifest.videos_by_source_name.get(upload.id, ()) if manifest.source_of(v).upload == upload]
    if not found and (entry := manifest.takedown_of(source.key) or manifest.takedown_of(f"local:{name}")):
        raise entry.error(name)
    if not found:
        examples = ", ".join(video_id for shard in manifest.shards[:3] for video_id in shard.video_ids[:1])
        raise VideoNotFound(f"The corpus has no video {name!r}. Ids are case-sensitive; its own look like: {examples}.")
    return found


def _still_there(manifest: Manifest, name: str) -> list[str]:
    """A saved list of ids keeps working after a takedown."""
    try:
        return find_videos(manifest, name)
    except VideoTakenDown:
        return []


def _listed(names: str | Iterable[str]) -> list[str]:
    return [str(name) for name in names] if isinstance(names, Iterable) and not isinstance(names, str) else [str(names)]


def _values(shard_slice: ShardSlice, key: str) -> list[str | None]:
    if key == "platform":
        return [source.partition(":")[0] for source in shard_slice.sources]
    return list(shard_slice.read("videos", [key])[key].to_pylist())
