"""Scoring a video's seconds for a question, from its annotations alone."""

import functools
import math
import re
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from kairos_datasets.bench.terms import stems
from kairos_datasets.corpus.arrays import Floats, expand
from kairos_datasets.corpus.views.timed_text import TimedText
from kairos_datasets.search.bm25 import word_score
from kairos_datasets.search.embedder import SentenceEmbedder
from kairos_datasets.search.query import Query

# These numbers were chosen on half of NExT-GQA's videos; see docs/search.md.
_SMOOTHING_S = 2
_OWN_SECOND_WEIGHT = 0.2
_TIME_WORD_WEIGHT = 4
_TIME_WORD_WIDTH = 0.15
# Words that point to a part of the video, by that part's position from 0 to 1.
_TIME_WORDS = {
    0.08: re.compile(r"\b(the (very )?(beginning|start)|at first|initially|(video|clip) (opens|starts|begins))\b|开头"),
    0.5: re.compile(r"\b(middle of the (video|clip)|halfway|midway|in the middle\W*$)"),
    0.9: re.compile(
        r"\b((the|near|towards?) (very )?end(ing)?(?! of (?!the (video|clip)))|finally|(video|clip) ends)\b|结尾"
    ),
}


class _TextSpan(NamedTuple):
    text: str
    start: float
    end: float


class AnnotationIndex:
    """One video's distinct texts, each with the seconds that it speaks of."""

    def __init__(self, timed_text: TimedText, embedder: SentenceEmbedder | None) -> None:
        self.duration_s = timed_text.duration
        self._second_count = max(1, math.ceil(timed_text.duration))
        self._embedder = embedder

        spans = _text_spans(timed_text)
        self._texts = list(dict.fromkeys(span.text for span in spans))
        number_of_text = {text: number for number, text in enumerate(self._texts)}
        text_numbers = np.array([number_of_text[span.text] for span in spans], np.int64)
        firsts = np.array([min(int(span.start), self._second_count - 1) for span in spans], np.int64)
        stops = np.array([math.ceil(span.end) for span in spans], np.int64)
        stops = np.clip(stops, firsts + 1, self._second_count)
        # These two arrays pair each second with each text that speaks of it.
        span_numbers, self._paired_seconds = expand(firsts, stops)
        self._paired_texts = text_numbers[span_numbers]

    def scores(self, query: Query) -> Floats:
        """A score for each second, in standard deviations. All are zero if nothing in the question helps."""
        wanted = " ".join([query.question, *query.options])
        text_scores = self._match_meaning(wanted) if self._embedder else self._match_words(wanted)
        own_scores = np.bincount(self._paired_seconds, text_scores[self._paired_texts], self._second_count)
        # Padding with zeros also holds back the very first and last seconds, which are seldom the evidence.
        scores = gaussian_filter1d(own_scores, _SMOOTHING_S, mode="constant") + _OWN_SECOND_WEIGHT * own_scores
        scores = (scores - scores.mean()) / (scores.std() or 1)
        return np.asarray(scores + _time_word_scores(query.question, self._second_count))

    def _match_words(self, wanted: str) -> Floats:
        """BM25 for each text. A word's rarity is measured within this video, where it has to tell moments apart."""
        row_of_stem = {stem: row for row, stem in enumerate(sorted(set(stems(wanted))))}
        occurrences = np.zeros((len(row_of_stem), len(self._texts)))
        for column, text_stems in enumerate(self._stems):
            for stem in row_of_stem.keys() & text_stems:
                occurrences[row_of_stem[stem], column] = text_stems.count(stem)
        scores = np.zeros(len(self._texts))
        for row in occurrences:
            scores += word_score(
                occurrences=row,
                relative_length=self._relative_lengths,
                texts_with_word=int(np.count_nonzero(row)),
                text_count=len(self._texts),
            )
        return scores

    def _match_meaning(self, wanted: str) -> Floats:
        """For each text, how far its cosine lies above the median."""
        assert self._embedder
        (vector,) = self._embedder.embed_queries([wanted])
        cosines = self._vectors @ vector
        return np.asarray(np.maximum(0, cosines - np.median(cosines)))

    @functools.cached_property
    def _stems(self) -> list[list[str]]:
        return [stems(text) for text in self._texts]

    @functools.cached_property
    def _relative_lengths(self) -> Floats:
        lengths = np.array([len(text_stems) for text_stems in self._stems])
        return np.asarray(lengths / (lengths.mean() or 1))

    @functools.cached_property
    def _vectors(self) -> Floats:
        assert self._embedder
        return self._embedder.embed_documents(self._texts)


def _time_word_scores(question: str, second_count: int) -> Floats:
    """A bump over each part of the video that the question names, as with "at the end"."""
    positions = (np.arange(second_count) + 0.5) / second_count
    scores = np.zeros(second_count)
    for named_position, pattern in _TIME_WORDS.items():
        if pattern.search(question.casefold()):
            distances = (positions - named_position) / _TIME_WORD_WIDTH
            scores += _TIME_WORD_WEIGHT * np.exp(-(distances**2) / 2)
    return scores


def _text_spans(timed_text: TimedText) -> list[_TextSpan]:
    spans = []
    # A reference description holds until the next one, or until its shot ends.
    references = timed_text.of("scene")
    next_starts = [reference.start for reference in references[1:]] + [timed_text.duration]
    shot_ends = {shot["shot_id"]: shot["end"] for shot in timed_text.shots}
    for reference, next_start in zip(references, next_starts, strict=False):
        shot_end = shot_ends.get(reference.shot_id, next_start)
        spans.append(_TextSpan(reference.text, reference.start, min(next_start, shot_end)))
    spans += [_TextSpan(line.text, line.start, line.end) for line in timed_text.lines if line.kind != "scene"]
    for entity in timed_text.entities:
        text = f"{entity['label']} {entity['visual_details'] or ''}"
        seconds = {appearance["second"] for appearance in entity["appearances"]}
        spans += [_TextSpan(text, second, second + 1) for second in seconds]
    return spans
