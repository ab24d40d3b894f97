"""The sample's questions, four for each video."""

import random
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kairos_datasets.sample.script import BACKGROUNDS, CELLS
from kairos_datasets.sample.video import SampleVideo
from kairos_datasets.schema.records import Question, Sampler, Span

_OPTION_COUNT = 4


class _Draft(NamedTuple):
    question: str
    answer: str | int
    possible_answers: Iterable[str | int]
    evidence: Span
    sampler: Sampler
    capability: str


def questions_about(video: SampleVideo) -> list[Question]:
    rng = random.Random(video.video_id)
    return [_question(video, number, draft, rng) for number, draft in enumerate(_drafts(video), 1)]


def _drafts(video: SampleVideo) -> Iterator[_Draft]:
    first_shot = video.shots[0]
    last_shot = video.shots[-1]
    yield _Draft(
        "What does the counter show as the video opens?",
        answer=first_shot.pictures[0].counter,
        possible_answers=range(10),
        evidence=Span(start=0, end=1),
        sampler="ref_ocr",
        capability="A4",
    )
    shape, cell = first_shot.pictures[-1].shapes[0]
    yield _Draft(
        f"Where is the {shape} just before the first cut?",
        answer=CELLS[cell],
        possible_answers=CELLS,
        evidence=video.span_of(first_shot),
        sampler="diff_sequence",
        capability="B1",
    )
    yield _Draft(
        "What colour is the last shot's background?",
        answer=last_shot.background,
        possible_answers=BACKGROUNDS,
        evidence=video.span_of(last_shot),
        sampler="ref_perception",
        capability="A1",
    )
    shot_count = len(video.shots)
    yield _Draft(
        "How many shots does the video have?",
        answer=shot_count,
        possible_answers=range(max(1, shot_count - 3), shot_count + 4),
        evidence=Span(start=0, end=video.duration_s),
        sampler="full_video",
        capability="D3",
    )


def _question(video: SampleVideo, number: int, draft: _Draft, rng: random.Random) -> Question:
    wrong_answers = [str(option) for option in draft.possible_answers if option != draft.answer]
    options = rng.sample(wrong_answers, _OPTION_COUNT - 1)
    answer_index = rng.randrange(_OPTION_COUNT)
    options.insert(answer_index, str(draft.answer))
    evidence = draft.evidence
    return Question(
        video_id=video.video_id,
        question_id=f"{video.video_id}_{number}",
        benchmark="synthetic-sample",
        question=draft.question,
        options=options,
        answer_index=answer_index,
        answer=str(draft.answer),
        reasoning=f"From {evidence.start:g} s to {evidence.end:g} s the picture shows: {draft.answer}.",
        evidence=[evidence],
        keyframes=[round((evidence.start + evidence.end) / 2, 3)],
        source_type=draft.sampler,
        capability=draft.capability,
    )
