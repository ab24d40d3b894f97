"""Scoring a video's seconds for a question, from its annotations alone."""

import functools
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from kairos_datasets.bench.terms import stems
from kairos_datasets.corpus.arrays import Floats, expand
from kairos_datasets.corpus.views.timed_text import TimedText
from kairos_datasets.errors import ModelError, import_extra

# These, and the places below, were chosen on half of NExT-GQA's videos; see docs/search.md.
_SMOOTHING_S = 2
_OWN_SECOND_WEIGHT = 0.2
_TIME_WORD_WEIGHT = 4
_TIME_WORD_WIDTH = 0.15
_TIME_WORDS = {
    0.08: re.compile(r"\b(the (very )?(beginning|start)|at first|initially|(video|clip) (opens|starts|begins))\b|开头"),
    0.5: re.compile(r"\b(middle of the (video|clip)|halfway|midway|in the middle\W*$)"),
    0.9: re.compile(
        r"\b((the|near|towards?) (very )?end(ing)?(?! of (?!the (video|clip)))|finally|(video|clip) ends)\b|结尾"
    ),
}


class Embedder:
    def __init__(self, name: str) -> None:
        self.name = name

    @functools.cached_property
    def _model(self) -> Any:
        try:
            return import_extra("sentence_transformers", "search").SentenceTransformer(self.name)
        except (OSError, ValueError) as error:
            raise ModelError(f"The embedding model {self.name} cannot be loaded: {error}", is_fatal=True) from None

    def __call__(self, texts: Sequence[str], *, are_queries: bool) -> Floats:
        encode = self._model.encode_query if are_queries else self._model.encode_document
        return np.asarray(encode(list(texts), normalize_embeddings=True, show_progress_bar=False), np.float64)


class Ranking:
    """One video's texts, each with the seconds that it speaks of."""

    def __init__(self, timed_text: TimedText, embedder: Embedder | None) -> None:
        self.duration = timed_text.duration
        self._count, self._embedder = max(1, math.ceil(timed_text.duration)), embedder
        self._vectors: Floats | None = None
        spans = _spans(timed_text)
        self.texts = list(dict.fromkeys(text for text, *_ in spans))
        numbers = {text: number for number, text in enumerate(self.texts)}
        firsts = np.array([min(int(start), self._count - 1) for _, start, _ in spans], np.int64)
        stops = np.clip(np.ceil([end for *_, end in spans]).astype(np.int64), firsts + 1, self._count)
        owners, self._seconds = expand(firsts, stops)
        self._text_of = np.array([numbers[text] for text, *_ in spans], np.int64)[owners]

    def scores(self, question: str, options: Sequence[str]) -> Floats:
        """In standard deviations. All zero if nothing in the question helps."""
        query = " ".join([question, *options])
        of_texts = self._similarities(query, self._embedder) if self._embedder else self._bm25(query)
        own = np.bincount(self._seconds, of_texts[self._text_of], self._count)
        # Padding with zeros also holds back the very first and last seconds, which are seldom the evidence.
        scores = gaussian_filter1d(own, _SMOOTHING_S, mode="constant") + _OWN_SECOND_WEIGHT * own
        scores = (scores - scores.mean()) / (scores.std() or 1)
        places = (np.arange(self._count) + 0.5) / self._count
        for place, pattern in _TIME_WORDS.items():
            if pattern.search(question.casefold()):
                scores += _TIME_WORD_WEIGHT * np.exp(-(((places - place) / _TIME_WORD_WIDTH) ** 2) / 2)
        return np.asarray(scores)

    @functools.cached_property
    def _terms(self) -> tuple[list[list[str]], Floats]:
        terms = list(map(stems, self.texts))
        lengths = np.array(list(map(len, terms)))
        return terms, lengths / (lengths.mean() or 1)

    def _bm25(self, query: str) -> Floats:
        """A word's rarity is measured within this video, where it has to tell moments apart."""
        (terms, lengths), wanted = self._terms, {term: row for row, term in enumerate(sorted(set(stems(query))))}
        counts = np.zeros((len(wanted), len(terms)))
        for number, of_text in enumerate(terms):
            for term in wanted.keys() & of_text:
                counts[wanted[term], number] = of_text.count(term)
        return sum((bm25(np.count_nonzero(row), len(row), row, lengths) for row in counts), np.zeros(len(terms)))

    def _similarities(self, query: str, embedder: Embedder) -> Floats:
        if self._vectors is None:
            self._vectors = embedder(self.texts, are_queries=False)
        cosines = self._vectors @ embedder([query], are_queries=True)[0]
        return np.asarray(np.maximum(0, cosines - np.median(cosines)))


def bm25(holders: Any, total: int, count: Any, relative_length: Any) -> Any:
    """What a word adds to a text's score, if ``holders`` of ``total`` texts have it."""
    rarity = math.log(1 + (total - holders + 0.5) / (holders + 0.5))
    return rarity * count * 2.2 / (count + 1.2 * (0.25 + 0.75 * relative_length))


def _spans(timed_text: TimedText) -> list[tuple[str, float, float]]:
    """A reference holds until the next one, or until its shot ends."""
    scenes, shot_ends = timed_text.of("scene"), {shot["shot_id"]: shot["end"] for shot in timed_text.shots}
    nexts = [*(scene.start for scene in scenes[1:]), timed_text.duration]
    spans = [(s.text, s.start, min(end, shot_ends.get(s.shot_id, end))) for s, end in zip(scenes, nexts, strict=False)]
    spans += [(line.text, line.start, line.end) for line in timed_text.lines if line.kind != "scene"]
    for entity in timed_text.entities:
        text = f"{entity['label']} {entity['visual_details'] or ''}"
        spans += [(text, second, second + 1) for second in {seen["second"] for seen in entity["appearances"]}]
    return spans
