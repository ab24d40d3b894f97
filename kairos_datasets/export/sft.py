"""``sft``: chat examples and their pictures, for fine-tuning with TRL or LLaMA-Factory."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import orjson

from kairos_datasets.bench.options import DEFAULT_FRAMES
from kairos_datasets.bench.questions import QuestionRow, all_items, by_video, of_benchmarks
from kairos_datasets.checks import check_names
from kairos_datasets.corpus.manifest import source_names
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.corpus.views.timed_text import read_timed_text
from kairos_datasets.errors import NO_PICTURES, InvalidInput
from kairos_datasets.export.examples import Example, VideoExamples
from kairos_datasets.export.output import ExportRun
from kairos_datasets.export.results import DEFAULT_SFT_SIZE, SFT_TASKS
from kairos_datasets.file_names import FileNames
from kairos_datasets.media.frames.cache import compressed
from kairos_datasets.media.frames.of_videos import open_video
from kairos_datasets.media.frames.sampling import FrameRequest
from kairos_datasets.progress import track
from kairos_datasets.schema.sources import Source

# What trainers would take for a picture's placeholder or for the end of a turn.
_CONTROL_TOKEN = re.compile(r"<(?=\||/?(?:image|video|audio|end_of_utterance)>)")


class _IllustratedExample(NamedTuple):
    video_id: str
    example: Example
    picture_paths: list[str]
    """From the root of the export."""


def write_sft(run: ExportRun) -> None:
    with (run.path / "trl.jsonl").open("wb") as trl, (run.path / "llamafactory.jsonl").open("wb") as llamafactory:
        for video_id, example, picture_paths in _illustrated_examples(run):
            shared = {"video_id": video_id, "task": example.task}
            absolute_paths = [str(run.final_path / path) for path in picture_paths]
            trl_row = {**shared, "messages": _messages(example, ""), "images": absolute_paths}
            llamafactory_row = {**shared, "messages": _messages(example, "<video>"), "videos": [picture_paths]}
            trl.write(orjson.dumps(trl_row, option=orjson.OPT_APPEND_NEWLINE))
            llamafactory.write(orjson.dumps(llamafactory_row, option=orjson.OPT_APPEND_NEWLINE))
            run.rows[example.task] += 1
    run.copy_recipes("llamafactory.yaml", "dataset_info.json", "zero3.json")


def _illustrated_examples(run: ExportRun) -> Iterator[_IllustratedExample]:
    """The examples of each training video, whose pictures have been written by then."""
    options = run.options
    frame_count = DEFAULT_FRAMES if options.frames is None else options.frames
    size = DEFAULT_SFT_SIZE if options.size is None else options.size
    request = FrameRequest.parse(count=frame_count, size=size)
    tasks = [options.tasks] if isinstance(options.tasks, str) else options.tasks
    check_names("task", tasks, SFT_TASKS)
    questions_by_video = by_video(all_items(run.selection))
    training = _training_videos(run)
    file_name_of = FileNames()

    for timed_text in read_timed_text(track(training.shard_slices(), "Exporting")):
        video = timed_text.video
        questions = _questions_to_learn(run, questions_by_video.get(video.video_id, []))
        if not questions and not timed_text.lines:
            continue
        try:
            with open_video(run.resolver, video, request, cache=False, fetch=options.fetch) as reader:
                examples = VideoExamples(timed_text, questions, reader.duration, frame_count).of_tasks(tasks)
                seconds = sorted({second for example in examples for second in example.seconds})
                jpegs = [jpeg for _, jpeg in compressed(reader, np.array(seconds, float))]
        except NO_PICTURES as error:
            run.skip_or_raise(error, video.video_id, rows=len(questions))
            continue
        paths = {second: f"frames/{file_name_of(video.video_id)}/{second:06}.jpg" for second in seconds}
        for path, jpeg in zip(paths.values(), jpegs, strict=True):
            (run.path / path).parent.mkdir(parents=True, exist_ok=True)
            (run.path / path).write_bytes(jpeg)
        for example in examples:
            yield _IllustratedExample(video.video_id, example, [paths[second] for second in example.seconds])


def _questions_to_learn(run: ExportRun, questions: Sequence[QuestionRow]) -> list[QuestionRow]:
    kept = []
    for question in questions:
        reason = _why_not_to_learn(question)
        if reason:
            run.left_out[f"questions {reason}"] += 1
        else:
            kept.append(question)
    return kept


def _why_not_to_learn(question: QuestionRow) -> str | None:
    failed_check = question.why_not_in("kept")
    if failed_check:
        return failed_check
    if question.answer_text is None:
        return "without an answer"
    if question.source_type == "ref_audio":
        return "about sound"
    return None


def _training_videos(run: ExportRun) -> Selection:
    """The selected videos of the training split, less every source that is also tested on."""
    candidates: dict[str, set[str]] = {}
    for shard_slice in run.selection.shard_slices():
        if shard_slice.shard.split == "train":
            candidates |= _source_names_by_video(shard_slice)
    if not candidates:
        raise InvalidInput("The selection has no video in the train split, and no other is used. See `kairos split`.")
    tested = _tested_source_names(run)
    kept = [video_id for video_id, names in candidates.items() if names.isdisjoint(tested)]
    if not kept:
        raise InvalidInput(
            "Every training video's source is also in the benchmark. If audited questions are meant for training, "
            "name the real benchmark with --benchmark."
        )
    run.left_out["videos whose source is in the benchmark"] = len(candidates) - len(kept)
    return run.selection.narrow(video_ids=kept)


def _tested_source_names(run: ExportRun) -> set[str]:
    """Those of the other splits, of the corpora in ``against``, and of the benchmark's questions."""
    whole_corpus = Selection(run.selection.reader)
    shard_slices = [shard_slice for shard_slice in whole_corpus.shard_slices() if shard_slice.shard.split != "train"]
    for other_corpus in run.options.against:
        shard_slices += other_corpus.shard_slices()
    tested: set[str] = set()
    for shard_slice in shard_slices:
        tested.update(*_source_names_by_video(shard_slice).values())

    # The benchmark counts whole, whichever of its questions are selected.
    all_questions = all_items(whole_corpus.with_all_questions())
    if run.options.benchmark:
        benchmark_questions = of_benchmarks(all_questions, run.options.benchmark)
    else:
        benchmark_questions = [question for question in all_questions if question.passed_audit or question.verified]
    for question in benchmark_questions:
        tested |= source_names(Source.from_key(question.source), question.fingerprint)
    return tested


def _source_names_by_video(shard_slice: ShardSlice) -> dict[str, set[str]]:
    """A source goes by its content, and by its bare id, which a Bilibili upload's pages and its downloads share."""
    names = {}
    for video_id, source_key in zip(shard_slice.video_ids, shard_slice.sources, strict=True):
        names[video_id] = source_names(Source.from_key(source_key), shard_slice.shard.fingerprint_of(video_id))
    return names


def _messages(example: Example, video_placeholder: str) -> list[dict[str, str]]:
    prompt = _CONTROL_TOKEN.sub("< ", example.prompt)
    reply = _CONTROL_TOKEN.sub("< ", example.reply)
    return [{"role": "user", "content": video_placeholder + prompt}, {"role": "assistant", "content": reply}]
