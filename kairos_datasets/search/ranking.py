"""Scoring a video's seconds for a question, from its annotations alone."""

import functools
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from kairos_datasets.bench.terms import stems
from kairos_datasets.corpus.arrays import Floats, expand
from kairos_datasets.corpus.views.timed_text import TimedText
from kairos_datasets.search.bm25 import word_score
from kairos_datasets.search.embedder import SentenceEmbedder
from kairos_datasets.search.query import Query
from kairos_datasets.search.time_words import names_a_part, time_word_log_odds

# These numbers were fitted on half of NExT-GQA's videos; see docs/search.md.
_SMOOTHING_S = 2
_QUESTION_WEIGHT = 0.74
# Most options are wrong, so their words tell less.
_OPTIONS_WEIGHT = 0.42
_MEANING_WEIGHT = 13
# The words and their meaning tell much the same, so with both the words count less.
_WORDS_SHARE_BESIDE_MEANING = 0.7
# Words that frame a question, and say nothing of what is seen.
_FRAMING_WORDS = (
    "why what how where when who while then after before near start beginning middle end video "
    "he she his her him they their them s"
)
_FRAMING_STEMS = frozenset(stems(_FRAMING_WORDS))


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

        # For each stem, the number of the text of each of its occurrences.
        self._occurrences: dict[str, list[int]] = defaultdict(list)
        lengths = np.zeros(len(self._texts))
        for number, text in enumerate(self._texts):
            text_stems = stems(text)
            lengths[number] = len(text_stems)
            for stem in text_stems:
                self._occurrences[stem].append(number)
        self._relative_lengths = lengths / (lengths.mean() or 1)

    def log_odds(self, query: Query) -> Floats | None:
        """For each second, its log odds of being evidence, up to a constant. None if nothing in the question helps."""
        question_stems = set(stems(query.question)) - _FRAMING_STEMS
        option_stems = set(stems(" ".join(query.options))) - _FRAMING_STEMS - question_stems
        text_scores = _QUESTION_WEIGHT * self._match_words(question_stems)
        text_scores += _OPTIONS_WEIGHT * self._match_words(option_stems)
        if self._embedder:
            meaning = self._match_meaning(" ".join([query.question, *query.options]))
            text_scores = _WORDS_SHARE_BESIDE_MEANING * text_scores + _MEANING_WEIGHT * meaning
        own_scores = self._by_second(text_scores)
        if not np.ptp(own_scores) and not names_a_part(query.question):
            return None
        # Padding with zeros also holds back the very first and last seconds, which are seldom the evidence.
        smoothed = gaussian_filter1d(own_scores, _SMOOTHING_S, mode="constant")
        return np.asarray(smoothed + time_word_log_odds(query.question, self._second_count))

    def _by_second(self, text_scores: Floats) -> Floats:
        """For each second, the sum of its texts' scores."""
        return np.bincount(self._paired_seconds, text_scores[self._paired_texts], self._second_count).astype(float)

    def _match_words(self, wanted_stems: set[str]) -> Floats:
        """BM25 for each text. A word is as rare as the seconds that have it, since it must tell those apart."""
        scores = np.zeros(len(self._texts))
        for stem in sorted(wanted_stems & self._occurrences.keys()):
            occurrences = np.bincount(self._occurrences[stem], minlength=len(self._texts)).astype(float)
            scores += word_score(
                occurrences=occurrences,
                relative_length=self._relative_lengths,
                texts_with_word=int(np.count_nonzero(self._by_second(occurrences))),
                text_count=self._second_count,
            )
        return scores

    def _match_meaning(self, wanted: str) -> Floats:
        """For each text, how far its cosine lies above the median."""
        assert self._embedder
        (vector,) = self._embedder.embed_queries([wanted])
        cosines = self._vectors @ vector
        return np.asarray(np.maximum(0, cosines - np.median(cosines)))

    @functools.cached_property
    def _vectors(self) -> Floats:
        assert self._embedder
        return self._embedder.embed_documents(self._texts)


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
