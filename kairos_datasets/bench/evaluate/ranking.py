"""Ranking several runs on the questions that all of them attempted."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from kairos_datasets.bench.evaluate.evaluating import marks_of
from kairos_datasets.bench.evaluate.exam import Exam
from kairos_datasets.bench.evaluate.headlines import paired_difference
from kairos_datasets.bench.evaluate.judging import Judge
from kairos_datasets.bench.evaluate.marking import Mark
from kairos_datasets.bench.evaluate.predictions import read_predictions
from kairos_datasets.bench.evaluate.results import JudgeRecord, Leaderboard, RankedRun
from kairos_datasets.bench.evaluate.scoring import summarise
from kairos_datasets.errors import InvalidInput


def rank_files(exam: Exam, paths: Sequence[Path], *, keys: Mapping[str, str], judge: Judge | None) -> Leaderboard:
    paths = list(dict.fromkeys(paths))
    if len(paths) < 2:
        raise InvalidInput("Give two or more files of predictions, such as `kairos eval --output` writes.")
    stem_counts = Counter(path.stem for path in paths)
    predictions = {}
    for path in paths:
        name = path.stem if stem_counts[path.stem] == 1 else str(path)
        predictions[name], _ = read_predictions(path, exam, keys)
    exam = exam.of_benchmarks_in_files({benchmark for run in predictions.values() for benchmark, _ in run})
    all_marks = {name: marks_of(exam, run, judge) for name, run in predictions.items()}
    common_marks = _in_common(all_marks)

    scores = {name: summarise(marks, exam.labels, exam.breakdowns) for name, marks in common_marks.items()}
    ranked_names = sorted(scores, key=lambda name: scores[name]["headline"]["value"] or 0, reverse=True)
    runs: list[RankedRun] = []
    for name in ranked_names:
        metric = scores[name]["headline"]["name"]
        against = {
            other: paired_difference(common_marks[name], common_marks[other], metric)
            for other in ranked_names
            if other != name
        }
        answered = sum(mark.prediction.status == "answered" for mark in all_marks[name])
        runs.append({"run": name, "answered_alone": answered, **scores[name], "against": against})
    judged_by = judge.record() if judge else JudgeRecord(judge=None)
    return {"common": runs[0]["total"], "total": len(exam.questions), "runs": runs, **exam.record(), **judged_by}


def _in_common(runs: Mapping[str, Sequence[Mark]]) -> dict[str, list[Mark]]:
    """Each run's marks on the questions that all attempted, scored only for what all of them predict."""
    common: dict[str, list[Mark]] = {name: [] for name in runs}
    for marks in zip(*runs.values(), strict=True):
        is_attempted = all(mark.prediction.status in ("answered", "failed") for mark in marks)
        scores_answer = all(mark.scores_answer for mark in marks)
        scores_span = all(mark.scores_span for mark in marks)
        if is_attempted and (scores_answer or scores_span):
            for name, mark in zip(runs, marks, strict=True):
                common[name].append(mark._replace(scores_answer=scores_answer, scores_span=scores_span))
    if not any(common.values()):
        raise InvalidInput("The runs have answered no question in common.")
    return common
