"""``sft`` and ``lmms-eval``: questions and their pictures, for training and evaluation in other programs."""

import re
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import orjson

from kairos_datasets import progress
from kairos_datasets.bench import answers
from kairos_datasets.bench.evaluate.answering import question_text
from kairos_datasets.bench.evaluate.evaluating import DEFAULT_FRAMES
from kairos_datasets.bench.evaluate.predictions import write_rows
from kairos_datasets.bench.questions import (
    Benchmarks,
    QuestionRow,
    Stage,
    all_items,
    by_video,
    chosen_items,
    of_benchmarks,
    scorable,
)
from kairos_datasets.checks import check_names
from kairos_datasets.corpus.manifest import source_names
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.corpus.views.timed_text import read_timed_text
from kairos_datasets.defaults import DEFAULT_STAGE
from kairos_datasets.errors import NO_PICTURES, InvalidInput
from kairos_datasets.export.examples import TASKS, Example, examples
from kairos_datasets.file_names import FileNames
from kairos_datasets.media.excerpt import write_excerpt
from kairos_datasets.media.frames.cache import compressed
from kairos_datasets.media.frames.of_videos import open_video
from kairos_datasets.media.frames.sampling import Request, Size
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.schema.sources import Source

_RECIPES = Path(__file__).parent / "recipes"
_EXCERPT_FPS = 4
_EXCERPT_LONG_SIDE = 1024
# What trainers would take for a picture's place or for the end of a turn.
_CONTROL_TOKEN = re.compile(r"<(?=\||/?(?:image|video|audio|end_of_utterance)>)")


