"""People's verdicts on questions."""

import unicodedata
from collections.abc import Mapping
from typing import Any

from kairos_datasets.bench.questions import QuestionRow
from kairos_datasets.bench.storing import store
from kairos_datasets.corpus.merge.losses import announcing_to
from kairos_datasets.corpus.merge.verdicts import person, review_columns
from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.errors import InvalidInput
from kairos_datasets.schema.records import CRITERIA, Question, ReviewVerdict


def reviewer_name(name: str) -> str:
    """The name as it is stored."""
    name = " ".join(unicodedata.normalize("NFKC", name).split())
    if not 0 < len(name) <= 80 or not name.isprintable():
        raise InvalidInput("Give the reviewer's name, in at most 80 characters.")
    return name


def is_same_person(one: str, other: str) -> bool:
    return person(one) == person(other)


def record_verdict(corpus: CorpusName, question: QuestionRow, reviewer: str, judged: Mapping[str, Any]) -> None:
    """Commit one person's verdict, in place of any that they gave before."""
    marks = {criterion: judged.get(criterion) for criterion in CRITERIA}
    if not all(isinstance(mark, bool) for mark in marks.values()):
        raise InvalidInput(f"A verdict says true or false for each of: {', '.join(CRITERIA)}.")
    verdict = ReviewVerdict.model_validate({"reviewer": reviewer_name(reviewer), **marks})

    def put_verdict(stored: Question) -> dict[str, Any]:
        others = [old for old in stored.review or () if not is_same_person(old.reviewer, verdict.reviewer)]
        return review_columns([each.model_dump() for each in [*others, verdict]])

    # No loss is announced, since the only verdict that can go is the one that its reviewer is changing.
    with announcing_to(lambda _: None):
        saved = store(corpus, edits=[(question, put_verdict)])
    if not saved:
        raise InvalidInput("The question has changed or gone since it was shown, so the verdict was not saved.")
