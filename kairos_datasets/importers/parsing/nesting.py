"""Rows that lie at any depth of a JSON file: grouped by video, by task, or under a key such as ``database``."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.rows import Fields, Row, fold_key
from kairos_datasets.importers.parsing.tables import Entry, JsonDocument, Table, read_content, rows_of_columns
from kairos_datasets.importers.parsing.video_fields import without_video_suffix
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.importers.spill import Spilled

_DEEPEST = 12
_MOST_KEYS_SHOWN = 25
# Keys that say what lies under them, and so name no video or task.
_CONTAINER_KEY = re.compile(
    r"data(base|set)?|annotations?|questions?|qas?|qa_(pairs|list)|conversations?|messages|items|rows|results"
    r"|segments|events|captions|videos|clips|samples|examples"
)
_SPLIT_KEYS = ("train", "val", "validation", "test")
_METADATA_KEYS = ("meta", "metadata", "info", "video_info", "video_metadata")
_ID_KEYS = ("id", "uid", "key")
_TURN = Fields({"speaker": "from role", "words": "value content"}, required=("speaker", "words"))
_PICTURE_TOKEN = re.compile(r"<(image|video)>")


@dataclass(frozen=True)
class _Surroundings:
    """What the objects around a row say about it."""

    values: dict[str, Any]
    names: tuple[str, ...] = ()
    """The keys on the way to the row that name something, outermost first."""


def load_entries(run: ImportRun, file: File, fields: Fields, text: str | None = None) -> Spilled[Entry]:
    """A file's rows or lines, or a JSON file as one entry."""
    content = read_content(run, file, fields, text)
    return Spilled([(str(file), content.data)] if isinstance(content, JsonDocument) else content)


