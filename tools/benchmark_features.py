"""Time everyday tasks in a running program and as commands, on the sample and on the full-size synthetic corpus.

    python tools/benchmark_features.py --work FOLDER [--only stats,remove]

FOLDER is the one of benchmark_corpus.py. Each task runs on a copy of its own.
"""

import argparse
import collections
import itertools
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import datasets
import polars as pl
from benchmark_corpus import Benchmark, best_s, kairos
from synthetic_corpus import FULL_SIZE

from kairos_datasets import Corpus, import_corpus, load_dataset, merge_corpora, open_corpus, write_corpus

QUESTIONS = 200
STREAMED_ROWS = 100_000


class Task(NamedTuple):
    name: str
    call: Callable[[Corpus], object]
    command: list[object] | None = None


def take(rows: object, count: int) -> None:
    collections.deque(itertools.islice(rows, count), 0)


def tasks(corpus: Corpus, work: Path) -> list[Task]:
    """Their inputs are written to ``work``."""
    work.mkdir()
    video_ids = corpus.video_ids
    questions = corpus.scan("qa", columns=["question_id", "benchmark"]).collect()
    benchmark = questions["benchmark"][0]
    runs = [work / "A.json", work / "B.json"]
    for run in runs:
        run.write_text(json.dumps(dict.fromkeys(questions["question_id"], run.stem)))
    labels = [{"video_id": video_id, "labels": {"checked": "yes"}} for video_id in video_ids]
    label_file = work / "labels.csv"
    pl.DataFrame({"video_id": video_ids, "checked": "yes"}).write_csv(label_file)
    captions = work / "captions.csv"
    pl.DataFrame({"video_id": video_ids, "start": 0, "end": 1, "text": "It begins."}).write_csv(captions)
    part = work / "part"
    corpus.select(video_ids=video_ids[::20]).subset(part)
    page = work / "report.html"
    charts = work / "charts"
    methods = ["uniform", "oracle", "annotations"]

    return [
        Task(
            "Select a benchmark, and its `stats`",
            lambda corpus: corpus.select(benchmark=benchmark).stats(),
            ["stats", "--benchmark", benchmark],
        ),
        Task(
            "`stats` with a report and charts",
            lambda corpus: corpus.report(page, charts=charts),
            ["stats", "--report", page, "--charts", charts],
        ),
        Task("`status`", lambda corpus: corpus.status(), ["status"]),
        Task(
            "`clean`, a dry run",
            lambda corpus: corpus.clean(caches=True, dry_run=True),
            ["clean", "--caches", "--dry-run"],
        ),
        Task("`remove` one video", lambda corpus: corpus.remove(video_ids[0]), ["remove", video_ids[0]]),
        Task(
            "Label every video",
            lambda corpus: write_corpus(labels, corpus.path, table="videos", update=True),
            ["import", "videos", label_file, "--update"],
        ),
        Task(
            "Give every video a track of captions",
            lambda corpus: import_corpus("captions", captions, corpus=corpus.path, track="mine"),
            ["import", "captions", captions, "--track", "mine"],
        ),
        Task(
            "`merge` a twentieth back in",
            lambda corpus: merge_corpora(part, into=corpus.path, keep=True),
            ["merge", part, "--keep"],
        ),
        Task(
            "`eval` of predictions, with a report",
            lambda corpus: corpus.report(page, evaluation=corpus.evaluate(predictions=runs[0])),
            ["eval", "--predictions", runs[0], "--report", page],
        ),
        Task("`leaderboard` of two runs", lambda corpus: corpus.leaderboard(runs), ["leaderboard", *runs]),
        Task("`leakage`", lambda corpus: corpus.leakage(), ["leakage"]),
        Task(
            f"`search` by annotations, {QUESTIONS} questions",
            lambda corpus: corpus.search_questions("annotations", sample=QUESTIONS),
            ["search", "--method", "annotations", "--sample", QUESTIONS],
        ),
        Task(
            f"`compare-search`, {QUESTIONS} questions",
            lambda corpus: corpus.compare_search(methods, sample=QUESTIONS),
            ["compare-search", *methods, "--sample", QUESTIONS],
        ),
        Task(
            f"Stream {STREAMED_ROWS:,} shuffled seconds",
            lambda corpus: take(load_dataset(corpus.path, split="train", streaming=True, shuffle=0), STREAMED_ROWS),
        ),
    ]


def time_task(benchmark: Benchmark, task: Task, path: Path) -> str:
    """The cells for a running program and for the command."""

    def copy() -> Path:
        return shutil.copytree(path, benchmark.scratch(), copy_function=os.link)

    corpus = open_corpus(copy())
    call_s = best_s(lambda: task.call(corpus), repeats=1)
    command = f"{kairos(*task.command, '--corpus', copy()).time_s:.1f}" if task.command else ""
    return f"{call_s:.2f} | {command}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--only", default="", help="words in the names of the tasks to run")
    arguments = parser.parse_args()
    work = arguments.work.absolute()
    os.environ["KAIROS_HOME"] = str(work / "home")
    datasets.disable_progress_bars()
    benchmark = Benchmark(work, FULL_SIZE)
    sample = benchmark.made("sample", open_corpus("kairos-sample").subset)
    # As for the corpus's owner, whose writes need not check again what they leave alone.
    for path in (sample, benchmark.path):
        open_corpus(path).validate()
    only = arguments.only.split(",")
    on_sample = tasks(open_corpus(sample), benchmark.scratch("sample-inputs"))
    at_full_size = tasks(benchmark.corpus, benchmark.scratch("inputs"))

    print("| Task | Sample, Python | Command | Full size, Python | Command |\n|---|--:|--:|--:|--:|")
    for small, large in zip(on_sample, at_full_size, strict=True):
        if any(word in small.name for word in only):
            # The first call loads the libraries.
            time_task(benchmark, small._replace(command=None), sample)
            cells = [time_task(benchmark, small, sample), time_task(benchmark, large, benchmark.path)]
            print("|", " | ".join([small.name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
