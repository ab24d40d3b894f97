"""Made-up YouTube and Bilibili servers behind yt-dlp's real extractors and downloaders. No socket is opened.

The world is a folder, so that several processes can share it. Run this file to get `kairos` inside one:
python platforms.py WORLD fetch ...
"""

import functools
import hashlib
import io
import json
import re
import signal
import sys
import time
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

import av
import numpy as np
import yt_dlp
from yt_dlp.networking.common import RequestHandler, Response
from yt_dlp.networking.exceptions import HTTPError, TransportError

from kairos_datasets.media.fetch import client

MEDIA = "http://127.0.0.1:9/media"
HOSTS = ("www.youtube.com", "www.bilibili.com", "api.bilibili.com", "127.0.0.1")
H264 = "avc1.4d401f"
VP9 = "vp09.00.31.08"
AV1 = "av01.0.05M.08"
# Itag, codec, width, height and frames a second.
FORMATS = [
    (136, H264, 1280, 720, 30),
    (137, H264, 1920, 1080, 30),
    (298, H264, 1280, 720, 60),
    (398, AV1, 1280, 720, 30),
]
AUDIO_STREAM = "140"
REMOVED = {"reason": "Video unavailable", "subreason": "This video has been removed by the uploader"}
BOT = {"reason": "Sign in to confirm you\N{RIGHT SINGLE QUOTATION MARK}re not a bot"}
# What Bilibili's shuffle makes of 32 times "a" and 32 times "b".
WBI_KEY = "bbaabaababaababbababbabaaaababba"
VIDEO_ID = re.compile(r'(BV\w{10})|(?:[?&]v=|v%3D|/embed/|/media/|"videoId": ?")(?!BV)([\w-]{11})')
DEADLINE_S = 120
POLLING_S = 0.02


class Reply(NamedTuple):
    status: int
    body: object = ""
    """Text, a ``Transfer``, or anything else as JSON."""


def made_up_ids(count, platform="youtube"):
    return [f"video{number:06}" if platform == "youtube" else f"BV1a{number:08}" for number in range(count)]


def wait_until(condition):
    """For what happens in another process or thread."""
    deadline = time.monotonic() + DEADLINE_S
    while not condition():
        assert time.monotonic() < deadline, "Waited in vain"
        time.sleep(POLLING_S)


