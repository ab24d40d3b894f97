"""Running T* on a corpus's video. Each result is kept with the video's source, so that a rerun need not look again."""

import contextlib
import hashlib
import math
import time
from pathlib import Path

import numpy as np
import orjson

from kairos_datasets.atomic import replacing
from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.errors import InvalidInput
from kairos_datasets.media.frames.reading import FrameReader
from kairos_datasets.media.frames.sampling import EPSILON_S, Pixels
from kairos_datasets.media.local.fingerprint import fingerprint
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.subject import VideoSubject
from kairos_datasets.models import Account, Model
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.search.detector import Detector
from kairos_datasets.search.objects import SoughtObjects, ask_for_objects, object_names
from kairos_datasets.search.options import SearchSettings
from kairos_datasets.search.query import Query
from kairos_datasets.search.results import SearchResult, SearchRound
from kairos_datasets.search.tstar import TStarSearch, TStarSettings

# Raise this whenever T* would find something else, so that saved searches are done again.
_VERSION = 1


class ObjectSearcher:
    def __init__(
        self, resolver: VideoResolver, settings: SearchSettings, grounder: Model | None, account: Account
    ) -> None:
        """The grounder's calls are counted in ``account``."""
        self._resolver = resolver
        self._settings = settings
        self._grounder = grounder
        self._account = account
        self.detector = Detector(settings.detector)
        self.tstar = TStarSettings(settings.grid, settings.budget, settings.threshold)

    def search(
        self, video: VideoRecord, reader: FrameReader, query: Query, prior: Floats | None, count: int
    ) -> SearchResult:
        """``prior`` scores each second beforehand, in standard deviations."""
        started = time.perf_counter()
        second_count = max(1, math.ceil(reader.duration - EPSILON_S))
        if prior is not None:
            prior = _fit_to_length(prior, second_count)
        objects = SoughtObjects(
            targets=object_names(query.objects or self._settings.objects),
            cues=object_names(query.cues or self._settings.cues),
        )
        path = self._saved_path(video, second_count, query, objects, prior, count)
        if saved := _load(path):
            return saved

        subject = VideoSubject(self._resolver, video, shows_pictures=True)
        if not objects.targets:
            objects = self._ask_grounder(subject, reader, query)

        def read_frames(times: Floats) -> Pixels:
            subject.check()
            return reader.array(times).data

        seed = hashlib.sha256(f"{self._settings.seed} {query.question}".encode()).digest()
        search = TStarSearch(
            self.tstar,
            self.detector,
            read_frames,
            second_count=second_count,
            targets=objects.targets,
            cues=[cue for cue in objects.cues if cue not in objects.targets],
            prior=prior,
            rng=np.random.default_rng(list(seed)),
        )
        result = search.run(count)
        result.cost["frames_decoded"] += objects.frames_decoded
        result.cost["time_s"] = time.perf_counter() - started
        _save(path, result)
        # A takedown during the search must also remove what was just saved.
        subject.check()
        return result

    def _ask_grounder(self, subject: VideoSubject, reader: FrameReader, query: Query) -> SoughtObjects:
        if not self._grounder:
            raise InvalidInput(
                f"{self._settings.method} must know what to look for. Name a vision-language model with --grounder, "
                "give --objects, or import the questions with a column named objects."
            )
        return ask_for_objects(self._grounder, self._account, subject, reader, query)

    def _saved_path(
        self,
        video: VideoRecord,
        second_count: int,
        query: Query,
        objects: SoughtObjects,
        prior: Floats | None,
        count: int,
    ) -> Path:
        """A file named after all that the result depends on."""
        file = self._resolver.serve(video, fetch=False)
        how = [
            _VERSION,
            fingerprint(file.path),
            file.offset_s,
            second_count,
            self.detector.weights,
            self.tstar,
            self._settings.cache,
            self._grounder.identity if self._grounder else None,
        ]
        what = [
            query.question,
            list(query.options),
            objects.targets,
            objects.cues,
            count,
            self._settings.seed,
            None if prior is None else prior.tolist(),
        ]
        digest = hashlib.sha256(orjson.dumps([how, what])).hexdigest()
        return self._resolver.derived(video).derived / f"search-{digest[:24]}.json"


def _fit_to_length(prior: Floats, second_count: int) -> Floats:
    """The annotations may be shorter or longer than the file."""
    missing = max(0, second_count - len(prior))
    return np.pad(prior, (0, missing), constant_values=prior.min())[:second_count]


def _load(path: Path) -> SearchResult | None:
    try:
        result = SearchResult(**orjson.loads(path.read_bytes()))
        result.rounds = [SearchRound(*values) for values in result.rounds]
    except OSError, ValueError, TypeError:
        return None
    return result


def _save(path: Path, result: SearchResult) -> None:
    # The store may be read-only.
    with contextlib.suppress(OSError), replacing(path) as temporary:
        temporary.write_bytes(orjson.dumps(result, default=list))
