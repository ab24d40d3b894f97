"""What the review page asks of its server."""

import threading
from typing import Any

import orjson
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from kairos_datasets.api.corpus import Corpus
from kairos_datasets.bench.questions import Benchmarks, QuestionRow, all_items, chosen_items
from kairos_datasets.bench.review import is_same_person, record_verdict, reviewer_name
from kairos_datasets.browse.server import as_json
from kairos_datasets.corpus.write.transaction import check_writable
from kairos_datasets.errors import InvalidInput
from kairos_datasets.hashing import text_hash

_LARGEST_VERDICT_BYTES = 100_000
_SHOWN = ("benchmark", "question_id", "video_id", "question", "options", "answer_index", "answer", "reasoning")


class Reviewing:
    def __init__(self, corpus: Corpus, benchmark: Benchmarks, stage: Any, reviewer: str | None) -> None:
        check_writable(corpus._name_to_write)
        self._corpus, self._reviewer, self._saving = corpus, reviewer and reviewer_name(reviewer), threading.Lock()
        # Fixed at the start, so that a reviewer can go back to a question that their own verdict failed.
        self._keys = {question.key for question in chosen_items(corpus._selection, benchmark, stage)[0]}
        self.routes = [
            Route("/api/queue", self._queue),
            Route("/api/question", self._question),
            Route("/api/verdict", self._verdict, methods=["POST"]),
        ]

    def _queue(self, request: Request) -> Response:
        if not (name := request.query_params.get("reviewer", self._reviewer)):
            return as_json({"reviewer": None})
        questions = [question for question in all_items(self._corpus._selection) if question.key in self._keys]
        held, name = (
            set(self._corpus.select(video_ids={i.video_id for i in questions}).status().usable),
            reviewer_name(name),
        )
        # One order for all reviewers makes their verdicts meet. It mixes the videos, so that any start is a sample.
        queue = sorted((i for i in questions if i.video_id in held), key=lambda i: text_hash(i.video_id))
        return as_json(
            {
                "reviewer": name,
                "questions": [
                    dict(zip(_SHOWN[:3], question, strict=False)) | {"done": bool(_own(question, name))}
                    for question in queue
                ],
                "without_video": len(questions) - len(queue),
            }
        )

    def _question(self, request: Request) -> Response:
        question = self._item(request.query_params)
        duration = self._corpus.video(question.video_id).duration
        spans = question.evidence or [{"start": max(0, time - 2), "end": time + 2} for time in question.keyframes or ()]
        # Other people's verdicts are not sent, so that each is independent.
        verdict = _own(question, request.query_params.get("reviewer", ""))
        shown = {name: getattr(question, name) for name in _SHOWN}
        return as_json(shown | {"evidence": spans, "duration": duration, "verdict": verdict})

    async def _verdict(self, request: Request) -> Response:
        # Another site's page cannot send this type without asking first, and is never told yes.
        if request.headers.get("content-type") != "application/json":
            return as_json({"error": "A verdict must be sent as JSON."}, 415)
        try:
            if int(request.headers["content-length"]) > _LARGEST_VERDICT_BYTES:
                raise ValueError
            given = dict(orjson.loads(await request.body()))
        except KeyError, ValueError, TypeError:
            raise InvalidInput("The verdict is not a small JSON object.") from None
        await run_in_threadpool(self._save, given)
        return as_json({})

    def _save(self, given: dict[str, Any]) -> None:
        with self._saving:
            question = self._item(given)
            # Nobody can vouch for evidence that they could not watch.
            self._corpus._resolver.serve(self._corpus.video(question.video_id).info, fetch=False)
            seen = question._replace(question=given.get("question", ""), options=given.get("options", []))
            record_verdict(self._corpus._name_to_write, seen, str(given.get("reviewer", "")), given)

    def _item(self, given: Any) -> QuestionRow:
        key = str(given.get("benchmark")), str(given.get("question_id"))
        for question in all_items(self._corpus._selection.narrow(video_ids=str(given.get("video_id")))):
            if question.key == key and key in self._keys:
                return question
        raise InvalidInput("That question is no longer among those to review.")


def _own(question: QuestionRow, reviewer: str) -> dict[str, Any] | None:
    return next((verdict for verdict in question.review or () if is_same_person(verdict["reviewer"], reviewer)), None)
