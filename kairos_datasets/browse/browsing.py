"""What the browser's page asks of its server."""

import threading
from collections.abc import Mapping

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from kairos_datasets.api.corpus import Corpus
from kairos_datasets.bench.questions import Key, all_items
from kairos_datasets.browse.answers import Answer
from kairos_datasets.browse.listing import Listing
from kairos_datasets.browse.server import Site, as_json
from kairos_datasets.corpus.merge.verdicts import VERDICT_COLUMNS
from kairos_datasets.errors import InvalidInput

_USUAL_PORT = 8642
_COLUMNS_OF_A_SECOND = ("shot_id", "description", "reference_second", "transition", "entities", "ambient")


class Browsing:
    def __init__(self, corpus: Corpus, answers: Mapping[Key, Answer]) -> None:
        self._corpus = corpus
        self._answers = {}
        if answers:
            keys = [question.key for question in all_items(corpus._selection)]
            self._answers = {key: answers[key] for key in keys if key in answers}
            if not self._answers:
                raise InvalidInput("None of those answers is to a selected question. Check --corpus.")
        self._lock = threading.Lock()
        self._listed: Listing | None = None
        routes = [
            Route("/api/corpus", self._overview),
            Route("/api/videos", self._videos),
            Route("/api/video", self._video),
        ]
        self.site = Site(routes, _USUAL_PORT)

    def _listing(self) -> Listing:
        selection = self._corpus._selection
        with self._lock:
            if self._listed is None or self._listed.manifest is not selection.reader.manifest():
                self._listed = selection.reader.consistently(lambda manifest: Listing(selection, manifest))
            return self._listed

    def _overview(self, request: Request) -> Response:
        listing = self._listing()
        mistakes = [
            {"id": answer.video_id, "benchmark": answer.benchmark, "question": answer.question_id}
            for answer in self._answers.values()
            if answer.is_mistake and answer.video_id in listing.manifest.positions
        ]
        shown_mistakes = mistakes if self._answers else None
        return as_json({"name": self._corpus.name, "synthetic": listing.has_synthetic, "mistakes": shown_mistakes})

    def _videos(self, request: Request) -> Response:
        given = request.query_params
        offset = given.get("offset", "")
        first = int(offset[:9]) if offset.isdecimal() else 0
        return as_json(self._listing().page(given, given.get("q", ""), first))

    def _video(self, request: Request) -> Response:
        video = self._corpus.video(request.query_params.get("id", ""))
        questions = [
            question.model_dump(exclude=set(VERDICT_COLUMNS))
            | {"model": self._answers.get((question.benchmark, question.question_id))}
            for question in video.questions
        ]
        return as_json(
            {
                "info": video.info.model_dump() | {"url": video.url},
                "seconds": [{name: row.get(name) for name in _COLUMNS_OF_A_SECOND} for row in video.between()],
                "entities": video.entities,
                "shots": video.shots,
                "speech": [segment for segment in video.audio if segment.kind == "speech"],
                "captions": video.captions,
                "questions": questions,
            }
        )
