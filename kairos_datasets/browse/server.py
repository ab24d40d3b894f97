"""The page's server. It listens on loopback and downloads no video."""

import contextlib
import socket
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import orjson
import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from kairos_datasets.api.corpus import Corpus
from kairos_datasets.browse.listing import Listing
from kairos_datasets.errors import InvalidInput, KairosError, VideoNotFound, VideoUnavailable

_HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "no-referrer"),
    # What is taken down must not play on from the browser's cache.
    ("Cache-Control", "no-store"),
]


class _Pages:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus, self._lock = corpus, threading.Lock()
        self._listed: Listing | None = None

    def _listing(self) -> Listing:
        selection = self._corpus._selection
        with self._lock:
            if self._listed is None or self._listed.digest != selection.reader.manifest().digest:
                self._listed = selection.reader.consistently(lambda _: Listing(selection))
            return self._listed

    def corpus(self, request: Request) -> Response:
        return as_json(self._listing().facets() | {"name": self._corpus.name})

    def videos(self, request: Request) -> Response:
        given = request.query_params
        cursor = int(given["cursor"]) if given.get("cursor", "").isdecimal() else 0
        return as_json(self._listing().page(given, given.get("q", ""), min(cursor, 10**9)))

    def video(self, request: Request) -> Response:
        video = self._corpus.video(request.query_params.get("id", ""))
        kept = ("shot_id", "description", "reference_second", "transition", "entities", "ambient", "captions")
        return as_json(
            {
                "info": video.info.model_dump() | {"url": video.url},
                "seconds": [{name: value for name, value in row.items() if name in kept} for row in video.between()],
                "tracks": [
                    vars(track) | {"details": entity.visual_details}
                    for track, entity in zip(video.tracks(), video.entities, strict=True)
                ],
                "shots": video.shots,
                "speech": [segment for segment in video.audio if segment.kind == "speech"],
                "questions": video.questions,
            }
        )

    def playable(self, request: Request) -> Response:
        served = self._served(request)
        return as_json({"offset": served.offset_s, "separate_sound": served.audio_path != served.path})

    def media(self, request: Request) -> Response:
        served = self._served(request)
        path = served.audio_path if "sound" in request.query_params else served.path
        return FileResponse(path, media_type="video/webm" if path.suffix in (".webm", ".mkv") else "video/mp4")

    def _served(self, request: Request) -> Any:
        return self._corpus._resolver.serve(self._corpus.video(request.query_params.get("id", "")).info, fetch=False)


def as_json(content: object, status: int = 200) -> Response:
    return Response(orjson.dumps(content, lambda record: record.model_dump()), status, media_type="application/json")


def _explain(request: Request, error: Exception) -> Response:
    is_absent = isinstance(error, VideoNotFound | VideoUnavailable)
    return as_json({"error": str(error)}, 404 if is_absent else 400 if isinstance(error, InvalidInput) else 500)


def serve(corpus: Corpus, port: int, on_ready: Callable[[str], object], more: Sequence[Route] = ()) -> None:
    """Serve until interrupted. Port 0 is any free one."""
    pages = _Pages(corpus)
    app = Starlette(
        routes=[
            *(
                Route(f"/api/{name}", getattr(pages, name))
                for name in ("corpus", "videos", "video", "playable", "media")
            ),
            *more,
            Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True)),
        ],
        # Otherwise any site could point its own name at this machine and read the corpus.
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])],
        exception_handlers={KairosError: _explain, OSError: _explain},
    )
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InvalidInput(f"Port {port} cannot be used ({error.strerror}). Choose another with --port.") from None
    with listener, contextlib.suppress(KeyboardInterrupt):
        on_ready(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        config = uvicorn.Config(app, log_level="error", headers=_HEADERS, lifespan="off", timeout_graceful_shutdown=1)
        uvicorn.Server(config).run([listener])
