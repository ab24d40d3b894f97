"""How far questions have come through audit and review, and how well the reviewers agree."""

from collections import Counter
from collections.abc import Sequence

import pyarrow.compute as pc

from kairos_datasets.corpus.merge.verdicts import person
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.schema.records import CRITERIA
from kairos_datasets.stats.results import Agreement, ReviewStats


def review_stats(shard_slices: Sequence[ShardSlice]) -> ReviewStats:
    counts: Counter[str] = Counter()
    reviews = []
    for shard_slice in shard_slices:
        questions = shard_slice.read("qa", ["passed_audit", "review", "verified"])
        counts["audited"] += pc.count(questions["passed_audit"]).as_py()
        counts["passed_audit"] += pc.sum(questions["passed_audit"], min_count=0).as_py()
        counts["verified"] += pc.sum(questions["verified"], min_count=0).as_py()
        reviews += [review for review in questions["review"].drop_null().to_pylist() if review]
    shared = [review for review in reviews if len(review) > 1]
    return ReviewStats(
        audited=counts["audited"],
        passed_audit=counts["passed_audit"],
        reviewed=len(reviews),
        reviewed_by_several=len(shared),
        verified=counts["verified"],
        reviewers=len({person(verdict["reviewer"]) for review in reviews for verdict in review}),
        agreement={
            criterion: _agreement([[verdict[criterion] for verdict in review] for review in shared])
            for criterion in (CRITERIA if shared else ())
        },
    )


def _agreement(marks_by_question: list[list[bool]]) -> Agreement:
    passes = fails = pairs = differing_pairs = 0
    disagreement = 0.0
    for marks in marks_by_question:
        passed = sum(marks)
        failed = len(marks) - passed
        passes += passed
        fails += failed
        pairs += len(marks) * (len(marks) - 1) // 2
        differing_pairs += passed * failed
        disagreement += passed * failed / (len(marks) - 1)
    disagreement_by_chance = passes * fails / (passes + fails - 1)
    alpha = 1 - disagreement / disagreement_by_chance if disagreement_by_chance else None
    return Agreement(pairwise=1 - differing_pairs / pairs, alpha=alpha)
