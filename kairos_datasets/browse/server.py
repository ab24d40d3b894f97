"""What both pages' servers share. They listen on loopback, and download no video."""

import contextlib
import shlex
import socket
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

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
from kairos_datasets.errors import InvalidInput, KairosError, VideoNotFound, VideoTakenDown, VideoUnavailable
from kairos_datasets.media.local.own_videos import VideoFile
from kairos_datasets.schema.records import VideoRecord

_HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "no-referrer"),
    # What is taken down must not play on from the browser's cache.
    ("Cache-Control", "no-store"),
]


class Site(NamedTuple):
    routes: Sequence[Route]
    usual_port: int
    """Used if it is free, so that an address still works after a restart."""
    page: str = ""


class _Media:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus

    def playable(self, request: Request) -> Response:
        video = self._video(request)
        try:
            file = self._file(video)
        except VideoTakenDown:
            raise
        except VideoUnavailable as error:
            return as_json(self._remedy(video, error), 404)
        return as_json({"offset": file.offset_s, "separate_sound": file.audio_path != file.path})

    def media(self, request: Request) -> Response:
        file = self._file(self._video(request))
        path = file.audio_path if "sound" in request.query_params else file.path
        return FileResponse(path, media_type="video/webm" if path.suffix in (".webm", ".mkv") else "video/mp4")

    def _video(self, request: Request) -> VideoRecord:
        return self._corpus.video(request.query_params.get("id", "")).info

    def _file(self, video: VideoRecord) -> VideoFile:
        return self._corpus._resolver.serve(video, fetch=False)

    def _remedy(self, video: VideoRecord, error: VideoUnavailable) -> dict[str, str]:
        """Why there is no picture, and a command that helps as it stands."""
        if error.status == "gone":
            return {"error": f"The video is gone from its platform: {error.reason}"}
        if video.platform == "local" and not video.synthetic:
            name = f"{video.source_id}.mp4"
            return {"error": f"Its file was not found. Start again with --videos and a folder that holds {name}."}
        command = fetch_command(self._corpus, f"--video-id={video.video_id}")
        if error.status in ("restricted", "blocked"):
            return {"error": f"The platform refused it: {error.reason} Add --cookies FILE to this:", "command": command}
        return {"error": "This video is not on this machine yet. It plays here once you have run:", "command": command}


def fetch_command(corpus: Corpus, *options: str) -> str:
    return shlex.join(["kairos", "fetch", "--audio", f"--corpus={corpus._name_to_write}", *options])


def as_json(content: object, status: int = 200) -> Response:
    return Response(orjson.dumps(content, lambda record: record.model_dump()), status, media_type="application/json")


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, VideoNotFound | VideoUnavailable):
        return as_json({"error": str(error), "is_removed": isinstance(error, VideoNotFound)}, 404)
    return as_json({"error": str(error)}, 400 if isinstance(error, InvalidInput) else 500)


def serve(corpus: Corpus, site: Site, port: int | None, on_ready: Callable[[str], object]) -> None:
    """Serve until interrupted. ``on_ready`` is given the page's address."""
    media = _Media(corpus)
    app = Starlette(
        routes=[
            Route("/api/playable", media.playable),
            Route("/api/media", media.media),
            *site.routes,
            Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True)),
        ],
        # Otherwise any site could point its own name at this machine and read the corpus.
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])],
        exception_handlers={KairosError: _explain, OSError: _explain},
    )
    with _listen(port, site.usual_port) as listener, contextlib.suppress(KeyboardInterrupt):
        on_ready(f"http://127.0.0.1:{listener.getsockname()[1]}/{site.page}")
        config = uvicorn.Config(app, log_level="error", headers=_HEADERS, lifespan="off", timeout_graceful_shutdown=1)
        uvicorn.Server(config).run([listener])


def _listen(port: int | None, usual_port: int) -> socket.socket:
    if port is None:
        with contextlib.suppress(OSError):
            return socket.create_server(("127.0.0.1", usual_port))
    try:
        return socket.create_server(("127.0.0.1", port or 0))
    except OSError as error:
        raise InvalidInput(f"Port {port} cannot be used ({error.strerror}). Choose another with --port.") from None
