"""Finding the rows in a file of predictions, in the shapes that benchmarks' own scripts and lmms-eval write."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.tables import (
    Entry,
    JsonDocument,
    Strict,
    checked_rows,
    read_content,
    rows_of_columns,
)

ID_FIELDS = {"question_id": "qid id q_uid uid", "benchmark": "", "video_id": "video video_name video_uid vid"}
_FIELDS = ID_FIELDS | {
    "question": "query",
    "prediction": (
        "pred response reply output model_answer model_output "
        "pred_answer predicted_answer predicted video_llm_prediction"
    ),
    "start": "pred_start",
    "end": "pred_end",
    "spans": "span pred_spans pred_span pred_relevant_windows",
    "clue_prediction": "",
    "answer": "target gt gt_answer",
    "status": "",
    "reason": "",
}
_NAMES_A_QUESTION = "question_id|question"
_PREDICTS = "prediction|spans|start"
# The keys under which a row was found. One may be the id of its question or of its video.
PARENT_KEYS = "(found under)"
# The whole prompt, where a log has no other trace of the question.
PROMPT = "(prompt)"
_SAMPLE_ID_KEYS = ("question_id", "qid", "id", "uid", "q_uid", "video", "video_name", "video_uid", "benchmark")
_DEEPEST_NESTING = 8


def read_prediction_rows(path: Path, keys: Mapping[str, str]) -> list[Row]:
    """The rows of a table, of nested or keyed JSON, or of an lmms-eval samples log."""
    check_is_file(path)
    for name in keys:
        if name not in _FIELDS:
            raise InvalidInput(f"A file of predictions has no field {name!r}. Choose from: {', '.join(_FIELDS)}.")
    fields = Fields(_FIELDS, required=(_NAMES_A_QUESTION, _PREDICTS), mapped=keys)
    content = read_content(Strict(), path, fields)
    if isinstance(content, JsonDocument):
        content = _json_entries(content.data, str(path), fields)
    entries = [(place, _flattened_sample(values) if _is_sample(values) else values) for place, values in content]
    is_keyed = any(isinstance(values, dict) and {PARENT_KEYS, PROMPT} & values.keys() for _, values in entries)
    if is_keyed:
        fields = Fields(_FIELDS, required=(_PREDICTS,), mapped=keys)
    return checked_rows(Strict(), entries, path, fields)


def check_is_file(path: Path) -> None:
    if not path.is_file():
        raise InvalidInput(f"{path} is not a file.")


def _json_entries(data: Any, file: str, fields: Fields) -> list[Entry]:
    if isinstance(data, dict) and not fields.missing(data):
        data = list(rows_of_columns(data, file) or [data])
    entries = list(_nested_entries(data, file, fields, inherited={}, depth=0))
    if entries:
        # Older logs of lmms-eval have its settings beside the samples.
        return [(place, values) for place, values in entries if _is_sample(values)] or entries
    if isinstance(data, dict) and not any(isinstance(value, dict) or _has_objects(value) for value in data.values()):
        return [(f"{file}, key {key!r}", {PARENT_KEYS: (key,), "prediction": value}) for key, value in data.items()]
    # No object has a prediction. The innermost one goes into the error, which lists its keys.
    return [(file, _innermost(data))] if data else []


def _nested_entries(data: Any, place: str, fields: Fields, inherited: Mapping[str, Any], depth: int) -> Iterator[Entry]:
    """Each object that holds a prediction, with the video id of any object around it."""
    if depth > _DEEPEST_NESTING:
        return
    if isinstance(data, list):
        for number, child in enumerate(data, 1):
            yield from _nested_entries(child, f"{place}, row {number}", fields, inherited, depth + 1)
    elif isinstance(data, dict):
        bound = fields.bind(data)
        if _is_row(data, bound):
            yield place, {**inherited, **data}
            return
        if "video_id" in bound:
            inherited = {**inherited, bound["video_id"]: data[bound["video_id"]]}
        for key, child in data.items():
            of_child = {**inherited, PARENT_KEYS: (*inherited.get(PARENT_KEYS, ()), key)}
            yield from _nested_entries(child, f"{place}, key {key!r}", fields, of_child, depth + 1)


def _is_row(values: dict[str, Any], bound: Mapping[str, str]) -> bool:
    """Whether an object is one question's row, and not a wrapper around rows."""
    if _is_sample(values) or "spans" in bound or "start" in bound:
        return True
    if "prediction" in bound:
        return not _has_objects(values[bound["prediction"]])
    # A row may lack its prediction.
    return "question_id" in bound and not any(_has_objects(value) for value in values.values())


def _has_objects(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(each, dict) for each in value)


def _innermost(data: Any) -> Any:
    while True:
        children = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
        inner = next((child for child in children if isinstance(child, dict) or _has_objects(child)), None)
        if inner is None:
            return data
        data = inner


def _is_sample(values: Any) -> bool:
    return isinstance(values, dict) and "filtered_resps" in values


def _flattened_sample(sample: Mapping[str, Any]) -> dict[str, Any]:
    """A line of lmms-eval's log as a plain row. Its ids are in its ``doc`` or in a metric's record, if anywhere."""
    row: dict[str, Any] = {}
    for name, record in sample.items():
        if not isinstance(record, dict):
            continue
        row |= {key: value for key, value in record.items() if key in _SAMPLE_ID_KEYS}
        # The grounding tasks key each reply as VIDEO>>>SENTENCE>>>SPAN.
        for key in record if name != "doc" else ():
            if key.count(">>>") == 2:
                row["video_id"], row["question"], _ = key.split(">>>")
    if isinstance(sample.get("submission"), dict) and len(sample["submission"]) == 1:
        row[PARENT_KEYS] = tuple(sample["submission"])
    arguments = sample.get("arguments")
    prompt = sample.get("input") or (arguments[0] if isinstance(arguments, list) and arguments else "")
    return row | {"prediction": sample["filtered_resps"], "answer": sample.get("target"), PROMPT: str(prompt)}