class Nesting:
    """Finds the objects that have the fields ``marks``, and gives each the values of the objects around it.

    ``key_field`` is what a key means whose value is a row itself, and not a group of rows.
    """

    def __init__(self, run: ImportRun, fields: Fields, marks: tuple[str, ...], key_field: str) -> None:
        self._run = run
        self._fields = fields
        self._marks = replace(fields, required=marks, is_one_table=False)
        self._key_field = key_field
        self._reads_turns = "question" in marks

    def read(self, file: File, text: str | None = None) -> Table:
        return self.rows(load_entries(self._run, file, self._fields, text), file)

    def has_rows(self, entries: Iterable[Entry]) -> bool:
        return any(self._holds_rows(value, 0) for _, value in entries)

    def rows(self, entries: Iterable[Entry], file: File) -> Table:
        """``entries`` are gone through more than once."""
        if not self.has_rows(entries):
            keys = _commonest_keys(entries)
            if keys:
                self._marks.require(keys, file)
        return Table(self._run, self._flattened(entries, file), file, self._fields)

    def _flattened(self, entries: Iterable[Entry], file: File) -> Iterator[Entry]:
        for place, value in entries:
            is_document = place == str(file)
            if is_document and self._is_row(value) and self._key_field != "video_id":
                value = list(rows_of_columns(value, file) or [value])
            yield from self._walk(value, place, _Surroundings({}), 0)

    def _is_row(self, value: Any) -> bool:
        if not isinstance(value, dict) or self._marks.missing(value):
            return False
        # A transcript has a whole text and "segments" too, but the rows are those segments.
        for key in self._marks.bind(value).values():
            match value[key]:
                case [dict(first), *_] if not self._marks.missing(first):
                    return False
        return True

    def _holds_rows(self, value: Any, depth: int) -> bool:
        if self._is_row(value) or (self._reads_turns and _are_turns(value)):
            return True
        if depth == _DEEPEST or not isinstance(value, list | dict):
            return False
        members = value.values() if isinstance(value, dict) else value
        return any(self._holds_rows(member, depth + 1) for member in members)

    def _walk(self, value: Any, place: str, around: _Surroundings, depth: int) -> Iterator[Entry]:
        if self._is_row(value):
            yield place, self._completed(value, around)
        elif isinstance(value, list) and depth < _DEEPEST:
            members = _questions_of_turns(value) if self._reads_turns and _are_turns(value) else value
            for number, member in enumerate(members, 1):
                yield from self._walk(member, f"{place}, row {number}", around, depth + 1)
        elif isinstance(value, dict) and self._holds_rows(value, depth):
            yield from self._walk_object(value, place, around, depth)
        elif isinstance(value, dict) and (not value or [] in value.values()):
            self._run.notes["entries without rows passed over"] += 1
        else:
            # It stands where a row should, and is reported as a bad one.
            yield place, around.values | value if isinstance(value, dict) else value

    def _walk_object(self, value: dict[str, Any], place: str, around: _Surroundings, depth: int) -> Iterator[Entry]:
        groups = {key: member for key, member in value.items() if self._holds_rows(member, depth + 1)}
        shared = self._shared_values({key: member for key, member in value.items() if key not in groups})
        are_keys_names = not shared or len(groups) > 1
        names = around.names
        id_key = self._own_id_key(shared)
        if id_key:
            # Left as it is, the id of a video or a dialogue would become that of each of its rows.
            own_id = shared.pop(id_key)
            if not self._names_a_video(shared):
                names = (str(own_id), *names)
        for key, member in groups.items():
            values = around.values | shared
            inner_names = names
            is_name = are_keys_names and not _CONTAINER_KEY.fullmatch(fold_key(key))
            if fold_key(key) in _SPLIT_KEYS:
                values["split"] = key
            elif is_name and not self._is_row(member):
                inner_names = (*names, key)
            elif is_name and self._key_field == "video_id":
                inner_names = names if _are_row_numbers(value) else (*names, key)
            elif is_name and self._key_field not in self._fields.bind(member):
                values[self._key_field] = key
            yield from self._walk(member, f"{place}, key {key!r}", _Surroundings(values, inner_names), depth + 1)

    def _shared_values(self, others: dict[str, Any]) -> dict[str, Any]:
        """Those values beside a group of rows that hold for each of them."""
        shared: dict[str, Any] = {}
        for key, member in others.items():
            if isinstance(member, dict) and fold_key(key) in _METADATA_KEYS:
                shared |= member
            elif isinstance(member, dict) or (isinstance(member, list) and any(isinstance(m, dict) for m in member)):
                self._run.notes["entries without rows passed over"] += 1
            elif member != []:
                shared[key] = member
        return shared

    def _own_id_key(self, shared: dict[str, Any]) -> str | None:
        video_key = self._fields.bind(shared).get("video_id")
        return next((key for key in shared if fold_key(key) in _ID_KEYS and key != video_key), None)

    def _names_a_video(self, values: dict[str, Any]) -> bool:
        binding = self._fields.bind(values)
        return "video_id" in binding or "url" in binding

    def _completed(self, own_values: dict[str, Any], around: _Surroundings) -> dict[str, Any]:
        """A row with the values around it. Of the names on the way to it, one is its video and another its task."""
        if not around.values and not around.names:
            return own_values
        values = around.values | own_values
        if not around.names:
            return values
        video_key = self._fields.bind(values).get("video_id")
        video_name = self._run.options.video_id
        if video_key:
            video_name = str(values[video_key])
        elif not video_name and "video_id" in self._fields.aliases:
            file_names = [name for name in around.names if without_video_suffix(name) != name]
            # Questions that have an address are rather grouped by task than by video.
            if file_names or self._key_field == "video_id" or not self._names_a_video(values):
                video_name = values["video_id"] = (file_names or around.names)[0]
        tasks = [name for name in around.names if name != video_name]
        if tasks:
            values.setdefault("task", tasks[-1])
        return values


def _are_row_numbers(keys: Iterable[str]) -> bool:
    return list(itertools.islice(keys, 2)) in (["0", "1"], ["1", "2"])


def _are_turns(value: Any) -> bool:
    """Whether it is a dialogue, as training sets for chat models write them."""
    return isinstance(value, list) and len(value) > 1 and isinstance(value[0], dict) and not _TURN.missing(value[0])


def _questions_of_turns(turns: list[Any]) -> list[dict[str, Any]]:
    questions: list[dict[str, Any]] = []
    for turn in turns:
        row = Row("", turn if isinstance(turn, dict) else {}, _TURN)
        speaker = str(row.raw("speaker")).lower()
        words = row.raw("words")
        if speaker in ("human", "user"):
            questions.append({"question": _PICTURE_TOKEN.sub("", words) if isinstance(words, str) else words})
        elif speaker != "system" and questions:
            questions[-1]["answer"] = words
    return questions


def _commonest_keys(entries: Iterable[Entry]) -> list[str]:
    """The keys at every depth, to show a user who must map them. Those that name one video come last."""
    counts: Counter[str] = Counter()
    waiting = [value for _, value in entries]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            counts.update(value.keys())
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
    return [key for key, _ in counts.most_common(_MOST_KEYS_SHOWN)]
