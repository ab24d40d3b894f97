"""Putting questions to a model without their videos."""

import random
from collections.abc import Collection, Sequence
from typing import NamedTuple

from kairos_datasets.bench import orders
from kairos_datasets.bench.answers import lettered, parse_answer
from kairos_datasets.bench.questions import QuestionRow, subjects_of
from kairos_datasets.errors import ModelError
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.models import Model, Prompt, Reply


class Outcome(NamedTuple):
    """How a solver did on a question."""

    question: QuestionRow
    credit: float
    """From 0 to 1."""
    positions: Sequence[int | None] = ()
    """The position that each of a model's replies chose."""


def distinct_name(model: Model, taken: Collection[str]) -> str:
    """The model's name, numbered if it is taken. Models on two servers, or in two folders, may have one name."""
    name = model.name
    number = 1
    while name in taken:
        number += 1
        name = f"{model.name} #{number}"
    return name


def ask_blind(
    resolver: VideoResolver,
    model: Model,
    questions: Sequence[QuestionRow],
    *,
    seed: int | str,
    max_tokens: int,
    options_only: bool,
    rotations: bool,
) -> tuple[list[Outcome], list[str]]:
    """Ask with shuffled options. Returns the outcomes, and an error for each question that has none."""
    subjects = subjects_of(resolver, questions)
    orders_of = {}
    prompts = []
    for question in questions:
        rng = random.Random(f"{seed} {question.benchmark} {question.question_id}")
        first_order = orders.shuffled(question.options, rng)
        orders_of[question.key] = orders.rotations(question.options, first_order) if rotations else [first_order]
        for order in orders_of[question.key]:
            text = _blind_text(question, order, options_only=options_only)
            prompts.append(Prompt(text, max_tokens, subject=subjects[question.video_id]))

    all_replies = iter(list(model.ask_all(prompts, model.name)))
    outcomes = []
    errors = []
    for question in questions:
        results = [next(all_replies) for _ in orders_of[question.key]]
        failures = [result for result in results if isinstance(result, ModelError)]
        if failures:
            errors.append(str(failures[0]))
        else:
            replies = [result for result in results if isinstance(result, Reply)]
            outcomes.append(_outcome(question, orders_of[question.key], replies))
    if not outcomes:
        raise ModelError(f"Every call failed, the first with: {errors[0]}")
    return outcomes, errors


def _blind_text(question: QuestionRow, order: Sequence[int], *, options_only: bool) -> str:
    stem = "The question is withheld too." if options_only else f"Question: {question.question}"
    options = lettered([question.options[index] for index in order])
    return (
        "This question is about a video that you cannot see. Choose the most likely option all the same.\n\n"
        f"{stem}\n{options}\n\n"
        "Reply with the letter of your choice first, then one sentence of explanation."
    )


def _outcome(question: QuestionRow, shown_orders: Sequence[Sequence[int]], replies: Sequence[Reply]) -> Outcome:
    positions = []
    right = 0
    for order, reply in zip(shown_orders, replies, strict=True):
        position = parse_answer(reply.text, [question.options[index] for index in order])
        positions.append(position)
        if position is not None and order[position] == question.answer_index:
            right += 1
    return Outcome(question, right / len(shown_orders), positions)
