"""Searching for every question of a selection, or reading what another program found, and scoring it."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from kairos_datasets import progress
from kairos_datasets.bench.evaluate.predictions import check_output, write_rows
from kairos_datasets.bench.options import Benchmarks, SampleSize, Stage
from kairos_datasets.bench.questions import QuestionRow, by_video, chosen_items, sample_of
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.errors import NO_PICTURES, InvalidInput, ModelError, import_extra, reason_of
from kairos_datasets.file_names import FileNames
from kairos_datasets.media.frames.of_videos import open_video
from kairos_datasets.media.frames.sampling import FrameRequest
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.search.metrics import SSIM_LONG_SIDE
from kairos_datasets.search.options import SEARCH_METHODS, SearchOptions
from kairos_datasets.search.predictions import ChosenFrames, NoFrames, Outcomes, read_chosen_frames
from kairos_datasets.search.results import SearchResult, SearchScores, TemporalScores
from kairos_datasets.search.scoring import (
    ScoredQuestion,
    hit_rate_interval,
    mean_cost,
    mean_match,
    mean_or_none,
    score_question,
    span_scores,
)
from kairos_datasets.search.searcher import Searcher

_MOST_PLOTS = 200
_MOST_REASONS = 5


def search_questions(
    selection: Selection,
    resolver: VideoResolver,
    method: str | None,
    *,
    k: int,
    predictions: str | os.PathLike[str] | None,
    benchmark: Benchmarks,
    stage: Stage,
    sample: SampleSize,
    seed: int,
    tolerance_s: float,
    whole_seconds: bool,
    visual: bool,
    output: str | os.PathLike[str] | None,
    plots: str | os.PathLike[str] | None,
    fetch: bool,
    options: SearchOptions,
) -> SearchScores:
    """See ``Corpus.search_questions``."""
    if (method is None) == (predictions is None):
        raise InvalidInput(f"Give a --method ({', '.join(SEARCH_METHODS)}), a file of --predictions, or a text.")
    check_tolerance(tolerance_s)
    if visual:
        import_extra("skimage", "search")
    predictions_path = _optional_path(predictions)
    output_path = _optional_path(output)
    check_output(output_path, predictions_path)

    questions, left_out = chosen_items(selection, benchmark, stage)
    questions = [questions[number] for number in sample_of(questions, sample, seed)]
    if plots and len(questions) > _MOST_PLOTS:
        raise InvalidInput(f"That would be {len(questions):,} plots, and the limit is {_MOST_PLOTS}. Add --sample N.")
    videos = videos_of(selection, questions)

    if predictions_path:
        outcomes, unmatched_rows = read_chosen_frames(predictions_path, questions, videos)
        record = None
    else:
        searcher = Searcher.parse(resolver, method or "", **options | {"seed": seed, "fetch": fetch})
        outcomes = search_videos(searcher, videos, questions, k, _optional_path(plots))
        unmatched_rows = 0
        record = searcher.record()

    scored_questions = [
        score_question(question, outcomes[question.key], tolerance_s=tolerance_s, whole_seconds=whole_seconds)
        for question in questions
    ]
    reasons = Counter(scored.outcome.reason for scored in scored_questions if isinstance(scored.outcome, NoFrames))
    if visual:
        reasons += _add_visual_scores(resolver, videos, scored_questions, fetch=fetch)
    if output_path:
        write_rows(output_path, [scored.row() for scored in scored_questions])

    temporal = mean_match([scored.temporal for scored in scored_questions])
    with_evidence = [scored for scored in scored_questions if scored.hits_evidence is not None]
    return SearchScores(
        method=method,
        k=k if method else None,
        total=len(questions),
        searched=sum(scored.seconds is not None for scored in scored_questions),
        reasons=dict(reasons.most_common(_MOST_REASONS)),
        left_out=dict(left_out),
        unmatched_rows=unmatched_rows,
        temporal=TemporalScores(**temporal, threshold_s=tolerance_s, whole_seconds=whole_seconds),
        visual=mean_match([scored.visual for scored in scored_questions]),
        evidence_hit_rate=mean_or_none([bool(scored.hits_evidence) for scored in with_evidence]),
        evidence_interval=hit_rate_interval(with_evidence),
        evidence_questions=len(with_evidence),
        grounding=span_scores(with_evidence),
        cost=mean_cost(scored_questions),
        search=record,
    )


def check_tolerance(tolerance_s: float) -> None:
    if not 0 <= tolerance_s < math.inf:
        raise InvalidInput(f"The tolerance must be 0 s or more, not {tolerance_s}.")


def videos_of(selection: Selection, questions: Sequence[QuestionRow]) -> dict[str, VideoRecord]:
    """The questions' videos, by id."""
    records = selection.narrow(video_ids=by_video(questions)).records()
    return {video.video_id: video for video in records}


def search_videos(
    searcher: Searcher,
    videos: Mapping[str, VideoRecord],
    questions: Sequence[QuestionRow],
    count: int,
    plots_folder: Path | None,
) -> Outcomes:
    """Each question's outcome. A video that cannot be searched does not stop the others."""
    outcomes: Outcomes = {}
    file_names = FileNames()
    questions_of = by_video(questions)
    for video in progress.track(videos.values(), "Searching"):
        its_questions = questions_of[video.video_id]
        try:
            results = searcher.run_questions(video, its_questions, count)
            for question, result in zip(its_questions, results, strict=True):
                if isinstance(result, ModelError):
                    outcomes[question.key] = NoFrames(str(result))
                    continue
                outcomes[question.key] = ChosenFrames(result.seconds, result.cost, result.span)
                if plots_folder:
                    name = file_names("-".join(question.key))
                    _plot(result, question, plots_folder / f"{name}.png")
        except NO_PICTURES as error:
            for question in its_questions:
                outcomes.setdefault(question.key, NoFrames(reason_of(error)))
    return outcomes


def _plot(result: SearchResult, question: QuestionRow, path: Path) -> None:
    around_keyframes = [(time - 0.5, time + 0.5) for time in question.keyframes or ()]
    result.plot(path, question.question, question.evidence_spans or around_keyframes)


def _add_visual_scores(
    resolver: VideoResolver,
    videos: Mapping[str, VideoRecord],
    scored_questions: Sequence[ScoredQuestion],
    *,
    fetch: bool,
) -> Counter[str]:
    """Returns how many questions went without, by reason."""
    due_by_video = defaultdict(list)
    for scored in scored_questions:
        if scored.seconds and scored.question.keyframes:
            due_by_video[scored.question.video_id].append(scored)
    reasons: Counter[str] = Counter()
    request = FrameRequest(size=SSIM_LONG_SIDE)
    for video_id, due in progress.track(due_by_video.items(), "Comparing pictures"):
        try:
            with open_video(resolver, videos[video_id], request, cache=False, fetch=fetch) as reader:
                for scored in due:
                    scored.add_visual_score(reader)
        except NO_PICTURES as error:
            reasons[f"No visual score: {reason_of(error)}"] += sum(scored.visual is None for scored in due)
    return reasons


def _optional_path(path: str | os.PathLike[str] | None) -> Path | None:
    return Path(path).expanduser() if path else None
