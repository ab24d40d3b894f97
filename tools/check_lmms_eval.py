"""Give the same replies to lmms-eval's scoring functions and to ours, for each benchmark that both have.

    python tools/check_lmms_eval.py LMMS_EVAL_PYTHON DATA

LMMS_EVAL_PYTHON is the interpreter of an environment in which lmms-eval is installed. DATA is the folder of public
annotation files that the tests use. A script writes the replies, so the option or span that each one means is known.
We score the samples log that lmms-eval writes of them, as a user would.

The exit code is 1 if any headline or breakdown differs on plain replies, or if we misread any reply.
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from kairos_datasets import import_corpus, open_corpus
from kairos_datasets.bench.answers import LETTERS

# The share of replies that are right. Each of the others picks a wrong option.
SKILL = 0.55
PLAIN_FORMS = ("{letter}", "{letter}.")
WORDY_FORMS = (
    "({letter})",
    "{letter}. {text}",
    "The answer is {letter}.",
    "**{letter}**",
    "Answer: {letter}",
    "Based on the frames, the best option is ({letter}) {text}",
    "{other} does not fit what is shown.\n\nFinal answer: {letter}",
    "{text}",
)
UNCLEAR_FORMS = ("I cannot tell from these frames.", "It is either {letter} or {other}.")
PLAIN_SPAN_FORMS = ("The event happens in {start} - {end} seconds.", "From {start} to {end} seconds.")
WORDY_SPAN_FORMS = (
    "It starts at {start} seconds and ends at {end} seconds.",
    "[{start}, {end}]",
    "Between {start} s and {end} s.",
    "Start time: {start}\nEnd time: {end}",
)
MLVU_TASKS = ("anomaly_reco", "count", "ego", "needle", "order", "plotQA", "topic_reasoning")
# Our label for each breakdown that lmms-eval names.
LABELS = {
    "video Type": "duration",
    "Categories": "domain",
    "Video Sub Categories": "sub_category",
    "Level": "level",
    "Second Head": "second_head",
    "Third Head": "third_head",
}


class Benchmark(NamedTuple):
    task: str
    """lmms-eval's folder. The next three are its names for two functions and for the true answer's key."""
    process_results: str
    doc_to_text: str
    target: str
    docs: list[dict]
    """The questions as lmms-eval has them."""
    options: list[list[str]]
    truths: list[int] | list[list[float]]
    format: str
    files: list[Path]
    """The same questions as we import them."""


def read_json(path: Path) -> list[dict]:
    return json.loads(path.read_text("utf-8"))


def read_csv(path: Path) -> list[dict]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def written(path: Path, rows: list[dict]) -> list[Path]:
    path.write_text(json.dumps(rows))
    return [path]


def made_up_options(number: int, count: int) -> list[str]:
    return [f"thing {number} of kind {kind}" for kind in range(count)]


def bracketed(question: str, options: list[str]) -> str:
    return "\n".join([question, *(f"({letter}) {text}" for letter, text in zip(LETTERS, options, strict=False))])


def videomme(data: Path, work: Path, rng: random.Random) -> Benchmark:
    file = data / "videomme" / "videomme.json"
    docs = read_json(file)
    options = [[option[3:] for option in doc["options"]] for doc in docs]
    truths = [LETTERS.index(doc["answer"]) for doc in docs]
    names = "videomme", "videomme_process_results", "videomme_doc_to_text", "answer"
    return Benchmark(*names, docs, options, truths, "videomme", [file])


def videomme_v2(data: Path, work: Path, rng: random.Random) -> Benchmark:
    """Made-up questions, in every kind of group."""
    docs, options, truths = [], [], []
    for video in range(800):
        group_type = rng.choice(["relevance", "logic"])
        structure = rng.choice(["[1, 2, 3, 4]", "[1, [2, 3], 4]", "[[1, 2], 3, 4]"])
        for number in range(1, 5):
            options.append(made_up_options(len(docs), 8))
            truths.append(rng.randrange(8))
            lettered = "\n".join(f"{letter}. {text}" for letter, text in zip(LETTERS, options[-1], strict=False))
            docs.append(
                {"video_id": f"{video:03}", "question_id": f"{video:03}-{number}", "question": "Which is shown?"}
                | {"options": lettered, "answer": LETTERS[truths[-1]], "level": rng.choice("123")}
                | {"group_type": group_type, "group_structure": structure}
                | {"second_head": f"head {rng.randrange(4)}", "third_head": f"kind {rng.randrange(9)}"}
            )
    names = "videomme_v2", "videomme_v2_process_results", "videomme_v2_doc_to_text", "answer"
    return Benchmark(*names, docs, options, truths, "videomme-v2", written(work / "v2.json", docs))


def mlvu(data: Path, work: Path, rng: random.Random) -> Benchmark:
    """The real questions of the tasks that DATA has, and made-up ones for the rest."""
    rows = [row for file in sorted((data / "mlvu").glob("*.json")) for row in read_json(file)]
    for task in sorted(set(MLVU_TASKS) - {row["question_type"] for row in rows}):
        for _ in range(rng.randint(50, 300)):
            candidates = made_up_options(len(rows), 4)
            row = {"video": f"{task}_{len(rows)}.mp4", "question": "Which is shown?", "question_type": task}
            rows.append(row | {"candidates": candidates, "answer": rng.choice(candidates)})
    options = [row["candidates"] for row in rows]
    truths = [row["candidates"].index(row["answer"]) for row in rows]
    docs = [
        {"question": bracketed(row["question"], row["candidates"]), "task_type": row["question_type"]}
        | {"answer": LETTERS[truth]}
        for row, truth in zip(rows, truths, strict=True)
    ]
    names = "mlvu", "mlvu_process_results", "mlvu_doc_to_text", "answer"
    return Benchmark(*names, docs, options, truths, "mlvu", written(work / "mlvu.json", rows))


def longvideobench(data: Path, work: Path, rng: random.Random) -> Benchmark:
    file = data / "longvideobench" / "lvb_val.json"
    docs = read_json(file)
    for doc in docs:
        doc |= {f"option{index}": text for index, text in enumerate([*doc["candidates"], "N/A", "N/A"][:5])}
    options = [doc["candidates"] for doc in docs]
    truths = [doc["correct_choice"] for doc in docs]
    names = "longvideobench", "longvideobench_process_results", "longvideobench_doc_to_text", "correct_choice"
    return Benchmark(*names, docs, options, truths, "longvideobench", [file])


def lvbench(data: Path, work: Path, rng: random.Random) -> Benchmark:
    """Made-up questions."""
    options = [made_up_options(number, 4) for number in range(1500)]
    truths = [rng.randrange(4) for _ in options]
    docs = [
        {"key": f"video{number // 15}", "uid": number, "question": bracketed("Which is shown?", options[number])}
        | {"answer": LETTERS[truth], "question_type": rng.sample(["reasoning", "summarization", "grounding"], 2)}
        for number, truth in enumerate(truths)
    ]
    names = "lvbench", "lvbench_process_results", "lvbench_doc_to_text", "answer"
    return Benchmark(*names, docs, options, truths, "lvbench", written(work / "lvbench.json", docs))


def cgbench(data: Path, work: Path, rng: random.Random) -> Benchmark:
    file = data / "cgbench" / "cgbench_mini.json"
    docs = read_json(file)
    options = [doc["choices"] for doc in docs]
    truths = [LETTERS.index(doc["right_answer"]) for doc in docs]
    names = "cgbench", "cgbench_process_results", "cgbench_doc_to_text", "right_answer"
    return Benchmark(*names, docs, options, truths, "cgbench", [file])


def five_options(rows: list[dict]) -> tuple[list[list[str]], list[int]]:
    options = [[row[f"a{index}"] for index in range(5)] for row in rows]
    return options, [texts.index(row["answer"]) for row, texts in zip(rows, options, strict=True)]


def egoschema(data: Path, work: Path, rng: random.Random) -> Benchmark:
    file = data / "egoschema" / "EgoSchema.csv"
    rows = read_csv(file)
    options, truths = five_options(rows)
    docs = [
        {"video_idx": row["video_name"], "question": row["question"], "answer": str(truth)}
        | {"option": [f"{letter}. {text}" for letter, text in zip(LETTERS, texts, strict=False)]}
        for row, texts, truth in zip(rows, options, truths, strict=True)
    ]
    names = "egoschema", "egoschema_process_results_generation", "egoschema_doc_to_text", "answer"
    return Benchmark(*names, docs, options, truths, "mcq", [file])


def nextqa(data: Path, work: Path, rng: random.Random) -> Benchmark:
    file = data / "nextgqa" / "test.csv"
    rows = read_csv(file)
    options, truths = five_options(rows)
    docs = [row | {"answer": truth} for row, truth in zip(rows, truths, strict=True)]
    names = "nextqa", "nextqa_mc_process_results", "nextqa_doc_to_text_mc", "answer"
    return Benchmark(*names, docs, options, truths, "nextgqa", [file])


def charades_sta(data: Path, work: Path, rng: random.Random) -> Benchmark:
    file = data / "charades_sta" / "charades_sta_test.txt"
    docs = []
    for line in file.read_text("utf-8").splitlines():
        head, caption = line.split("##")
        video, start, end = head.split()
        docs.append({"video": f"{video}.mp4", "caption": caption, "timestamp": [float(start), float(end)]})
    names = "charades_sta", "temporal_grounding_process_results_generation", "temporal_grounding_doc_to_text"
    return Benchmark(*names, "timestamp", docs, [], [doc["timestamp"] for doc in docs], "charades-sta", [file])


BENCHMARKS = {
    "Video-MME": videomme,
    "Video-MME-v2": videomme_v2,
    "MLVU": mlvu,
    "LongVideoBench": longvideobench,
    "LVBench": lvbench,
    "CG-Bench": cgbench,
    "EgoSchema": egoschema,
    "NExT-QA": nextqa,
    "Charades-STA": charades_sta,
}


def choice_replies(benchmark: Benchmark, rng: random.Random) -> dict[str, list[str]]:
    """Plain and wordy replies that mean the same options, and unclear ones that mean none."""
    replies = {"plain": [], "wordy": [], "unclear": []}
    for options, truth in zip(benchmark.options, benchmark.truths, strict=True):
        wrong = [index for index in range(len(options)) if index != truth]
        choice = truth if rng.random() < SKILL else rng.choice(wrong)
        other = rng.choice([index for index in range(len(options)) if index != choice])
        text = options[choice].strip()
        # The text alone is no clear reply if two options have it, or if it is a letter or a number.
        is_telling = (
            len(text) > 2 and [each.strip(" .").lower() for each in options].count(text.strip(".").lower()) == 1
        )
        wordy_forms = WORDY_FORMS if is_telling else WORDY_FORMS[:-1]
        for kind, forms in (("plain", PLAIN_FORMS), ("wordy", wordy_forms), ("unclear", UNCLEAR_FORMS)):
            replies[kind].append(rng.choice(forms).format(letter=LETTERS[choice], other=LETTERS[other], text=text))
    return replies


def span_replies(benchmark: Benchmark) -> dict[str, list[str]]:
    replies = {"plain": [], "wordy": [], "unclear": []}
    for doc in benchmark.docs:
        # A sentence that is listed twice gets one reply, as it would from a model.
        rng = random.Random(json.dumps(doc))
        start, end = sorted(round(abs(time + rng.gauss(0, 4)), 2) for time in doc["timestamp"])
        for kind, forms in (("plain", PLAIN_SPAN_FORMS), ("wordy", WORDY_SPAN_FORMS), ("unclear", UNCLEAR_FORMS[:1])):
            replies[kind].append(rng.choice(forms).format(start=start, end=end))
    return replies


def compared_figures(ours: dict, theirs: dict) -> Iterator[tuple[str, float, float, float]]:
    """The name of each figure that lmms-eval gives, our value, its value, and half of its last digit."""
    for name, value in theirs["figures"].items():
        if name == "headline":
            yield name, ours["headline"]["value"], value, 5e-6
        elif name == "accuracy":
            yield name, ours["accuracy_with_failed"], value, 5e-6
        else:
            yield f"IoU of {name}", ours["grounding"]["iou_at"][name], value, 5e-6
    for row in theirs["breakdowns"]:
        label = LABELS.get(row.get("label"))
        if label not in ours["by"]:
            (label, *_) = (name for name, values in reversed(ours["by"].items()) if row["value"] in values)
        for figure in ("accuracy", "group_score"):
            if figure in row:
                decimals = len(row[figure].partition(".")[2])
                value = ours["by"][label][row["value"]][figure]
                yield f"{label} {row['value']} {figure}", value, float(row[figure]) / 100, 0.5 * 10 ** -(decimals + 2)


def check(name: str, benchmark: Benchmark, theirs: dict, work: Path) -> bool:
    """Print the benchmark's row of the table, and say whether all is as it should be."""
    corpus = work / name
    import_corpus(benchmark.format, *benchmark.files, corpus=corpus)
    ours = {kind: open_corpus(corpus).evaluate(predictions=result["log"]) for kind, result in theirs.items()}
    figures = list(compared_figures(ours["plain"], theirs["plain"]))
    differing = [figure for figure, value, other, rounding in figures if abs(value - other) > rounding + 1e-9]
    headlines = {kind: result["headline"]["value"] for kind, result in ours.items()}
    cells = [f"{100 * headlines[kind]:.2f} / {100 * theirs[kind]['figures']['headline']:.2f}" for kind in ours]
    equal = f"{len(figures) - len(differing)} of {len(figures)}"
    print(f"| {name} | {len(benchmark.docs):,} | {equal} | {' | '.join(cells)} |", flush=True)

    faults = [f"differs in {figure}" for figure in differing]
    if ours["plain"]["answered"] != len(benchmark.docs):
        faults.append(f"only {ours['plain']['answered']} replies were matched to questions")
    if headlines["wordy"] != headlines["plain"] or headlines["unclear"]:
        faults.append("we misread a reply")
    for fault in faults:
        print(f"{name}: {fault}", file=sys.stderr)
    return not faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", type=Path, help="The interpreter of lmms-eval's environment.")
    parser.add_argument("data", type=Path, help="The folder of public annotation files.")
    parser.add_argument("--work", type=Path, help="A new folder in which to keep the logs and corpora.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = (arguments.work or Path(temporary)).absolute()
        work.mkdir(exist_ok=True)
        os.environ |= {"KAIROS_HOME": str(work / "home"), "HF_HOME": str(work / "hub"), "HF_HUB_OFFLINE": "1"}
        benchmarks = {}
        jobs = {}
        for name, make in BENCHMARKS.items():
            rng = random.Random(name)
            benchmark = benchmarks[name] = make(arguments.data, work, rng)
            replies = choice_replies(benchmark, rng) if benchmark.options else span_replies(benchmark)
            shared = ("task", "process_results", "doc_to_text", "target", "docs")
            jobs[name] = {field: getattr(benchmark, field) for field in shared} | {"replies": replies}
        (work / "job.json").write_text(json.dumps(jobs))
        script = Path(__file__).with_name("lmms_eval_scores.py")
        subprocess.run([arguments.python, script, work / "job.json", work / "result.json"], check=True)
        results = json.loads((work / "result.json").read_text())

        print("Each cell of replies has our headline, then lmms-eval's.\n")
        print("| Benchmark | Questions | Equal figures | Plain replies | Wordy replies | Unclear replies |")
        print("|---|--:|--:|--:|--:|--:|")
        verdicts = [check(name, benchmark, results[name], work) for name, benchmark in benchmarks.items()]
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
