"""The four methods behind one call."""

import contextlib
import hashlib
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple, Self, TypedDict, Unpack, get_args

import numpy as np
import orjson

from kairos_datasets.atomic import replacing
from kairos_datasets.bench.answers import lettered
from kairos_datasets.bench.evaluate.answering import uniform_times
from kairos_datasets.bench.questions import QuestionRow
from kairos_datasets.checks import check_names, one_of, whole_number
from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.corpus.read.shard_slice import locate
from kairos_datasets.corpus.views.timed_text import read_timed_text
from kairos_datasets.errors import InvalidInput, ModelError, VideoUnavailable
from kairos_datasets.media.frames.cache import compressed
from kairos_datasets.media.frames.of_videos import open_video
from kairos_datasets.media.frames.reading import FrameReader
from kairos_datasets.media.frames.sampling import Pixels, Request
from kairos_datasets.media.local.fingerprint import fingerprint
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.subject import VideoSubject
from kairos_datasets.models import Account, Image, Model, Prompt
from kairos_datasets.models.structured import TEXT, first_object, object_schema
from kairos_datasets.models.weights import public_name, weights_id
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.search.detector import DEFAULT_DETECTOR, Detector
from kairos_datasets.search.found import Found, Round, best_moments
from kairos_datasets.search.ranking import Embedder, Ranking
from kairos_datasets.search.tstar import PICTURE_SIDE, TStar

Method = Literal["uniform", "annotations", "tstar", "guided"]
Names = str | Sequence[str] | None
# Raise this whenever T* would find something else, so that saved searches are done again.
_VERSION = 1
_GROUNDING_FRAMES = 8
_MOST_NAMES = 4
_NAMES = {"type": "array", "items": TEXT, "maxItems": _MOST_NAMES}
_GROUNDING_SCHEMA = object_schema(targets=_NAMES | {"minItems": 1}, cues=_NAMES)


class SearchOptions(TypedDict, total=False):
    objects: Names
    cues: Names
    grounder: str | Model | None
    """A vision-language model that names the objects and cues."""
    effort: str | None
    """How hard the grounder thinks."""
    detector: str
    embedder: str | None
    grid: int
    budget: float
    threshold: float
    seed: int
    cache: bool
    fetch: bool


class Query(NamedTuple):
    """All that a search may know of a question."""

    question: str
    options: Sequence[str] = ()
    objects: Names = None
    cues: Names = None

    @classmethod
    def of(cls, question: QuestionRow) -> Self:
        labels = {label["name"]: label["value"] for label in question.labels}
        return cls(question.question, question.options, labels.get("objects"), labels.get("cues"))


