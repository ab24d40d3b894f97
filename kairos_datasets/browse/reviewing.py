"""What the review page asks of its server. Nobody is sent another's verdict, so that each is independent."""

import threading
from collections.abc import Mapping
from typing import Any

import orjson
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from kairos_datasets.api.corpus import Corpus
from kairos_datasets.bench.options import Stage
from kairos_datasets.bench.questions import QuestionRow, all_items, chosen_items
from kairos_datasets.bench.review import is_same_person, record_verdict, reviewer_name
from kairos_datasets.browse.server import Site, as_json, fetch_command
from kairos_datasets.corpus.write.transaction import check_writable
from kairos_datasets.errors import InvalidInput
from kairos_datasets.hashing import text_hash
from kairos_datasets.schema.records import CRITERIA

_USUAL_PORT = 8643
_LARGEST_VERDICT_BYTES = 100_000
_AROUND_A_KEYFRAME_S = 2
_NAMES = ("benchmark", "question_id", "video_id")
_SHOWN = (*_NAMES, "question", "options", "answer_index", "answer", "reasoning")


class Reviewing:
    def __init__(self, corpus: Corpus, benchmarks: list[str] | None, stage: Stage, reviewer: str | None) -> None:
        check_writable(corpus._name_to_write)
        self._corpus = corpus
        self._reviewer = reviewer_name(reviewer) if reviewer else None
        self._saving = threading.Lock()
        questions, _ = chosen_items(corpus._selection, benchmarks, "all")
        # A question that somebody failed stays, or its absence would give that away, and it could not be changed.
        self._keys = {question.key for question in questions if not question._replace(review=None).why_not_in(stage)}
        if not self._keys:
            raise InvalidInput(f"No question is at the stage {stage!r}. --stage all takes every one.")
        routes = [
            Route("/api/queue", self._queue),
            Route("/api/question", self._question),
            Route("/api/verdict", self._verdict, methods=["POST"]),
        ]
        self.site = Site(routes, _USUAL_PORT, "review.html")

    def _queue(self, request: Request) -> Response:
        # The name that the server was started with outranks one that an old tab remembers.
        name = self._reviewer or request.query_params.get("reviewer")
        if not name:
            return as_json({"reviewer": None})
        name = reviewer_name(name)
        questions = [question for question in all_items(self._corpus._selection) if question.key in self._keys]
        coverage = self._corpus.select(video_ids={question.video_id for question in questions}).status()
        held = set(coverage.usable)
        # One order for all reviewers makes their verdicts meet. It mixes the videos, so that any start is a sample.
        watchable = [question for question in questions if question.video_id in held]
        watchable.sort(key=lambda question: text_hash(question.video_id))
        missing = self._corpus.select(video_ids=coverage.videos.keys() - held)._selection.records()
        files = [f"{video.source_id}.mp4" for video in missing if video.platform == "local" and not video.synthetic]
        return as_json(
            {
                "reviewer": name,
                "questions": [_fields(each, _NAMES) | {"marks": _own_marks(each, name)} for each in watchable],
                "without_video": len(questions) - len(watchable),
                "command": fetch_command(self._corpus) if len(files) < len(missing) else None,
                "missing_file": next(iter(files), None),
            }
        )

    def _question(self, request: Request) -> Response:
        question = self._find(request.query_params)
        around_keyframes = [
            {"start": max(0, time - _AROUND_A_KEYFRAME_S), "end": time + _AROUND_A_KEYFRAME_S}
            for time in question.keyframes or ()
        ]
        duration_s = self._corpus.video(question.video_id).duration
        return as_json(
            _fields(question, _SHOWN) | {"evidence": question.evidence or around_keyframes, "duration": duration_s}
        )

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
        reviewer = reviewer_name(str(given.get("reviewer", "")))
        if self._reviewer and not is_same_person(reviewer, self._reviewer):
            raise InvalidInput(f"This tab is {reviewer}'s, but the review now runs for {self._reviewer}. Reload it.")
        with self._saving:
            question = self._find(given)
            # Nobody can vouch for evidence that they could not watch.
            self._corpus._resolver.serve(self._corpus.video(question.video_id).info, fetch=False)
            seen = question._replace(question=given.get("question", ""), options=given.get("options", []))
            seen = seen._replace(answer_index=given.get("answer_index"), answer=given.get("answer"))
            record_verdict(self._corpus._name_to_write, seen, reviewer, given)

    def _find(self, names: Mapping[str, Any]) -> QuestionRow:
        key = str(names.get("benchmark")), str(names.get("question_id"))
        for question in all_items(self._corpus._selection.narrow(video_ids=str(names.get("video_id")))):
            if question.key == key and key in self._keys:
                return question
        raise InvalidInput("That question is no longer among those to review.")


def _fields(question: QuestionRow, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(question, name) for name in names}


def _own_marks(question: QuestionRow, reviewer: str) -> dict[str, bool] | None:
    for verdict in question.review or ():
        if is_same_person(verdict["reviewer"], reviewer):
            return {criterion: verdict[criterion] for criterion in CRITERIA}
    return None
