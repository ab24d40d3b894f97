"""All the search methods behind one call."""

import time
from collections.abc import Iterator, Sequence
from typing import Self, Unpack

import numpy as np

from kairos_datasets.bench.questions import QuestionRow
from kairos_datasets.checks import whole_number
from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.corpus.read.shard_slice import locate
from kairos_datasets.corpus.views.timed_text import read_timed_text
from kairos_datasets.errors import InvalidInput, ModelError, VideoUnavailable
from kairos_datasets.media.frames.of_videos import open_video
from kairos_datasets.media.frames.reading import FrameReader
from kairos_datasets.media.frames.sampling import FrameRequest
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.models import Account, ModelPool
from kairos_datasets.models.weights import public_name, weights_id
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.search.embedder import SentenceEmbedder
from kairos_datasets.search.object_search import ObjectSearcher
from kairos_datasets.search.options import ANNOTATION_METHODS, DETECTOR_METHODS, SearchOptions, SearchSettings
from kairos_datasets.search.oracle import oracle_seconds
from kairos_datasets.search.picking import pick_peaks, pick_span, uniform_centres
from kairos_datasets.search.query import Query
from kairos_datasets.search.ranking import AnnotationIndex
from kairos_datasets.search.results import SearchRecord, SearchResult
from kairos_datasets.search.similarity import SimilaritySearcher
from kairos_datasets.search.tstar import PICTURE_SIDE

_MOST_FRAMES = 10_000


