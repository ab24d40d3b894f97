"""The exported lmms-eval task. That program has its own environment, so nothing of ours is imported."""

import runpy
from pathlib import Path
from typing import Any

_HERE = Path(__file__).parent
_parse_answer = runpy.run_path(str(_HERE / "answers.py"))["parse_answer"]


def doc_to_visual(doc: dict[str, Any]) -> list[str]:
    path = _HERE / doc["video"]
    if not path.is_file():
        raise FileNotFoundError(f"{path} was moved or taken down. Export the task again.")
    return [str(path)]


def doc_to_text(doc: dict[str, Any], lmms_eval_specific_kwargs: object = None) -> str:
    return str(doc["prompt"])


def process_results(doc: dict[str, Any], results: list[str]) -> dict[str, float]:
    chosen_index = _parse_answer(results[0], doc["options"])
    return {"accuracy": float(chosen_index == doc["answer_index"])}
