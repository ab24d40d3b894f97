"""Answers that are published in a file of their own."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.nesting import Nesting
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.tables import Entry
from kairos_datasets.importers.parsing.values import is_blank, to_id
from kairos_datasets.importers.parsing.video_fields import without_video_suffix
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.importers.spill import Spilled


class AnswerFiles:
    """Joins answers to questions by the question's id, and by its video if the answers name one."""

    def __init__(self, run: ImportRun, fields: Fields) -> None:
        self._run = run
        self._fields = dataclasses.replace(fields, required=("question_id", "answer"), is_one_table=False)
        self._rows: dict[tuple[str, str], Row] = {}
        self._used: set[tuple[str, str]] = set()
        self.files: list[File] = []

    def add(self, file: File, entries: Spilled[Entry]) -> bool:
        """Take a file that has no questions. False if it has no answers either."""
        nesting = Nesting(self._run, self._fields, ("answer",), key_field="question_id")
        rows: Iterable[Row]
        if nesting.has_rows(entries):
            rows = nesting.rows(entries, file)
        elif len(entries) == 1 and all(_is_answer_by_id(data) for _, data in entries):
            [(_, answers)] = entries
            rows = [self._row_of(f"{file}, key {key!r}", key, answer) for key, answer in answers.items()]
        else:
            return False
        for row in rows:
            with self._run.checking(row.place, row.values):
                earlier = self._rows.setdefault((_video_name(row), row.need("question_id", to_id)), row)
                if earlier.raw("answer") != row.raw("answer"):
                    raise InvalidInput(f"{earlier.place} gives the same question another answer")
        self.files.append(file)
        return True

    def _row_of(self, place: str, question_id: str, answer: Any) -> Row:
        id_key = self._fields.mapped.get("question_id") or "question_id"
        answer_key = self._fields.mapped.get("answer") or "answer"
        return Row(place, {id_key: question_id, answer_key: answer}, self._fields)

    def joined(self, row: Row) -> dict[str, Any]:
        """The values of a question's row, with those of its answer's."""
        question_id = row.get("question_id", to_id) or ""
        for key in ((_video_name(row), question_id), ("", question_id)):
            answer = self._rows.get(key)
            if answer is None:
                continue
            self._used.add(key)
            if not is_blank(row.raw("answer")) and str(row.raw("answer")) != str(answer.raw("answer")):
                raise InvalidInput(f"{answer.place} gives it another answer")
            naming_keys = [answer.keys.get(name) for name in ("question_id", "video_id")]
            added = {name: value for name, value in answer.values.items() if name not in naming_keys}
            stated = {name: value for name, value in row.values.items() if name not in added or not is_blank(value)}
            return added | stated
        return dict(row.values)

    def check_used(self) -> None:
        if self._rows and not self._used:
            _, example = next(iter(self._rows))
            raise InvalidInput(
                f"{self.files[0]} has no questions, and its ids, such as {example!r}, are not those of the questions "
                "in the other files. Map their key with --key question_id=YOUR_NAME, or leave the file out."
            )
        self._run.notes["answers left out, as no question has their id"] += len(self._rows) - len(self._used)


def _is_answer_by_id(data: Any) -> bool:
    return isinstance(data, dict) and not any(isinstance(value, list | dict) for value in data.values())


def _video_name(row: Row) -> str:
    return without_video_suffix(row.get("video_id", to_id) or "")
