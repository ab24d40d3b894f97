"""The statistics of a selection. They need only small tables and the stored totals, never the descriptions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kairos_datasets.ahead import mapped
from kairos_datasets.corpus.arrays import Bools, Floats, as_array, as_numpy
from kairos_datasets.corpus.manifest import SUMMARY
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.read.shard_slice import ShardSlice, stored_schema
from kairos_datasets.corpus.summary import ENTITY_TYPES, count_words
from kairos_datasets.corpus.views.timeline import has_layer
from kairos_datasets.schema.records import Layer
from kairos_datasets.stats.distribution import describe

Figures = dict[str, Any]
UNKNOWN = "unknown"
_DURATION_EDGES_S = (0, 60, 120, 300, 600, 900, 1200, 1500, 1800, 3600)
_SHOT_COUNT_EDGES = (0, 10, 25, 50, 100, 150, 200, 300, 500, 1000)
_SHOT_LENGTH_EDGES_S = (0, 1, 2, 3, 4, 5, 10, 20, 30, 60)


def compute_stats(selection: Selection) -> Figures:
    return selection.reader.consistently(lambda manifest: _compute(selection.shard_slices(manifest)))


def _compute(shard_slices: Sequence[ShardSlice]) -> Figures:
    def read(table: str, columns: list[str] | None = None) -> pa.Table:
        empty = stored_schema(table).empty_table()
        return pa.concat_tables(
            [
                empty.select(columns or empty.column_names),
                *mapped(lambda shard_slice: shard_slice.read(table, columns), shard_slices),
            ]
        )

    def row_counts(table: str) -> Floats:
        return np.concatenate([np.zeros(0), *(shard_slice.row_counts(table) for shard_slice in shard_slices)])

    levels = ["domain", "category", "scenario"]
    videos = read("videos", [*levels, "platform", "split", "duration", "duration_is_inferred", "synthetic", "layers"])
    totals, shots = read(SUMMARY), read("shots", ["start", "end"])
    durations = as_numpy(videos["duration"])
    has = {layer: has_layer(videos["layers"], layer) for layer in get_args(Layer)}

    def total(column: str, layer: str) -> int | None:
        return int(as_numpy(totals[column]).sum()) if has[layer].any() else None

    def count(table: str) -> int | None:
        return int(row_counts(table).sum()) if has[table].any() else None

    rows = videos.drop_columns("layers").to_pylist()
    references, deltas = total("references", "frames"), total("deltas", "frames")
    reference_words, delta_words = total("reference_words", "frames"), total("delta_words", "frames")
    return {
        **_amount(rows),
        "sources": len({source for shard_slice in shard_slices for source in shard_slice.sources}),
        "synthetic_videos": sum(row["synthetic"] for row in rows),
        "domains": _tree(rows, levels, ["categories", "scenarios"]),
        "platforms": _tree(rows, ["platform"], []),
        "splits": _tree(rows, ["split"], []),
        "layers": {layer: int(mask.sum()) for layer, mask in has.items()},
        "duration": describe(durations, _DURATION_EDGES_S) | {"inferred": sum(r["duration_is_inferred"] for r in rows)},
        "shots": {
            "count": count("shots"),
            "per_video": describe(np.where(has["shots"], row_counts("shots"), np.nan), _SHOT_COUNT_EDGES),
            "length": describe((as_numpy(shots["end"]) - as_numpy(shots["start"])).round(6), _SHOT_LENGTH_EDGES_S),
        },
        "frames": {
            "count": count("frames"),
            "references": references,
            "deltas": deltas,
            "empty_deltas": total("empty_deltas", "frames"),
        },
        "words": {
            "references": reference_words,
            "deltas": delta_words,
            "speech": total("speech_words", "speech"),
            "captions": total("caption_words", "captions"),
            "per_reference": _ratio(reference_words, references),
            "per_delta": _ratio(delta_words, deltas),
        },
        "entities": {
            "count": count("entities"),
            "types": {name: n for name in ENTITY_TYPES if (n := total(f"entities_{name}", "entities"))},
        },
        "speech": {
            "sentences": total("sentences", "speech"),
            **_speech_time(as_numpy(totals["speech_s"]), durations, has["speech"]),
        },
        "ambient": {"count": total("ambient_windows", "ambient")},
        "captions": {"count": count("captions")},
        "questions": _questions(shard_slices),
    }


def _ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole else None


def _amount(videos: Sequence[Figures]) -> Figures:
    known = [video["duration"] for video in videos if video["duration"] is not None]
    hours = sum(known) / 3600 if known or not videos else None
    return {"videos": len(videos), "hours": hours, "unknown_duration": len(videos) - len(known)}


def _tree(videos: Iterable[Figures], levels: list[str], child_names: list[str]) -> Figures:
    groups = defaultdict(list)
    for video in videos:
        groups[video[levels[0]] or UNKNOWN].append(video)
    return {
        name: _amount(members) | ({child_names[0]: _tree(members, levels[1:], child_names[1:])} if child_names else {})
        for name, members in sorted(groups.items(), key=lambda item: (-len(item[1]), item[0]))
    }


def _speech_time(spoken_s: Floats, durations: Floats, transcribed: Bools) -> Figures:
    measurable = transcribed & ~np.isnan(durations)
    return {
        "hours": float(spoken_s.sum() / 3600) if transcribed.any() else None,
        "coverage": _ratio(float(spoken_s[measurable].sum()), float(durations[measurable].sum())),
        "unknown": int((~measurable).sum()),
    }


def _questions(shard_slices: Sequence[ShardSlice]) -> Figures:
    axes = {"benchmarks": "benchmark", "tiers": "tier", "samplers": "source_type", "capabilities": "capability"}
    overall: Counter[str] = Counter()
    groups: dict[str, dict[str, Counter[str]]] = {axis: defaultdict(Counter) for axis in axes}
    for shard_slice in shard_slices:
        if not len(qa := shard_slice.read("qa", ["question", "options", *axes.values()])):
            continue
        options = as_array(qa["options"])
        counts, stem_words = as_numpy(pc.list_value_length(options)), count_words(qa["question"])
        sums = {
            "count": np.ones(len(qa)),
            "multiple_choice": counts > 0,
            "chance": (counts > 0) / np.maximum(counts, 1),
            "stem_words": stem_words,
            "words": stem_words + count_words(pa.chunked_array([pc.binary_join(options, " ")])),
        }
        overall.update({name: float(values.sum()) for name, values in sums.items()})
        for axis, column in axes.items():
            coded = as_array(qa[column]).fill_null(UNKNOWN).dictionary_encode()
            by_group = {name: np.bincount(as_numpy(coded.indices), values) for name, values in sums.items()}
            for number, group in enumerate(coded.dictionary.to_pylist()):
                groups[axis][group].update({name: float(values[number]) for name, values in by_group.items()})
    by_axis = {axis: {name: _question_means(found[name]) for name in sorted(found)} for axis, found in groups.items()}
    return _question_means(overall) | by_axis


def _question_means(sums: Counter[str]) -> Figures:
    return {
        "count": int(sums["count"]),
        "multiple_choice": int(sums["multiple_choice"]),
        "chance": _ratio(sums["chance"], sums["multiple_choice"]),
        "mean_words": _ratio(sums["words"], sums["count"]),
        "mean_stem_words": _ratio(sums["stem_words"], sums["count"]),
    }
