"""The statistics of a selection. They need only small tables and the stored totals, never the descriptions."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from kairos_datasets.ahead import mapped
from kairos_datasets.corpus.arrays import Floats, as_numpy
from kairos_datasets.corpus.manifest import SUMMARY
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.read.shard_slice import ShardSlice, stored_schema
from kairos_datasets.corpus.summary import ENTITY_TYPES, count_words
from kairos_datasets.corpus.views.timeline import has_layer
from kairos_datasets.schema.records import Layer
from kairos_datasets.stats import results
from kairos_datasets.stats.distribution import distribution_of, ratio
from kairos_datasets.stats.questions import question_stats

_DURATION_BINS_S = (0, 60, 120, 300, 600, 900, 1200, 1500, 1800, 3600)
_SHOT_COUNT_BINS = (0, 10, 25, 50, 100, 150, 200, 300, 500, 1000)
_SHOT_LENGTH_BINS_S = (0, 1, 2, 3, 4, 5, 10, 20, 30, 60)
_VIDEO_COLUMNS = [
    *("domain", "category", "scenario", "platform", "split"),
    *("duration", "duration_is_inferred", "synthetic", "layers"),
]
_VideoRows = Sequence[dict[str, Any]]


def compute_stats(selection: Selection) -> results.Stats:
    return selection.reader.consistently(lambda manifest: _Census(selection.shard_slices(manifest)).stats())


class _Census:
    """The videos of one version of a corpus, with the totals that are stored for each."""

    def __init__(self, shard_slices: Sequence[ShardSlice]) -> None:
        self._shard_slices = shard_slices
        videos = self._read("videos", _VIDEO_COLUMNS)
        self._videos = videos.drop_columns("layers").to_pylist()
        self._durations_s = as_numpy(videos["duration"])
        self._has_layer = {layer: has_layer(videos["layers"], layer) for layer in get_args(Layer)}
        self._summary = self._read(SUMMARY, stored_schema(SUMMARY).names)

    def stats(self) -> results.Stats:
        videos = self._videos
        return results.Stats(
            **_video_totals(videos),
            sources=len({source for shard_slice in self._shard_slices for source in shard_slice.sources}),
            synthetic_videos=sum(video["synthetic"] for video in videos),
            domains=_grouped(videos, "domain", _domain_stats),
            platforms=_grouped(videos, "platform", _video_totals),
            splits=_grouped(videos, "split", _video_totals),
            layers={layer: int(mask.sum()) for layer, mask in self._has_layer.items()},
            duration=results.DurationStats(
                **distribution_of(self._durations_s, _DURATION_BINS_S),
                inferred=sum(video["duration_is_inferred"] for video in videos),
            ),
            shots=self._shots(),
            frames=self._frames(),
            words=self._words(),
            entities=self._entities(),
            speech=self._speech(),
            ambient={"count": self._total("ambient_windows", "ambient")},
            captions={"count": self._row_count("captions")},
            questions=question_stats(self._shard_slices),
        )

    def _shots(self) -> results.ShotStats:
        shots = self._read("shots", ["start", "end"])
        lengths_s = (as_numpy(shots["end"]) - as_numpy(shots["start"])).round(6)
        per_video = np.where(self._has_layer["shots"], self._rows_by_video("shots"), np.nan)
        return results.ShotStats(
            count=self._row_count("shots"),
            per_video=distribution_of(per_video, _SHOT_COUNT_BINS),
            length=distribution_of(lengths_s, _SHOT_LENGTH_BINS_S),
        )

    def _frames(self) -> results.FrameStats:
        return results.FrameStats(
            count=self._row_count("frames"),
            references=self._total("references", "frames"),
            deltas=self._total("deltas", "frames"),
            empty_deltas=self._total("empty_deltas", "frames"),
        )

    def _words(self) -> results.WordStats:
        reference_words = self._total("reference_words", "frames")
        delta_words = self._total("delta_words", "frames")
        return results.WordStats(
            references=reference_words,
            deltas=delta_words,
            speech=self._total("speech_words", "speech"),
            captions=self._caption_words(),
            per_reference=ratio(reference_words, self._total("references", "frames")),
            per_delta=ratio(delta_words, self._total("deltas", "frames")),
        )

    def _caption_words(self) -> int | None:
        if any("captions" in shard_slice.row_filter.tables for shard_slice in self._shard_slices):
            # The stored totals are of all captions.
            return sum(int(count_words(each.read("captions", ["text"])["text"]).sum()) for each in self._shard_slices)
        return self._total("caption_words", "captions")

    def _entities(self) -> results.EntityStats:
        counts = {name: self._total(f"entities_{name}", "entities") for name in ENTITY_TYPES}
        return results.EntityStats(
            count=self._row_count("entities"),
            types={name: count for name, count in counts.items() if count},
        )

    def _speech(self) -> results.SpeechStats:
        spoken_s = as_numpy(self._summary["speech_s"])
        is_transcribed = self._has_layer["speech"]
        is_measurable = is_transcribed & ~np.isnan(self._durations_s)
        return results.SpeechStats(
            sentences=self._total("sentences", "speech"),
            hours=float(spoken_s.sum() / 3600) if is_transcribed.any() else None,
            coverage=ratio(float(spoken_s[is_measurable].sum()), float(self._durations_s[is_measurable].sum())),
            unknown=int((~is_measurable).sum()),
        )

    def _total(self, column: str, layer: Layer) -> int | None:
        """The sum of a stored total, unless no video has the layer that it counts."""
        if not self._has_layer[layer].any():
            return None
        return int(as_numpy(self._summary[column]).sum())

    def _row_count(self, layer: Layer) -> int | None:
        """For a layer that has a table of its own."""
        if not self._has_layer[layer].any():
            return None
        return int(self._rows_by_video(layer).sum())

    def _rows_by_video(self, table: str) -> Floats:
        counts = [shard_slice.row_counts(table) for shard_slice in self._shard_slices]
        return np.concatenate([np.zeros(0), *counts])

    def _read(self, table: str, columns: list[str]) -> pa.Table:
        empty = stored_schema(table).empty_table().select(columns)
        pieces = mapped(lambda shard_slice: shard_slice.read(table, columns), self._shard_slices)
        return pa.concat_tables([empty, *pieces])


def _grouped[Summary](
    videos: _VideoRows, column: str, summarise: Callable[[_VideoRows], Summary]
) -> dict[str, Summary]:
    """A summary for each value of a column, the largest group first."""
    groups = defaultdict(list)
    for video in videos:
        groups[video[column] or results.UNKNOWN].append(video)
    names = sorted(groups, key=lambda name: (-len(groups[name]), name))
    return {name: summarise(groups[name]) for name in names}


def _video_totals(videos: _VideoRows) -> results.VideoTotals:
    durations_s = [video["duration"] for video in videos if video["duration"] is not None]
    are_all_unknown = bool(videos) and not durations_s
    return results.VideoTotals(
        videos=len(videos),
        hours=None if are_all_unknown else sum(durations_s) / 3600,
        unknown_duration=len(videos) - len(durations_s),
    )


def _domain_stats(videos: _VideoRows) -> results.DomainStats:
    return results.DomainStats(**_video_totals(videos), categories=_grouped(videos, "category", _category_stats))


def _category_stats(videos: _VideoRows) -> results.CategoryStats:
    return results.CategoryStats(**_video_totals(videos), scenarios=_grouped(videos, "scenario", _video_totals))
