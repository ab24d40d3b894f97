"""Which videos, questions and captions to read."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from kairos_datasets.checks import one_of
from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.read.row_filter import (
    CAPTION_COLUMNS,
    NO_FILTER,
    LabelCondition,
    RowFilter,
    Vocabulary,
    unknown_name,
)
from kairos_datasets.corpus.read.shard_slice import ShardSlice, locate
from kairos_datasets.corpus.read.snapshot import Snapshot
from kairos_datasets.errors import InvalidInput, VideoNotFound, VideoTakenDown
from kairos_datasets.schema import taxonomy
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import PLATFORMS, Source, source_from_url

Names = str | Iterable[str] | None
"""One name or several, of which any will do."""
Labels = Mapping[str, str | Iterable[str]] | None
"""For each label's name, one value or several, of which any will do."""
_Column = Literal["video_id", "domain", "split", "platform", "category", "scenario"]


class _Condition(NamedTuple):
    column: _Column
    allowed: frozenset[str]


@dataclass(frozen=True)
class Selection:
    """A corpus, and the conditions that its videos and rows must meet.

    The slices that it gives hold only the selected rows. So does all that is read through ``held().reader``.
    """

    reader: CorpusReader
    conditions: tuple[_Condition, ...] = ()
    min_duration: float | None = None
    max_duration: float | None = None
    row_filter: RowFilter = NO_FILTER

    def narrow(
        self,
        *,
        domain: Names = None,
        category: Names = None,
        scenario: Names = None,
        platform: Names = None,
        split: Names = None,
        video_ids: Names = None,
        benchmark: Names = None,
        labels: Labels = None,
        track: Names = None,
        min_score: float | None = None,
        min_duration: float | None = None,
        max_duration: float | None = None,
    ) -> Self:
        """Add conditions. ``Corpus.select`` describes them."""
        manifest = self.reader.manifest()
        splits = sorted({shard.split for shard in manifest.shards})
        conditions = [
            *_conditions("domain", domain, taxonomy.find_domain),
            *_conditions("category", category, taxonomy.find_category),
            *_conditions("scenario", scenario, taxonomy.find_scenario),
            *_conditions("platform", platform, lambda name: one_of("platform", name, PLATFORMS)),
            *_conditions("split", split, lambda name: one_of("split", name, splits)),
        ]
        if video_ids is not None:
            conditions.append(_Condition("video_id", _remaining_videos(manifest, _as_list(video_ids))))
        if min_duration is not None and max_duration is not None and min_duration > max_duration:
            raise InvalidInput(f"The least duration, {min_duration} s, is above the greatest, {max_duration} s.")
        narrowed = replace(
            self,
            conditions=(*self.conditions, *conditions),
            min_duration=max(_given(self.min_duration, min_duration), default=None),
            max_duration=min(_given(self.max_duration, max_duration), default=None),
        )
        if benchmark is not None or labels is not None:
            narrowed = narrowed._narrow_by_labels(benchmark, labels)
        if track is not None or min_score is not None:
            narrowed = narrowed._narrow_captions(track, min_score)
        return narrowed

    def _narrow_captions(self, track: Names, min_score: float | None) -> Self:
        tracks = None if track is None else _as_list(track)
        self.reader.consistently(lambda manifest: self._check_captions(manifest, tracks or [], min_score is not None))
        return self._with_filter(self.row_filter.narrow_captions(tracks, min_score))

    def _check_captions(self, manifest: Manifest, tracks: list[str], needs_scores: bool) -> None:
        """Raise unless the corpus has these tracks, and scores if they are needed, somewhere."""
        seen: set[str] = set()
        for shard_slice in self._selected_then_all(manifest):
            captions = shard_slice.read("captions", CAPTION_COLUMNS)
            seen.update(captions["track"].unique().to_pylist())
            needs_scores = needs_scores and captions["score"].null_count == len(captions)
            if not needs_scores and seen.issuperset(map(str.casefold, tracks)):
                return
        for name in tracks:
            if name.casefold() not in seen:
                raise unknown_name("caption track", name, seen)
        if needs_scores:
            raise InvalidInput("No caption of the corpus has a score. `write_corpus` can add some.")

    def _narrow_by_labels(self, benchmark: Names, labels: Labels) -> Self:
        if labels is not None and not isinstance(labels, Mapping):
            raise InvalidInput(f'labels= takes names and values, as in {{"duration": "long"}}, not {labels!r}.')
        benchmarks = None if benchmark is None else _as_list(benchmark)
        conditions = [LabelCondition(str(name), tuple(_as_list(values))) for name, values in (labels or {}).items()]
        self.reader.consistently(lambda manifest: self._check_spelling(manifest, benchmarks or [], conditions))
        return self._with_filter(self.row_filter.narrow_questions(benchmarks, conditions))

    def _check_spelling(self, manifest: Manifest, benchmarks: list[str], labels: list[LabelCondition]) -> None:
        """Raise unless the corpus has these benchmarks and labels somewhere. It reads no more shards than it must."""
        vocabulary = Vocabulary()
        error = vocabulary.error_for(benchmarks, labels)
        for shard_slice in self._selected_then_all(manifest):
            if error is None:
                return
            vocabulary.add(*shard_slice.read_labels())
            error = vocabulary.error_for(benchmarks, labels)
        if error is not None:
            raise error

    def _selected_then_all(self, manifest: Manifest) -> Iterator[ShardSlice]:
        yield from self.shard_slices(manifest)
        if not self.is_everything:
            yield from Selection(self.reader).shard_slices(manifest)

    def _with_filter(self, row_filter: RowFilter) -> Self:
        reader = self.reader.with_rows(row_filter) if isinstance(self.reader, Snapshot) else self.reader
        return replace(self, reader=reader, row_filter=row_filter)

    @property
    def is_everything(self) -> bool:
        has_bounds = self.min_duration is not None or self.max_duration is not None
        return not (self.conditions or self.row_filter or has_bounds)

    def held(self) -> Self:
        """The same selection, of the corpus as it stands now, whatever is written later."""
        return replace(self, reader=Snapshot.of(self.reader).with_rows(self.row_filter))

    def with_all_questions(self) -> Self:
        """The videos that are selected now, with every question that they have."""
        if "qa" not in self.row_filter.tables:
            return self
        these_videos = _Condition("video_id", frozenset(self.video_ids()))
        of_captions = replace(self.row_filter, benchmarks=(), labels=())
        return replace(self, conditions=(*self.conditions, these_videos))._with_filter(of_captions)

    def shard_slices(self, manifest: Manifest | None = None) -> list[ShardSlice]:
        """The selected videos, shard by shard."""
        narrowed = [self._narrowed(shard_slice) for shard_slice in self._candidates(manifest or self.reader.manifest())]
        return [shard_slice for shard_slice in narrowed if len(shard_slice)]

    def _candidates(self, manifest: Manifest) -> list[ShardSlice]:
        """The videos that meet the conditions on id, domain and split, for which no file need be opened."""
        id_sets = [allowed for column, allowed in self.conditions if column == "video_id"]
        if id_sets:
            shard_slices = locate(self.reader, manifest, frozenset.intersection(*id_sets))
        elif manifest.withheld:
            shard_slices = locate(self.reader, manifest, manifest.positions)
        else:
            shard_slices = [ShardSlice.whole(self.reader, shard) for shard in manifest.shards]
        for column, allowed in self.conditions:
            if column in ("domain", "split"):
                shard_slices = [each for each in shard_slices if getattr(each.shard, column) in allowed]
        return shard_slices

    def _narrowed(self, shard_slice: ShardSlice) -> ShardSlice:
        for column, allowed in self.conditions:
            if column in ("platform", "category", "scenario"):
                is_allowed = [value in allowed for value in _values(shard_slice, column)]
                shard_slice = shard_slice[np.array(is_allowed, bool)]
        if self.min_duration is not None:
            shard_slice = shard_slice[shard_slice.durations >= self.min_duration]
        if self.max_duration is not None:
            shard_slice = shard_slice[shard_slice.durations <= self.max_duration]
        return shard_slice.matching(self.row_filter)

    def video_ids(self) -> list[str]:
        shard_slices = self.reader.consistently(self.shard_slices)
        return [video_id for shard_slice in shard_slices for video_id in shard_slice.video_ids]

    def records(self) -> list[VideoRecord]:
        def read(manifest: Manifest) -> list[VideoRecord]:
            return [video for shard_slice in self.shard_slices(manifest) for video in shard_slice.records()]

        return self.reader.consistently(read)