@dataclass
class BenchExport:
    selection: Selection
    resolver: VideoResolver
    folder: Path
    final_folder: Path
    """Where ``folder`` will be once it is complete."""
    skipped: Counter[str]
    left_out: Counter[str]
    fetch: bool
    skips: bool

    def sft(
        self,
        *,
        frames: int = DEFAULT_FRAMES,
        size: Size = (420, 420),
        tasks: str | Sequence[str] = TASKS,
        benchmark: Benchmarks = None,
        against: Iterable[Selection] = (),
    ) -> Counter[str]:
        request, tasks = Request.parse(count=frames, size=size), [tasks] if isinstance(tasks, str) else tasks
        check_names("task", tasks, TASKS)
        everything = all_items(Selection(self.selection.reader))
        training = self._training(everything, benchmark, against)
        questions, names, counts = by_video(everything), FileNames(), Counter[str]()
        with (self.folder / "trl.jsonl").open("wb") as trl, (self.folder / "llamafactory.jsonl").open("wb") as factory:
            for timed_text in read_timed_text(progress.track(training.shard_slices(), "Exporting")):
                video, items = timed_text.video, []
                for question in questions.get(video.video_id, ()):
                    why = question.why_not_in("kept") or ("without an answer" if question.answer_text is None else None)
                    if why := why or ("about sound" if question.source_type == "ref_audio" else None):
                        self.left_out[f"questions {why}"] += 1
                    else:
                        items.append(question)
                if not items and not timed_text.lines:
                    continue
                try:
                    with open_video(self.resolver, video, request, cache=False, fetch=self.fetch) as reader:
                        found = list(examples(timed_text, items, reader.duration, frames, tasks))
                        seconds = sorted({second for example in found for second in example.seconds})
                        jpegs = [jpeg for _, jpeg in compressed(reader, np.array(seconds, float))]
                except NO_PICTURES:
                    if not self.skips:
                        raise
                    self.skipped[video.video_id] += len(items)
                    continue
                paths = {second: f"frames/{names(video.video_id)}/{second:06}.jpg" for second in seconds}
                for path, jpeg in zip(paths.values(), jpegs, strict=True):
                    (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
                    (self.folder / path).write_bytes(jpeg)
                for example in found:
                    counts[example.task] += 1
                    about, shown = (
                        {"video_id": video.video_id, "task": example.task},
                        [paths[s] for s in example.seconds],
                    )
                    images = [str(self.final_folder / path) for path in shown]
                    trl.write(orjson.dumps(about | {"messages": _chat(example, ""), "images": images}) + b"\n")
                    factory.write(
                        orjson.dumps(about | {"messages": _chat(example, "<video>"), "videos": [shown]}) + b"\n"
                    )
        self._copy("llamafactory.yaml", "dataset_info.json", "zero3.json")
        return counts

    def _training(
        self, questions: Sequence[QuestionRow], benchmark: Benchmarks, against: Iterable[Selection]
    ) -> Selection:
        """The training split's videos, less every upload that is also tested on."""
        whole = Selection(self.selection.reader)
        shard_slices = [
            shard_slice for shard_slice in self.selection.shard_slices() if shard_slice.shard.split == "train"
        ]
        if not shard_slices:
            raise InvalidInput(
                "The selection has no video in the train split, and no other is used. See `kairos split`."
            )
        tested = [shard_slice for shard_slice in whole.shard_slices() if shard_slice.shard.split != "train"]
        tested += (shard_slice for other in against for shard_slice in other.shard_slices())
        barred = {name for shard_slice in tested for names in _source_names(shard_slice) for name in names}
        for question in of_benchmarks(questions, benchmark) if benchmark else questions:
            if benchmark or question.passed_audit or question.verified:
                barred |= source_names(Source.from_key(question.source), question.fingerprint)
        pairs = [
            pair
            for shard_slice in shard_slices
            for pair in zip(shard_slice.video_ids, _source_names(shard_slice), strict=True)
        ]
        if not (kept := [video_id for video_id, names in pairs if names.isdisjoint(barred)]):
            raise InvalidInput(
                "Every training video's source is also in the benchmark. If audited questions are meant for training, "
                "name the real benchmark with --benchmark."
            )
        self.left_out["videos whose source is in the benchmark"] = len(pairs) - len(kept)
        return whole.narrow(video_ids=kept)

    def lmms_eval(self, *, benchmark: Benchmarks = None, stage: Stage = DEFAULT_STAGE) -> Counter[str]:
        items, left_out = chosen_items(self.selection, benchmark, stage)
        questions, names, rows = by_video(scorable(items)), FileNames(), []
        left_out["without options or an answer"] = len(items) - sum(map(len, questions.values()))
        self.left_out.update({f"questions {why}": count for why, count in left_out.items()})
        for video in progress.track(self.selection.narrow(video_ids=questions).records(), "Exporting"):
            try:
                # Whole videos stay where they are, and so within reach of a takedown.
                path = str((served := self.resolver.serve(video, fetch=self.fetch)).path.absolute())
                if served.offset_s or not video.is_whole:
                    (excerpt := self.folder / (path := f"videos/{names(video.video_id)}.mp4")).parent.mkdir(
                        exist_ok=True
                    )
                    write_excerpt(served, video.duration, excerpt, fps=_EXCERPT_FPS, long_side=_EXCERPT_LONG_SIDE)
            except NO_PICTURES:
                if not self.skips:
                    raise
                self.skipped[video.video_id] += len(questions[video.video_id])
                continue
            for question in questions[video.video_id]:
                kept = ("benchmark", "question_id", "video_id", "source", "domain", "options", "answer_index")
                labels = {name: getattr(question, name) or "unknown" for name in ("tier", "capability", "source_type")}
                asked = {
                    "prompt": question_text(question, is_open=False),
                    "answer": answers.LETTERS[question.answer_index or 0],
                }
                rows.append({name: getattr(question, name) for name in kept} | labels | asked | {"video": path})
        write_rows(self.folder / "questions.jsonl", rows)
        self._copy("kairos_qa.yaml", "kairos_task.py")
        shutil.copyfile(answers.__file__, self.folder / "answers.py")
        return Counter(qa=len(rows))

    def _copy(self, *names: str) -> None:
        for name in names:
            shutil.copyfile(_RECIPES / name, self.folder / name)


def _source_names(shard_slice: ShardSlice) -> list[set[str]]:
    """By the id alone, which Bilibili's pages share, as do a downloaded file and its upload; and by content."""
    fingerprints = map(shard_slice.shard.fingerprint_of, shard_slice.video_ids)
    return list(map(source_names, map(Source.from_key, shard_slice.sources), fingerprints, strict=True))


def _chat(example: Example, placeholder: str) -> list[dict[str, str]]:
    prompt, reply = (_CONTROL_TOKEN.sub("< ", text) for text in (example.prompt, example.reply))
    return [{"role": "user", "content": placeholder + prompt}, {"role": "assistant", "content": reply}]