@functools.cache
def clip(seconds, kind="video", hole=()):
    """A fragmented MP4, as the platforms serve, without the fragments whose numbers are in ``hole``."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp4", options={"movflags": "frag_keyframe+empty_moov+default_base_moof"}) as file:
        write = _write_tone if kind == "audio" else _write_a_picture_a_second
        write(file, seconds)
    fragments = re.split(rb"(?s)(?=....moof)", buffer.getvalue())
    return b"".join(fragment for number, fragment in enumerate(fragments) if number not in hole)


def _write_tone(file, seconds):
    stream = file.add_stream("aac", rate=8000, layout="mono")
    samples = np.sin(np.arange(8000 * seconds, dtype="f4") / 2) / 2
    frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
    frame.sample_rate = 8000
    frame.pts = 0
    file.mux(stream.encode(frame))
    file.mux(stream.encode())


def _write_a_picture_a_second(file, seconds):
    stream = file.add_stream("libx264", rate=1, options={"g": "2", "bf": "0", "sc_threshold": "0"})
    stream.cctx.width = stream.cctx.height = 32
    for second in range(seconds):
        frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), second * 8 % 256, np.uint8), format="rgb24")
        frame.pts = second
        file.mux(stream.encode(frame))
    file.mux(stream.encode())


class World:
    """Every id is a 10-second video that is up, until ``set`` says otherwise."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def set(self, name, **behaviour):
        """Replace the behaviour of an id, of a platform, or with ``*`` of everything."""
        temporary = self.folder / "next"
        temporary.write_text(json.dumps(behaviour))
        temporary.replace(self._behaviour_path(name))

    def log(self, event=None):
        """What has happened: ``page`` and ``media`` requests, streams ``sent`` whole, and ``stray`` requests."""
        path = self.folder / "log"
        lines = path.read_text().splitlines() if path.exists() else []
        # Another process may be halfway through a line, or have been killed there.
        entries = [json.loads(line) for line in lines if line.endswith("}")]
        return [entry for entry in entries if event in (None, entry["event"])]

    def names(self, event):
        return [entry["name"] for entry in self.log(event)]

    def note(self, event, name, **details):
        with (self.folder / "log").open("a") as file:
            file.write("\n" + json.dumps({"event": event, "name": name, "time": time.time(), **details}))

    def command(self, *arguments):
        """What runs `kairos` in this world, in another process."""
        return [sys.executable, __file__, self.folder, *arguments]

    def install(self, assign=setattr):
        world = self
        real_build = yt_dlp.YoutubeDL.build_request_director
        real_open = yt_dlp.downloader.common.sanitize_open

        class StubRH(RequestHandler):
            def _validate(self, request):
                pass

            def _send(self, request):
                request.headers["Cookie"] = self._get_cookiejar(request).get_cookie_header(request.url) or ""
                reply = world._answer(request, self._get_proxies(request))
                return _as_response(reply, request.url)

        def open_output(name, mode):
            if world._behaviour("*").get("disk_full"):
                return Path("/dev/full").open("wb", 0), name
            return real_open(name, mode)

        assign(yt_dlp.YoutubeDL, "build_request_director", lambda ydl, *_: real_build(ydl, [StubRH]))
        assign(yt_dlp.downloader.common, "sanitize_open", open_output)
        # Looking for JavaScript runtimes starts four programs for each client.
        assign(client, "JS_RUNTIMES", ())

    def _behaviour_path(self, name):
        return self.folder / f"{name.encode().hex()}.json"

    def _behaviour(self, *names):
        """Later names override earlier ones."""
        behaviour = {}
        for name in names:
            path = self._behaviour_path(name)
            if path.exists():
                behaviour |= json.loads(path.read_text())
        return behaviour

    def _answer(self, request, proxies):
        url = urlsplit(request.url)
        match = VIDEO_ID.search(request.url + (request.data or b"").decode())
        name = match[match.lastindex] if match else ""
        platform = "bilibili" if name.startswith("BV") or "bilibili" in url.hostname else "youtube"
        behaviour = self._behaviour(name, "*", platform)
        if url.path == "/watch" or url.path.startswith("/video/"):
            self.note("page", name, cookie=request.headers["Cookie"], proxy=proxies.get("all"), url=request.url)
        if url.hostname not in HOSTS:
            self.note("stray", name, url=request.url)

        if "offline" in behaviour:
            raise TransportError(behaviour["offline"])
        for prefix, status in behaviour.get("http", {}).items():
            if url.path.startswith(prefix):
                return Reply(status)
        if url.path.startswith("/media"):
            return self._answer_media(name, Path(url.path).name, request, behaviour)
        if platform == "bilibili":
            return _answer_bilibili(name, url, behaviour)
        return _answer_youtube(name, url, behaviour)

    def _answer_media(self, name, stream, request, behaviour):
        content = _media_content(stream, behaviour)
        byte_range = re.match(r"bytes=(\d+)", request.headers.get("Range") or "")
        first = int(byte_range[1]) if byte_range else 0
        breaks = "breaks" in behaviour and self.names("media").count(name) < behaviour["breaks"]
        self.note("media", name, stream=stream, first=first)
        if "waits_for" in behaviour:
            wait_until(lambda: behaviour["waits_for"] in self.names("media"))
        if first >= len(content) > 0:
            return Reply(416)
        transfer = Transfer(self, name, stream, content, first, breaks=breaks, stalls=behaviour.get("stalls", False))
        return Reply(206 if first else 200, transfer)


class Transfer(io.RawIOBase):
    """A stream from its byte ``first`` on. One that ``breaks`` or ``stalls`` does so once it has given a byte."""

    def __init__(self, world, name, stream, content, first, *, breaks, stalls):
        self.headers = {"Content-Length": str(len(content) - first)}
        if first:
            self.headers["Content-Range"] = f"bytes {first}-{len(content) - 1}/{len(content)}"
        self._note = functools.partial(world.note, name=name, stream=stream)
        self._content = content
        self._first = first
        self._position = first
        self._breaks = breaks
        self._stalls = stalls

    def read(self, size=-1):
        has_begun = self._position > self._first
        if has_begun and self._breaks:
            raise TransportError("Connection reset")
        if has_begun and self._stalls:
            self._note("stalled")
            time.sleep(POLLING_S)
        most = 1 if self._breaks or self._stalls else 400
        chunk = self._content[self._position : self._position + min(size, most)]
        self._position += len(chunk)
        if chunk and self._position == len(self._content):
            self._note("sent")
        return chunk


def _as_response(reply, url):
    if isinstance(reply.body, Transfer):
        return Response(reply.body, url, reply.body.headers, reply.status)
    text = reply.body if isinstance(reply.body, str) else json.dumps(reply.body)
    content = text.encode()
    response = Response(io.BytesIO(content), url, {"Content-Length": str(len(content))}, reply.status)
    if reply.status >= 400:
        raise HTTPError(response)
    return response


