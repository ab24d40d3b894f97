"""The statistics of questions. Each shard gives sums, from which the means follow at the end."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from kairos_datasets.corpus.arrays import as_array, as_numpy
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.corpus.summary import count_words
from kairos_datasets.stats.distribution import ratio
from kairos_datasets.stats.results import UNKNOWN, QuestionStats, QuestionTotals
from kairos_datasets.stats.review import review_stats

_GROUPING_COLUMNS = ("benchmark", "tier", "source_type", "capability")
# By the name of a measure: its value for each question, and its sum over a group.
_Measures = Mapping[str, npt.NDArray[np.float64]]
_Sums = Counter[str]


def question_stats(shard_slices: Sequence[ShardSlice]) -> QuestionStats:
    overall: _Sums = Counter()
    by_column: dict[str, dict[str, _Sums]] = {column: defaultdict(Counter) for column in _GROUPING_COLUMNS}
    for shard_slice in shard_slices:
        questions = shard_slice.read("qa", ["question", "options", *_GROUPING_COLUMNS])
        if not len(questions):
            continue
        measures = _measures(questions)
        overall.update({name: float(values.sum()) for name, values in measures.items()})
        for column, groups in by_column.items():
            _add_to_groups(groups, questions[column], measures)
    return QuestionStats(
        **_totals(overall),
        benchmarks=_totals_by_group(by_column["benchmark"]),
        tiers=_totals_by_group(by_column["tier"]),
        samplers=_totals_by_group(by_column["source_type"]),
        capabilities=_totals_by_group(by_column["capability"]),
        review=review_stats(shard_slices),
    )


def _measures(questions: pa.Table) -> _Measures:
    options = as_array(questions["options"])
    option_counts = as_numpy(pc.list_value_length(options))
    has_options = option_counts > 0
    stem_words = count_words(questions["question"])
    option_words = count_words(pa.chunked_array([pc.binary_join(options, " ")]))
    return {
        "count": np.ones(len(questions)),
        "multiple_choice": has_options.astype(float),
        "chance": has_options / np.maximum(option_counts, 1),
        "stem_words": stem_words.astype(float),
        "words": (stem_words + option_words).astype(float),
    }


def _add_to_groups(groups: dict[str, _Sums], labels: pa.ChunkedArray, measures: _Measures) -> None:
    encoded = as_array(labels).fill_null(UNKNOWN).dictionary_encode()
    group_numbers = as_numpy(encoded.indices)
    sums = {name: np.bincount(group_numbers, weights=values) for name, values in measures.items()}
    for number, label in enumerate(encoded.dictionary.to_pylist()):
        groups[label].update({name: float(sums[name][number]) for name in sums})


def _totals_by_group(groups: Mapping[str, _Sums]) -> dict[str, QuestionTotals]:
    return {label: _totals(groups[label]) for label in sorted(groups)}


def _totals(sums: _Sums) -> QuestionTotals:
    return QuestionTotals(
        count=int(sums["count"]),
        multiple_choice=int(sums["multiple_choice"]),
        chance=ratio(sums["chance"], sums["multiple_choice"]),
        mean_words=ratio(sums["words"], sums["count"]),
        mean_stem_words=ratio(sums["stem_words"], sums["count"]),
    )