@dataclass(frozen=True)
class Searcher:
    resolver: VideoResolver
    method: str
    options: SearchOptions
    tstar: TStar
    detector: Detector
    embedder: Embedder | None
    grounder: Model | None
    account: Account = field(default_factory=Account)
    """The grounder's calls."""

    @classmethod
    def parse(cls, resolver: VideoResolver, method: str, **options: Unpack[SearchOptions]) -> Self:
        method = one_of("method", method, get_args(Method))
        check_names("option", options, SearchOptions.__annotations__)
        given: Any = {name: value for name, value in options.items() if value is not None}
        useless = {"embedder"} if method in ("uniform", "tstar") else set()
        if method in ("uniform", "annotations"):
            useless |= {"objects", "cues", "grounder", "effort", "detector", "grid", "budget", "threshold"}
        for name in useless & given.keys():
            raise InvalidInput(f"{name} does not apply to the method {method}.")
        tstar = TStar(**{name: given[name] for name in ("grid", "budget", "threshold") if name in given})
        whole_number("grid", tstar.grid, 16)
        if not (0 < tstar.budget <= 1 and 0 < tstar.threshold <= 1):
            raise InvalidInput("The budget and the threshold must each be above 0 and at most 1.")
        embedder = Embedder(given["embedder"]) if "embedder" in given else None
        grounder = Model.of(given["grounder"], effort=given.get("effort")) if "grounder" in given else None
        return cls(
            resolver, method, given, tstar, Detector(given.get("detector", DEFAULT_DETECTOR)), embedder, grounder
        )

    def record(self) -> dict[str, Any]:
        """The models and settings that it searches with."""
        record: dict[str, Any] = {}
        if self.embedder:
            record["embedder"] = public_name(self.embedder.name)
            record["embedder_weights"] = weights_id(self.embedder.name)
        if self.method in ("tstar", "guided"):
            record |= asdict(self.tstar)
            record["detector"] = public_name(self.detector.name)
            record["detector_weights"] = self.detector.weights
        if self.grounder:
            record["grounder"] = self.grounder.name
            record["grounder_usage"] = dict(self.account.usage)
            record["grounder_settings"] = self.grounder.settings(self.account)
        return record

    def select(
        self, video: VideoRecord, questions: Sequence[QuestionRow], count: int
    ) -> list[Sequence[float] | ModelError]:
        found = self.run(video, list(map(Query.of, questions)), count)
        return [each if isinstance(each, ModelError) else each.seconds for each in found]

    def run(self, video: VideoRecord, queries: Sequence[Query], count: int) -> Iterator[Found | ModelError]:
        """A result for each query. Its time includes what it was the first to need, such as the video's index."""
        count, started = whole_number("k", count, 10_000), time.perf_counter()
        ranking = self._ranking(video) if self.method in ("annotations", "guided") else None
        with contextlib.ExitStack() as stack:
            reader, duration = None, video.duration or (ranking and ranking.duration)
            if self.method in ("tstar", "guided") or not duration:
                request, cache, fetch = (
                    Request(size=PICTURE_SIDE),
                    self.options.get("cache", False),
                    self.options.get("fetch", True),
                )
                reader = stack.enter_context(open_video(self.resolver, video, request, cache=cache, fetch=fetch))
                duration = reader.duration
            for query in queries:
                scores = ranking.scores(query.question, query.options) if ranking else None
                scores = scores if scores is not None and scores.any() else None
                if reader and self.method in ("tstar", "guided"):
                    try:
                        found = self._looked(video, reader, query, scores, count)
                    except ModelError as error:
                        if error.is_fatal:
                            raise
                        yield error
                        continue
                elif scores is None:
                    found = Found(Request(count=count).times_within(duration, "").tolist())
                else:
                    found = Found(sorted(map(float, best_moments(scores, count))), scores=scores.tolist())
                found.cost["time_s"] = found.cost["time_s"] or time.perf_counter() - started
                yield found
                started = time.perf_counter()

    def _ranking(self, video: VideoRecord) -> Ranking:
        reader = self.resolver.reader
        for timed_text in read_timed_text(locate(reader, reader.manifest(), [video.video_id])):
            if timed_text.lines or any(entity["appearances"] for entity in timed_text.entities):
                return Ranking(timed_text, self.embedder)
        reason = "It has no annotations to search"
        raise VideoUnavailable(f"{video.video_id}: {reason}. See `kairos annotate`.", video.video_id, reason=reason)

    def _looked(self, video: VideoRecord, reader: FrameReader, query: Query, prior: Floats | None, count: int) -> Found:
        """T*'s result. It is kept with the source's other derived files, so that a rerun need not look again."""
        started, length_s = time.perf_counter(), max(1, math.ceil(reader.duration - 1e-6))
        targets, cues = (_names(getattr(query, name) or self.options.get(name)) for name in ("objects", "cues"))
        if prior is not None:
            prior = np.pad(prior, (0, max(0, length_s - len(prior))), constant_values=prior.min())[:length_s]
        served, seed = self.resolver.serve(video, fetch=False), self.options.get("seed", 42)
        asked = [
            query.question,
            list(query.options),
            targets,
            cues,
            count,
            seed,
            prior if prior is None else prior.tolist(),
        ]
        setting = [_VERSION, fingerprint(served.path), served.offset_s, length_s, self.detector.weights, self.tstar]
        setting += [self.options.get("cache", False), self.grounder and self.grounder.identity]
        digest = hashlib.sha256(orjson.dumps([setting, asked])).hexdigest()
        path = self.resolver.derived(video).derived / f"search-{digest[:24]}.json"
        with contextlib.suppress(OSError, ValueError, TypeError):
            saved = Found(**orjson.loads(path.read_bytes()))
            saved.rounds = [Round(*each) for each in saved.rounds]
            return saved
        subject = VideoSubject(self.resolver, video, shows_pictures=True)
        grounding_frames = 0
        if not targets:
            targets, cues = self._ground(subject, reader, query)
            grounding_frames = len(uniform_times(reader.duration, _GROUNDING_FRAMES))

        def look(times: Floats) -> Pixels:
            subject.check()
            return reader.array(times).data

        found = self.tstar.run(
            look,
            self.detector,
            length_s=length_s,
            targets=targets,
            cues=[cue for cue in cues if cue not in targets],
            count=count,
            prior=prior,
            rng=np.random.default_rng(list(hashlib.sha256(f"{seed} {query.question}".encode()).digest())),
        )
        found.cost["frames_decoded"] += grounding_frames
        found.cost |= {
            "flops": found.cost["detector_calls"] * self.detector.flops_a_call,
            "time_s": time.perf_counter() - started,
        }
        # The store may be read-only.
        with contextlib.suppress(OSError), replacing(path) as temporary:
            temporary.write_bytes(orjson.dumps(found, list))
        subject.check()
        return found

    def _ground(self, subject: VideoSubject, reader: FrameReader, query: Query) -> tuple[list[str], list[str]]:
        if not self.grounder:
            raise InvalidInput(
                f"{self.method} must know what to look for. Name a vision-language model with --grounder, give "
                "--objects, or import the questions with a column named objects."
            )
        times = np.array(uniform_times(reader.duration, _GROUNDING_FRAMES))
        text = (
            f"These frames are from a long video.\nQuestion: {query.question}\n{lettered(query.options)}\n\n"
            'An object detector will search for the moment that answers it. Reply with one JSON object: "targets" '
            'lists one to four things that must be visible then, and "cues" up to four that are probably nearby. '
            "Use plain nouns of one to three words."
        )
        parts: list[Image | str] = [*(Image(jpeg) for _, jpeg in compressed(reader, times)), text]
        reply = self.grounder.ask(Prompt(parts, 1024, schema=_GROUNDING_SCHEMA, subject=subject), account=self.account)
        named = first_object(reply.text)
        targets, cues = (_names(named.get(key))[:_MOST_NAMES] for key in ("targets", "cues"))
        if not targets:
            raise ModelError(f"{self.grounder.name} named no object to look for")
        return targets, cues


def _names(given: object) -> list[str]:
    names = given.replace(";", ",").split(",") if isinstance(given, str) else given
    texts = (name for name in names if isinstance(name, str)) if isinstance(names, Sequence) else ()
    # A list that was imported as a label keeps its brackets and quotes.
    return list(dict.fromkeys(filter(None, (name.strip(" []'\"") for name in texts))))