def find_videos(manifest: Manifest, name: str) -> list[str]:
    """The video with this id, or else the videos of the source with this id or URL."""
    if name in manifest.positions:
        return [name]
    source = Source("local", name)
    with contextlib.suppress(InvalidInput):
        source = source_from_url(name)
    video_ids = _videos_of_source(manifest, name, source.upload)
    if video_ids:
        return video_ids
    takedown = manifest.takedown_of(source.key) or manifest.takedown_of(f"local:{name}")
    if takedown:
        raise takedown.error(name)
    examples = ", ".join(video_id for shard in manifest.shards[:3] for video_id in shard.video_ids[:1])
    raise VideoNotFound(f"The corpus has no video {name!r}. Ids are case-sensitive; its own look like: {examples}.")


def _videos_of_source(manifest: Manifest, name: str, upload: Source | None) -> list[str]:
    """The videos whose source has exactly this id, or else those of the upload that the name spells."""
    candidates = manifest.videos_by_source_name.get(name, ())
    video_ids = [video_id for video_id in candidates if manifest.source_of(video_id).id == name]
    if video_ids or upload is None:
        return video_ids
    candidates = manifest.videos_by_source_name.get(upload.id, ())
    return [video_id for video_id in candidates if manifest.source_of(video_id).upload == upload]


def _remaining_videos(manifest: Manifest, names: Iterable[str]) -> frozenset[str]:
    video_ids = set()
    for name in names:
        # A saved list of ids keeps working after a takedown.
        with contextlib.suppress(VideoTakenDown):
            video_ids.update(find_videos(manifest, name))
    return frozenset(video_ids)


def _conditions(column: _Column, names: Names, spell: Callable[[str], str]) -> Iterator[_Condition]:
    if names is None:
        return
    allowed = frozenset(spell(name) for name in _as_list(names))
    yield _Condition(column, allowed)
    if column in ("category", "scenario"):
        # These imply their domains, which keeps other domains' files closed.
        domains = frozenset(taxonomy.resolve_labels(**{column: name})["domain"] for name in allowed)
        yield _Condition("domain", domains)


def _given(*bounds: float | None) -> list[float]:
    return [bound for bound in bounds if bound is not None]


def _as_list(names: str | Iterable[str]) -> list[str]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [str(names)]
    return [str(name) for name in names]


def _values(shard_slice: ShardSlice, column: _Column) -> list[str | None]:
    if column == "platform":
        return [source_key.partition(":")[0] for source_key in shard_slice.sources]
    return list(shard_slice.read("videos", [column])[column].to_pylist())
