"""Putting questions to a model without their videos."""

import itertools
import random
from collections.abc import Collection, Sequence
from typing import NamedTuple

from kairos_datasets.bench import orders
from kairos_datasets.bench.answers import lettered, parse_answer
from kairos_datasets.bench.questions import QuestionRow, subjects_of
from kairos_datasets.errors import ModelError
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.models import Model, Prompt


class Outcome(NamedTuple):
    question: QuestionRow
    credit: float
    letters: Sequence[int | None] = ()
    """The place that each reply chose."""


def distinct_name(model: Model, taken: Collection[str]) -> str:
    """Models on two servers, or in two folders, may have one name."""
    numbered = (f"{model.name} #{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([model.name], numbered) if name not in taken)


def ask_blind(
    resolver: VideoResolver,
    model: Model,
    questions: Sequence[QuestionRow],
    seed: object,
    max_tokens: int,
    *,
    options_only: bool = False,
    rotations: bool = False,
) -> tuple[list[Outcome], list[str]]:
    """The outcomes, and an error for each question that has none."""
    shown, prompts = [], []
    subjects = subjects_of(resolver, questions)
    for item in questions:
        order = orders.shuffled(item.options, random.Random(f"{seed} {item.benchmark} {item.question_id}"))
        shown.append(orders.rotations(item.options, order) if rotations else [order])
        question = "The question is withheld too." if options_only else f"Question: {item.question}"
        prompts += [
            Prompt(
                "This question is about a video that you cannot see. Choose the most likely option all the same.\n\n"
                f"{question}\n{lettered([item.options[index] for index in order])}\n\n"
                "Reply with the letter of your choice first, then one sentence of explanation.",
                max_tokens,
                subject=subjects[item.video_id],
            )
            for order in shown[-1]
        ]
    replies, outcomes, errors = iter(list(model.ask_all(prompts, model.name))), [], []
    for item, its_orders in zip(questions, shown, strict=True):
        letters, right = [], 0
        for order, reply in zip(its_orders, [next(replies) for _ in its_orders], strict=True):
            if isinstance(reply, ModelError):
                errors.append(str(reply))
                break
            letters.append(place := parse_answer(reply.text, [item.options[index] for index in order]))
            right += place is not None and order[place] == item.answer_index
        else:
            outcomes.append(Outcome(item, right / len(its_orders), letters))
    if not outcomes:
        raise ModelError(f"Every call failed, the first with: {errors[0]}")
    return outcomes, errors