class Searcher:
    """One method with its settings. Its models are loaded when first needed, and serve every video."""

    def __init__(self, resolver: VideoResolver, settings: SearchSettings) -> None:
        self._resolver = resolver
        self._settings = settings
        self.grounder = ModelPool().get(settings.grounder, settings.effort) if settings.grounder else None
        self.account = Account()
        """The grounder's calls."""
        self._embedder = SentenceEmbedder(settings.embedder) if settings.embedder else None
        self._similarity_searcher = SimilaritySearcher(resolver, settings)
        self._object_searcher = ObjectSearcher(resolver, settings, self.grounder, self.account)

    @classmethod
    def parse(cls, resolver: VideoResolver, method: str, **options: Unpack[SearchOptions]) -> Self:
        return cls(resolver, SearchSettings.parse(method, options))

    def record(self) -> SearchRecord:
        """The models and settings that it searches with."""
        record = SearchRecord()
        if self._embedder:
            record["embedder"] = public_name(self._embedder.name)
            record["embedder_weights"] = weights_id(self._embedder.name)
        if self._settings.method == "similarity":
            record["encoder"] = public_name(self._settings.encoder)
            record["encoder_weights"] = self._similarity_searcher.encoder.weights
            record["step"] = self._settings.step
            record["frame_tolerance"] = self._settings.frame_tolerance
        if self._settings.method in DETECTOR_METHODS:
            record["grid"] = self._settings.grid
            record["budget"] = self._settings.budget
            record["threshold"] = self._settings.threshold
            record["detector"] = public_name(self._settings.detector)
            record["detector_weights"] = self._object_searcher.detector.weights
        if self.grounder:
            record["grounder"] = self.grounder.name
            record["grounder_usage"] = self.account.usage.copy()
            record["grounder_settings"] = self.grounder.settings(self.account)
        return record

    def search(self, video: VideoRecord, query: Query, count: int) -> SearchResult:
        """The result for one question."""
        (result,) = self.run(video, [query], count)
        if isinstance(result, ModelError):
            raise result
        return result

    def select(
        self, video: VideoRecord, questions: Sequence[QuestionRow], count: int
    ) -> list[Sequence[float] | ModelError]:
        """For each question the times of its frames, or the error that kept it from having any."""
        results = self.run_questions(video, questions, count)
        return [result if isinstance(result, ModelError) else result.seconds for result in results]

    def run_questions(
        self, video: VideoRecord, questions: Sequence[QuestionRow], count: int
    ) -> Iterator[SearchResult | ModelError]:
        """Only ``oracle`` is given the questions themselves. The others get a ``Query``, which gives nothing away."""
        if self._settings.method == "oracle":
            return self._from_evidence(video, questions, whole_number("k", count, _MOST_FRAMES))
        return self.run(video, [Query.of(question) for question in questions], count)

    def run(self, video: VideoRecord, queries: Sequence[Query], count: int) -> Iterator[SearchResult | ModelError]:
        """A result for each query. Its time includes what it was the first to need, such as the video's index."""
        count = whole_number("k", count, _MOST_FRAMES)
        started = time.perf_counter()
        results: Iterator[SearchResult | ModelError]
        if self._settings.method == "oracle":
            raise InvalidInput(
                "oracle picks from a stored question's evidence. Use it in search_questions or evaluate."
            )
        if self._settings.method == "similarity":
            results = self._similarity_searcher.search(video, queries, count)
        elif self._settings.method in DETECTOR_METHODS:
            results = self._by_detector(video, queries, count)
        elif self._settings.method == "annotations":
            results = self._by_annotations(video, queries, count)
        else:
            results = self._uniform(video, queries, count)
        for result in results:
            # A saved search keeps the time that it took when it was made.
            if isinstance(result, SearchResult) and not result.cost["time_s"]:
                result.cost["time_s"] = time.perf_counter() - started
            yield result
            started = time.perf_counter()

    def _uniform(self, video: VideoRecord, queries: Sequence[Query], count: int) -> Iterator[SearchResult]:
        duration_s = video.duration or self._duration_of_file(video)
        for _ in queries:
            yield SearchResult(uniform_centres(duration_s, count))

    def _from_evidence(
        self, video: VideoRecord, questions: Sequence[QuestionRow], count: int
    ) -> Iterator[SearchResult | ModelError]:
        duration_s = video.duration or self._duration_of_file(video)
        for question in questions:
            seconds = oracle_seconds(question, duration_s, count)
            yield SearchResult(seconds) if seconds else ModelError("It has no evidence or keyframes for oracle")

    def _by_annotations(self, video: VideoRecord, queries: Sequence[Query], count: int) -> Iterator[SearchResult]:
        index = self._annotation_index(video)
        duration_s = index.duration_s or self._duration_of_file(video)
        for query in queries:
            log_odds = index.log_odds(query)
            if log_odds is None:
                yield SearchResult(uniform_centres(duration_s, count), span=(0.0, duration_s))
                continue
            start, end = pick_span(log_odds)
            yield SearchResult(
                seconds=[float(second) for second in sorted(pick_peaks(log_odds, count))],
                scores=_standardised(log_odds).tolist(),
                span=(float(start), min(float(end), duration_s)),
            )

    def _by_detector(
        self, video: VideoRecord, queries: Sequence[Query], count: int
    ) -> Iterator[SearchResult | ModelError]:
        index = self._annotation_index(video) if self._settings.method in ANNOTATION_METHODS else None
        with self._open(video) as reader:
            for query in queries:
                log_odds = index.log_odds(query) if index else None
                prior = None if log_odds is None else _standardised(log_odds)
                try:
                    yield self._object_searcher.search(video, reader, query, prior, count)
                except ModelError as error:
                    if error.is_fatal:
                        raise
                    yield error

    def _annotation_index(self, video: VideoRecord) -> AnnotationIndex:
        reader = self._resolver.reader
        for timed_text in read_timed_text(locate(reader, reader.manifest(), [video.video_id])):
            if timed_text.lines or any(entity["appearances"] for entity in timed_text.entities):
                return AnnotationIndex(timed_text, self._embedder)
        reason = "It has no annotations to search"
        raise VideoUnavailable(f"{video.video_id}: {reason}. See `kairos annotate`.", video.video_id, reason=reason)

    def _open(self, video: VideoRecord) -> FrameReader:
        request = FrameRequest(size=PICTURE_SIDE)
        return open_video(self._resolver, video, request, cache=self._settings.cache, fetch=self._settings.fetch)

    def _duration_of_file(self, video: VideoRecord) -> float:
        with self._open(video) as reader:
            return reader.duration


def _standardised(scores: Floats) -> Floats:
    """In standard deviations from their mean."""
    return np.asarray((scores - scores.mean()) / (scores.std() or 1))
