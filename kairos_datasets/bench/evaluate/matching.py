"""Telling which question a row of predictions is for: by its id, or failing that by its wording."""

import functools
import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from kairos_datasets.bench.answers import LETTERS
from kairos_datasets.bench.evaluate.prediction_files import PARENT_KEYS, PROMPT
from kairos_datasets.bench.evaluate.spans import parse_spans
from kairos_datasets.bench.questions import Key, QuestionRow
from kairos_datasets.bench.terms import WORD
from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.rows import Row
from kairos_datasets.importers.parsing.values import to_id, to_text


class QuestionMatcher:
    """Matches the rows of one file."""

    def __init__(self, questions: Sequence[QuestionRow], rows: Sequence[Row]) -> None:
        self._questions = questions
        self._by_id = defaultdict(list)
        for question in questions:
            self._by_id[question.question_id].append(question)
        self._video_ids = {question.video_id for question in questions}
        self._rows = rows
        self._matched_by_wording: set[Key] = set()

    def match(self, row: Row) -> QuestionRow | None:
        """None if it is for none of the questions."""
        if self._uses_ids:
            return self.match_id(row)
        return self._match_wording(row)

    def match_id(self, row: Row) -> QuestionRow | None:
        benchmark = row.get("benchmark", to_text)
        for question_id in _possible_ids(row):
            matches = _of_benchmark(self._by_id.get(question_id, []), benchmark)
            if len(matches) > 1:
                raise InvalidInput(f"several benchmarks have a question {question_id!r}; give --benchmark")
            if matches:
                return matches[0]
        return None

    @functools.cached_property
    def _uses_ids(self) -> bool:
        """A file is matched by its ids if any of them is a question's, or if it has no wording."""
        if not any(_wording(row) for row in self._rows):
            return True
        try:
            return any(question_id in self._by_id for row in self._rows for question_id in _possible_ids(row))
        except InvalidInput:
            # The bad id is reported with its place when its row is matched.
            return True

    @functools.cached_property
    def _names_videos(self) -> bool:
        return any(_possible_video_ids(row) & self._video_ids for row in self._rows)

    @functools.cached_property
    def _by_rarest_word(self) -> dict[str, list[QuestionRow]]:
        """An index that spares comparing every row with every question."""
        words_of = [set(_words(question.question)) for question in self._questions]
        frequencies = Counter(word for words in words_of for word in words)
        index = defaultdict(list)
        for question, words in zip(self._questions, words_of, strict=True):
            if words:
                index[min(sorted(words), key=lambda word: frequencies[word])].append(question)
        return index

    def _match_wording(self, row: Row) -> QuestionRow | None:
        words = _words(_wording(row))
        text = _spaced(words)
        candidates = [question for word in dict.fromkeys(words) for question in self._by_rarest_word.get(word, ())]
        candidates = _of_benchmark(candidates, row.get("benchmark", to_text))
        if self._names_videos:
            video_ids = _possible_video_ids(row)
            candidates = [question for question in candidates if question.video_id in video_ids]
        lengths = {question.key: _quoted_length(question, text) for question in candidates}
        longest = max(lengths.values(), default=0)
        if not longest:
            return None
        twins = sorted((each for each in candidates if lengths[each.key] == longest), key=lambda each: each.key)
        question = self._one_of_twins(twins, row) if len(twins) > 1 else twins[0]
        self._matched_by_wording.add(question.key)
        return question

    def _one_of_twins(self, twins: Sequence[QuestionRow], row: Row) -> QuestionRow:
        """Questions with the same words are told apart by their true answers. If those agree too, any will do."""
        stated = row.raw("answer")
        if stated is not None:
            errors = {question.key: _answer_error(question, str(stated)) for question in twins}
            twins = [question for question in twins if errors[question.key] == min(errors.values())]
        truths = {question.answer_index if question.options else tuple(question.evidence_spans) for question in twins}
        if len(truths) > 1:
            raise InvalidInput(f"several questions read {twins[0].question!r:.80}; give each row a question_id")
        return next((question for question in twins if question.key not in self._matched_by_wording), twins[0])


def describe(row: Row) -> str:
    """How a row names its question, for an error."""
    name = next(iter(_possible_ids(row)), None) or _wording(row)
    benchmark = row.get("benchmark", to_text)
    return f"{name!r:.80}" + (f" of {benchmark!r}" if benchmark else "")


def _of_benchmark(questions: list[QuestionRow], benchmark: str | None) -> list[QuestionRow]:
    if not benchmark:
        return questions
    return [question for question in questions if question.benchmark.casefold() == benchmark.casefold()]


def _possible_ids(row: Row) -> list[str]:
    """Best first. NExT-QA and others number their questions within each video."""
    question_id = row.get("question_id", to_id)
    parent_keys = list(row.values.get(PARENT_KEYS, ()))
    if question_id is None:
        return [*parent_keys[-1:], "_".join(parent_keys[-2:])] if parent_keys else []
    return [*(f"{video_id}_{question_id}" for video_id in sorted(_possible_video_ids(row))), question_id]


def _possible_video_ids(row: Row) -> set[str]:
    video_ids = set(row.values.get(PARENT_KEYS, ()))
    video = row.raw("video_id")
    if isinstance(video, str | int):
        video_ids |= {str(video), PurePosixPath(str(video)).stem}
    return video_ids


def _wording(row: Row) -> str:
    return str(row.raw("question") or row.values.get(PROMPT) or "")


def _words(text: str) -> list[str]:
    return re.findall(WORD, text.casefold())


def _spaced(words: Sequence[str]) -> str:
    return f" {' '.join(words)} "


def _quoted_length(question: QuestionRow, text: str) -> int:
    """How much of a text is the question, or 0 unless it is all of it or holds it with its options in order."""
    stem = _spaced(_words(question.question))
    if text == stem:
        return len(stem)
    position = text.find(stem)
    if position < 0:
        return 0
    position += len(stem) - 1
    length = len(stem)
    for option in question.options:
        quoted = _spaced(_words(option)).replace("  ", " ")
        position = text.find(quoted, position)
        if position < 0:
            return 0
        position += len(quoted) - 1
        length += len(quoted)
    return length


def _answer_error(question: QuestionRow, stated: str) -> float:
    """How far a file's own true answer is from the question's. It is a letter, an index, a text or a span."""
    if question.answer_index is None:
        pairs = itertools.product(parse_spans(stated), question.evidence_spans)
        return min((math.dist(span, labelled) for span, labelled in pairs), default=math.inf)
    letter = LETTERS[question.answer_index]
    spellings = letter, str(question.answer_index), question.answer_text, f"{letter}. {question.answer_text}"
    return 0 if stated in spellings else 1
