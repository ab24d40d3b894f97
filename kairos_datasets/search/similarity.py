"""Scoring a video's frames against a question with an image-text model.

The frames' vectors are kept with the video's source, so a later question costs one pass over its own text.
"""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt

from kairos_datasets import progress
from kairos_datasets.atomic import replacing
from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.hashing import text_hash
from kairos_datasets.media.frames.of_videos import open_video
from kairos_datasets.media.frames.reading import FrameReader
from kairos_datasets.media.frames.sampling import EPSILON_S, FrameRequest
from kairos_datasets.media.local.fingerprint import fingerprint
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.subject import VideoSubject
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.search.encoder import ImageTextEncoder
from kairos_datasets.search.options import SearchSettings
from kairos_datasets.search.picking import pick_by_score
from kairos_datasets.search.query import Query
from kairos_datasets.search.results import SearchResult, no_cost

type _Vectors = npt.NDArray[np.float16]

# Raise this whenever a frame would get another vector, so that saved ones are made again.
_VERSION = 1
# A 16:9 frame then has 384 rows, the most that common encoders take.
_LONG_SIDE = 684
_BATCH_FRAMES = 16


class SimilaritySearcher:
    def __init__(self, resolver: VideoResolver, settings: SearchSettings) -> None:
        self._resolver = resolver
        self._settings = settings
        self.encoder = ImageTextEncoder(settings.encoder)

    def search(self, video: VideoRecord, queries: Sequence[Query], count: int) -> Iterator[SearchResult]:
        """The first result bears the cost of embedding the frames, unless their vectors were saved."""
        cost = no_cost()
        request = FrameRequest.parse(fps=1, size=_LONG_SIDE, tolerance=self._settings.frame_tolerance)
        cache, fetch = self._settings.cache, self._settings.fetch
        with open_video(self._resolver, video, request, cache=cache, fetch=fetch) as reader:
            second_count = max(1, math.ceil(reader.duration - EPSILON_S))
            # A short video must still have enough frames to pick from.
            step_s = min(self._settings.step, max(1, second_count // count))
            seconds = reader.cheapest(np.arange(step_s // 2, second_count, step_s, dtype=np.float64))
            path = self._saved_path(video, second_count, step_s)
            vectors = _load(path, len(seconds))
            if vectors is None:
                vectors = self._embed_and_save(video, reader, seconds, path)
                cost["frames_decoded"] = len(seconds)
                cost["flops"] = len(seconds) * self.encoder.flops_per_picture

        frame_vectors = vectors.astype(np.float64)
        for query in queries:
            cosines = frame_vectors @ self.encoder.embed_text(query.question)
            chosen = seconds[pick_by_score(cosines, count)]
            scores = np.interp(np.arange(second_count), seconds, cosines)
            yield SearchResult(chosen.tolist(), cost, scores.tolist())
            cost = no_cost()

    def _embed_and_save(self, video: VideoRecord, reader: FrameReader, seconds: Floats, path: Path) -> _Vectors:
        subject = VideoSubject(self._resolver, video, shows_pictures=True)
        batch_count = math.ceil(len(seconds) / _BATCH_FRAMES)
        embedded = []
        with contextlib.closing(reader.iterate(seconds)) as frames:
            batches = itertools.batched(frames, _BATCH_FRAMES, strict=False)
            for batch in progress.track(batches, "Embedding frames", batch_count):
                subject.check()
                embedded.append(self.encoder.embed_pictures([frame.data for frame in batch]))
        # The first search also uses the rounded values, so that it picks the same frames as any later one.
        vectors = np.concatenate(embedded).astype(np.float16)
        # The store may be read-only.
        with contextlib.suppress(OSError), replacing(path) as temporary, temporary.open("wb") as file:
            np.save(file, vectors)
        # A takedown during the work must also remove what was just saved.
        subject.check()
        return vectors

    def _saved_path(self, video: VideoRecord, second_count: int, step_s: int) -> Path:
        """A file named after all that the vectors depend on."""
        file = self._resolver.serve(video, fetch=False)
        frames = (
            fingerprint(file.path),
            file.offset_s,
            second_count,
            step_s,
            self._settings.cache,
            float(self._settings.frame_tolerance),
        )
        digest = text_hash(repr((_VERSION, self.encoder.weights, frames)), 24)
        return self._resolver.derived(video).derived / f"embeddings-{digest}.npy"


def _load(path: Path, frame_count: int) -> _Vectors | None:
    """None if the file is missing or damaged."""
    try:
        vectors: _Vectors = np.load(path)
    except OSError, ValueError, EOFError:
        return None
    return vectors if len(vectors) == frame_count else None
