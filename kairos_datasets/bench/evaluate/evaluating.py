"""Evaluating a model or a file of predictions."""

from collections.abc import Mapping
from pathlib import Path

from kairos_datasets.bench.evaluate.answering import Answering, Contestant
from kairos_datasets.bench.evaluate.exam import Exam
from kairos_datasets.bench.evaluate.judging import Judge
from kairos_datasets.bench.evaluate.marking import Mark, mark_all
from kairos_datasets.bench.evaluate.prediction import Prediction
from kairos_datasets.bench.evaluate.predictions import read_predictions, write_rows
from kairos_datasets.bench.evaluate.protocols import Protocol, with_templates
from kairos_datasets.bench.evaluate.results import JudgeRecord, PromptRecord, ScoredRun, SourceRecord
from kairos_datasets.bench.evaluate.scoring import summarise
from kairos_datasets.bench.options import SampleSize
from kairos_datasets.bench.questions import Key
from kairos_datasets.media.resolver import VideoResolver


def evaluate_model(
    exam: Exam,
    resolver: VideoResolver,
    contestant: Contestant,
    *,
    template: str | None,
    span_template: str | None,
    judge: Judge | None,
    sample: SampleSize,
    seed: int,
    output: Path | None,
) -> ScoredRun:
    exam = exam.sampled(sample, seed)
    protocols = {
        benchmark: with_templates(protocol, template, span_template, subtitles=contestant.subtitles)
        for benchmark, protocol in exam.protocols.items()
    }
    answering = Answering(resolver, contestant, protocols)
    predictions = answering.run(exam.questions)
    source = SourceRecord(
        model=contestant.model.name,
        prompts={name: _prompt_record(protocol, contestant) for name, protocol in protocols.items()},
        frames=contestant.frames,
        size=contestant.size,
        tolerance=contestant.tolerance,
        subtitles=contestant.subtitles,
        without_subtitles=answering.without_subtitles,
        incomplete=sum(each.status == "answered" and each.reason is not None for each in predictions.values()),
        usage=contestant.model.usage,
        settings=contestant.model.settings(),
    )
    return _scored(exam, predictions, source, judge=judge, sample=sample, seed=seed, output=output)


def evaluate_file(
    exam: Exam,
    path: Path,
    *,
    keys: Mapping[str, str],
    judge: Judge | None,
    sample: SampleSize,
    seed: int,
    output: Path | None,
) -> ScoredRun:
    predictions, unmatched_rows = read_predictions(path, exam, keys)
    exam = exam.of_benchmarks_in_files({benchmark for benchmark, _ in predictions}).sampled(sample, seed)
    source = SourceRecord(unmatched_rows=unmatched_rows)
    return _scored(exam, predictions, source, judge=judge, sample=sample, seed=seed, output=output)


def marks_of(exam: Exam, predictions: Mapping[Key, Prediction], judge: Judge | None) -> list[Mark]:
    marks = mark_all(exam.questions, exam.protocols, predictions)
    return judge.grade(marks) if judge else marks


def _scored(
    exam: Exam,
    predictions: Mapping[Key, Prediction],
    source: SourceRecord,
    *,
    judge: Judge | None,
    sample: SampleSize,
    seed: int,
    output: Path | None,
) -> ScoredRun:
    marks = marks_of(exam, predictions, judge)
    if output:
        write_rows(output, [mark.row() for mark in marks])
    scores = summarise(marks, exam.labels, exam.breakdowns)
    judged_by = judge.record() if judge else JudgeRecord(judge=None)
    return {**scores, **exam.record(), "sample": sample, "seed": seed, **source, **judged_by}


def _prompt_record(protocol: Protocol, contestant: Contestant) -> PromptRecord:
    return PromptRecord(
        template=protocol.answer_template,
        span_template=protocol.span_template,
        is_custom=protocol.is_custom,
        option_form=protocol.option_form,
        subtitle_rule=protocol.subtitle_rule if contestant.subtitles else None,
    )
