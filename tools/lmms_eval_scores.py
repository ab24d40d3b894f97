"""The half of check_lmms_eval.py that runs in lmms-eval's environment. It imports nothing of this project.

    python lmms_eval_scores.py JOB.json RESULT.json

For each set of replies in the job, it has lmms-eval's task score them, and lmms-eval's tracker write their samples log.
"""

import collections
import importlib
import json
import random
import re
import sys
from pathlib import Path

from loguru import logger

# With nltk, NExT-QA's task downloads word lists that only its open-ended questions need.
sys.modules["nltk"] = None
PROMPT_OPTIONS = {"pre_prompt": "", "post_prompt": ""}
# The lines in which tasks log their breakdowns, which they do not return.
LOGGED_BREAKDOWNS = (
    r"Evaluation on (?P<label>[\w ]+): (?P<value>.+): +(?P<accuracy>[\d.]+)%",
    r"(?P<label>CG-Bench)/(?P<value>.+): (?P<accuracy>[\d.]+)",
    r" +(?P<label>Level|Second Head|Third Head)? ?\[?(?P<value>[^\]:]+)\]?: "
    r"\(group_score: (?P<group_score>[\d.]+)%\) \(question_acc: (?P<accuracy>[\d.]+)%\).*",
)


def figures_of(task: str, utils, records: dict[str, list]) -> dict[str, float]:
    """The task's own aggregates, as fractions, under the names that this project gives them."""
    match task:
        case "videomme":
            return {"headline": utils.videomme_aggregate_results(records["videomme_perception_score"]) / 100}
        case "videomme_v2":
            return {
                "headline": utils.videomme_v2_aggregate_overall_score(records["videomme_v2_overall_score"]) / 100,
                "accuracy": utils.videomme_v2_aggregate_overall_acc(records["videomme_v2_overall_acc"]) / 100,
            }
        case "mlvu":
            return {"headline": utils.mlvu_aggregate_results_dev(records["mlvu_percetion_score"]) / 100}
        case "longvideobench":
            return {"headline": utils.longvideobench_aggregate_results(records["lvb_acc"])}
        case "cgbench":
            return {"headline": utils.cgbench_aggregate_results(records["cgbench_accuracy"]) / 100}
        case "egoschema":
            # Its other aggregate would send the answers to EgoSchema's server.
            return {"headline": utils.egoschema_aggregate_score(records["score"], None)}
        case "charades_sta":
            spans = records["charades_sta_mIOU"]
            return {
                "headline": utils.temporal_grounding_aggregate_miou(spans, None) / 100,
                "0.3": utils.temporal_grounding_aggregate_iou3(spans, None) / 100,
                "0.5": utils.temporal_grounding_aggregate_iou5(spans, None) / 100,
                "0.7": utils.temporal_grounding_aggregate_iou7(spans, None) / 100,
            }
        case _:
            # LVBench and NExT-QA name lmms-eval's plain mean.
            (scores,) = records.values()
            return {"headline": sum(scores) / len(scores)}


def breakdowns_in(messages: list[str]) -> list[dict[str, str]]:
    """Each has a label, a value and figures in per cent, as text, so that their precision is known."""
    breakdowns = []
    for message in messages:
        for pattern in LOGGED_BREAKDOWNS:
            if match := re.fullmatch(pattern, message):
                breakdowns.append({name: text for name, text in match.groupdict().items() if text})
        # LongVideoBench logs one dictionary.
        for value, accuracy in re.findall(r"'?(\w+)'?: \{'num': \d+, 'acc': ([\d.]+)\}", message):
            if value != "Overall":
                breakdowns.append({"value": value, "accuracy": f"{100 * float(accuracy):.3f}"})
    return breakdowns


def score(job: dict, replies: list[str], log_folder: Path) -> dict:
    from lmms_eval.loggers.evaluation_tracker import EvaluationTracker

    utils = importlib.import_module(f"lmms_eval.tasks.{job['task']}.utils")
    random.seed(0)
    samples = []
    records = collections.defaultdict(list)
    for number, (doc, reply) in enumerate(zip(job["docs"], replies, strict=True)):
        metrics = getattr(utils, job["process_results"])(doc, [reply])
        for name, record in metrics.items():
            records[name].append(record)
        prompt = getattr(utils, job["doc_to_text"])(doc, dict(PROMPT_OPTIONS))
        sample = {"doc_id": number, "doc": doc, "target": doc[job["target"]], "arguments": [prompt]}
        samples.append(sample | {"resps": [[reply]], "filtered_resps": [reply]} | metrics)

    messages = []
    logger.remove()
    logger.add(lambda message: messages.append(message.record["message"]), level="DEBUG")
    figures = figures_of(job["task"], utils, records)
    tracker = EvaluationTracker(output_path=str(log_folder))
    tracker.general_config_tracker.model_name_sanitized = "made-up"
    tracker.date_id = "check"
    tracker.save_results_samples(job["task"], samples)
    log = log_folder / "made-up" / f"check_samples_{job['task']}.jsonl"
    return {"figures": figures, "breakdowns": breakdowns_in(list(dict.fromkeys(messages))), "log": str(log)}


def main() -> None:
    job_path, result_path = map(Path, sys.argv[1:])
    results = {}
    for name, job in json.loads(job_path.read_text()).items():
        results[name] = {
            kind: score(job, replies, job_path.parent / "logs" / kind) for kind, replies in job["replies"].items()
        }
    result_path.write_text(json.dumps(results))


if __name__ == "__main__":
    main()