def _media_content(stream, behaviour):
    kind = "audio" if stream == AUDIO_STREAM else "video"
    content = clip(behaviour.get("seconds", 10), kind, tuple(behaviour.get("hole", ())))
    wrong_contents = {
        "html": b"<!DOCTYPE html><html>Sign in</html>",
        "empty": b"",
        "cut": content[: len(content) * 2 // 3],
    }
    return wrong_contents.get(behaviour.get("body"), content)


def _listed_seconds(behaviour):
    return behaviour.get("listed", behaviour.get("seconds", 10))


def _answer_youtube(name, url, behaviour):
    if url.path == "/oembed":
        status = behaviour.get("oembed", 404 if "reason" in behaviour else 200)
        return Reply(200, status) if isinstance(status, str) else Reply(status, {"title": "t"})
    player = _youtube_refusal(behaviour) if "reason" in behaviour else _youtube_player(name, behaviour)
    if url.path == "/watch":
        initial = f"var ytInitialPlayerResponse = {json.dumps(player)};"
        return Reply(200, f'<script>{initial}var ytInitialData = {{"contents": {{"x": 1}}}};</script>')
    if url.path.startswith("/embed/"):
        return Reply(200, 'ytcfg.set({"INNERTUBE_CONTEXT": {"client": {}}});')
    bodies = {"/youtubei/v1/player": player, "/youtubei/v1/next": {"contents": {"x": 1}}}
    return Reply(200, bodies[url.path]) if url.path in bodies else Reply(404)


def _youtube_player(name, behaviour):
    formats = []
    for itag, codec, width, height, fps in behaviour.get("formats", FORMATS):
        url = f"{MEDIA}/{name}/{itag}?ip=203.0.113.9"
        mime_type = f'video/mp4; codecs="{codec}"'
        formats.append({"itag": itag, "url": url, "mimeType": mime_type, "width": width, "height": height, "fps": fps})
    if formats and not behaviour.get("silent"):
        url = f"{MEDIA}/{name}/{AUDIO_STREAM}"
        formats.append({"itag": int(AUDIO_STREAM), "url": url, "mimeType": 'audio/mp4; codecs="mp4a.40.2"'})
    return {
        "playabilityStatus": {"status": "OK"},
        "videoDetails": {
            "videoId": behaviour.get("answers_as", name),
            "title": "t",
            "lengthSeconds": str(_listed_seconds(behaviour)),
        },
        "streamingData": {"adaptiveFormats": formats},
    }


def _youtube_refusal(behaviour):
    message = {key: {"simpleText": behaviour[key]} for key in ("reason", "subreason") if key in behaviour}
    screen = {"playerErrorMessageRenderer": message}
    if behaviour.get("captcha"):
        screen["playerCaptchaViewModel"] = {"x": 1}
    return {"playabilityStatus": {"status": "ERROR", "reason": behaviour["reason"], "errorScreen": screen}}


def _answer_bilibili(name, url, behaviour):
    pages = [{"page": number, "cid": 10 + number} for number in range(1, behaviour.get("pages", 2) + 1)]
    upload = {"bvid": name, "aid": 2, "cid": 11, "title": "t", "pages": pages}
    upload["is_upower_exclusive"] = behaviour.get("supporters")
    if url.path.startswith("/video/"):
        state = {"error": {"trueCode": behaviour["page_code"]}} if "page_code" in behaviour else {"videoData": upload}
        return Reply(200, behaviour.get("page") or f"<script>window.__INITIAL_STATE__={json.dumps(state)};</script>")
    if url.path.startswith("/x/web-interface/") and "/view" in url.path and not _is_signed(url.query):
        return Reply(412)

    cid = parse_qs(url.query).get("cid", [""])[0]
    keys = {"img_url": f"/{'a' * 32}.png", "sub_url": f"/{'b' * 32}.png"}
    streams = _bilibili_streams(name, cid, behaviour)
    bodies = {
        "/x/player/pagelist": {"data": pages},
        "/x/web-interface/nav": {"data": {"wbi_img": keys}},
        "/x/player/wbi/playurl": {"code": behaviour.get("play_code", 0), "data": streams},
        "/x/player/wbi/v2": {"data": {}},
        "/x/web-interface/wbi/view/detail": {"code": behaviour.get("api", 0), "data": {"View": upload}},
    }
    return Reply(200, bodies[url.path]) if url.path in bodies else Reply(404)


def _bilibili_streams(name, cid, behaviour):
    streams = {"timelength": 1000 * _listed_seconds(behaviour)}
    if behaviour.get("preview"):
        preview = {"url": f"{MEDIA}/{name}/16.mp4", "length": 3000, "size": 9}
        return streams | {"accept_description": ["试看"], "quality": 16, "durl": [preview]}
    if cid == "None" or behaviour.get("no_streams"):
        return streams
    videos = []
    for number, codec in ((30064, H264), (100024, AV1)):
        url = f"{MEDIA}/{name}/{cid}-{number}.m4s?x"
        videos.append(
            {"id": 64, "baseUrl": url, "mimeType": "video/mp4", "codecs": codec, "width": 1280, "height": 720}
        )
    audio = {"id": 30280, "baseUrl": f"{MEDIA}/{name}/{AUDIO_STREAM}", "mimeType": "audio/mp4", "codecs": "mp4a.40.2"}
    return streams | {"dash": {"video": videos, "audio": [audio]}}


def _is_signed(query):
    """Whether a request to Bilibili bears the signature of the keys that the made-up site hands out."""
    unsigned, _, signature = query.partition("&w_rid=")
    return signature == hashlib.md5(f"{unsigned}{WBI_KEY}".encode()).hexdigest()


if __name__ == "__main__":
    from kairos_datasets.cli import main

    # A test run that was started in the background hands down that Ctrl-C is ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    World(sys.argv.pop(1)).install()
    main()
