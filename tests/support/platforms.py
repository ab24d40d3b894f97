"""Made-up YouTube and Bilibili servers behind yt-dlp's real extractors and downloaders. No socket is opened.

The world is a folder, so that several processes can share it. Run this file to get `kairos` inside one:
python platforms.py WORLD fetch ...
"""

import functools
import hashlib
import io
import json
import re
import sys
import time
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import av
import numpy as np
import yt_dlp
from yt_dlp.networking.common import RequestHandler, Response
from yt_dlp.networking.exceptions import HTTPError, TransportError

MEDIA = "http://127.0.0.1:9/media"
H264, VP9, AV1 = "avc1.4d401f", "vp09.00.31.08", "av01.0.05M.08"
FORMATS = [
    (136, H264, 1280, 720, 30),
    (137, H264, 1920, 1080, 30),
    (298, H264, 1280, 720, 60),
    (398, AV1, 1280, 720, 30),
]
REMOVED = {"reason": "Video unavailable", "subreason": "This video has been removed by the uploader"}
# What Bilibili's shuffle makes of 32 times "a" and 32 times "b".
WBI_KEY = "bbaabaababaababbababbabaaaababba"
BOT = {"reason": "Sign in to confirm you\N{RIGHT SINGLE QUOTATION MARK}re not a bot"}


@functools.cache
def clip(seconds, kind="video", hole=()):
    """A fragmented MP4, as the platforms serve; one picture a second."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp4", options={"movflags": "frag_keyframe+empty_moov+default_base_moof"}) as file:
        if kind == "audio":
            stream = file.add_stream("aac", rate=8000, layout="mono")
            frame = av.AudioFrame.from_ndarray(
                np.sin(np.arange(8000 * seconds, dtype="f4") / 2)[None] / 2, "fltp", "mono"
            )
            frame.sample_rate, frame.pts = 8000, 0
            file.mux(stream.encode(frame))
        else:
            stream = file.add_stream("libx264", rate=1, options={"g": "2", "bf": "0", "sc_threshold": "0"})
            stream.cctx.width = stream.cctx.height = 32
            for second in range(seconds):
                frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), second * 8 % 256, np.uint8), format="rgb24")
                frame.pts = second
                file.mux(stream.encode(frame))
        file.mux(stream.encode())
    fragments = re.split(rb"(?s)(?=....moof)", buffer.getvalue())
    return b"".join(fragment for number, fragment in enumerate(fragments) if number not in hole)


def is_signed(query):
    """Whether a request to Bilibili bears the signature of the keys that the made-up site hands out."""
    unsigned, _, signature = query.partition("&w_rid=")
    return signature == hashlib.md5(f"{unsigned}{WBI_KEY}".encode()).hexdigest()


class World:
    """Every id is a 10-second video that is up, until ``set`` says otherwise. The id ``*`` stands for all."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def set(self, name, **behaviour):
        temporary = self.folder / "next"
        temporary.write_text(json.dumps(behaviour))
        temporary.replace(self._file(name))

    def _file(self, name):
        return self.folder / f"{name.encode().hex()}.json"

    def _behaviour(self, name, platform):
        found = {}
        for path in map(self._file, (name, "*", platform)):
            found |= json.loads(path.read_text()) if path.exists() else {}
        return found

    def log(self, event=None):
        path = self.folder / "log"
        # Another process may be halfway through a line, or have been killed there.
        lines = path.read_text().splitlines() if path.exists() else []
        entries = [json.loads(line) for line in lines if line.endswith("}")]
        return [entry for entry in entries if event in (None, entry["event"])]

    def names(self, event):
        return [entry["name"] for entry in self.log(event)]

    def _note(self, event, name, **more):
        with (self.folder / "log").open("a") as file:
            file.write("\n" + json.dumps({"event": event, "name": name, "time": time.time(), **more}))

    def command(self, *arguments):
        return [sys.executable, __file__, self.folder, *arguments]

    def install(self, assign=setattr):
        world, build = self, yt_dlp.YoutubeDL.build_request_director

        class StubRH(RequestHandler):
            def _validate(self, request):
                pass

            def _send(self, request):
                request.headers["Cookie"] = self._get_cookiejar(request).get_cookie_header(request.url) or ""
                status, body, *more = world.answer(request, self._get_proxies(request))
                if not isinstance(body, bytes | io.RawIOBase):
                    body = (body if isinstance(body, str) else json.dumps(body)).encode()
                headers = {"Content-Length": str(len(body)), **(more[0] if more else {})}
                response = Response(io.BytesIO(body) if isinstance(body, bytes) else body, request.url, headers, status)
                if status >= 400:
                    raise HTTPError(response)
                return response

        assign(yt_dlp.YoutubeDL, "build_request_director", lambda ydl, *_: build(ydl, [StubRH]))

        def open_output(name, mode, real=yt_dlp.downloader.common.sanitize_open):
            is_full = world._behaviour("*", "*").get("disk_full")
            return (Path("/dev/full").open("wb", 0), name) if is_full else real(name, mode)

        assign(yt_dlp.downloader.common, "sanitize_open", open_output)
        # Looking for JavaScript runtimes starts four programs for each client.
        assign(
            sys.modules.get("kairos_datasets.media.fetch.client")
            or __import__("kairos_datasets.media.fetch.client", fromlist="_"),
            "JS_RUNTIMES",
            (),
        )

    def answer(self, request, proxies):
        url = urlsplit(request.url)
        text = request.url + (request.data or b"").decode()
        match = re.search(r'(BV\w{10})|(?:[?&]v=|v%3D|/embed/|/media/|"videoId": ?")(?!BV)([\w-]{11})', text)
        name = match[match.lastindex] if match else ""
        platform = "bilibili" if name.startswith("BV") or "bilibili" in url.hostname else "youtube"
        how = self._behaviour(name, platform)
        if url.path == "/watch" or url.path.startswith("/video/"):
            self._note("page", name, cookie=request.headers["Cookie"], proxy=proxies.get("all"), url=request.url)
        if url.hostname not in ("www.youtube.com", "www.bilibili.com", "api.bilibili.com", "127.0.0.1"):
            self._note("stray", name, url=request.url)
        if "offline" in how:
            raise TransportError(how["offline"])
        for prefix, status in how.get("http", {}).items():
            if url.path.startswith(prefix):
                return status, ""
        if url.path.startswith("/media"):
            return self._media(name, url.path.rpartition("/")[2], request, how)
        return (self._bilibili if platform == "bilibili" else self._youtube)(name, url, how)

    def _youtube(self, name, url, how):
        if url.path == "/oembed":
            status = how.get("oembed", 404 if "reason" in how else 200)
            return (200, status) if isinstance(status, str) else (status, {"title": "t"})
        formats = [
            {"itag": itag, "url": f"{MEDIA}/{name}/{itag}?ip=203.0.113.9", "mimeType": f'video/mp4; codecs="{codec}"'}
            | {"width": width, "height": height, "fps": fps}
            for itag, codec, width, height, fps in how.get("formats", FORMATS)
        ]
        if formats and not how.get("silent"):
            formats.append({"itag": 140, "url": f"{MEDIA}/{name}/140", "mimeType": 'audio/mp4; codecs="mp4a.40.2"'})
        details = {
            "videoId": how.get("answers_as", name),
            "title": "t",
            "lengthSeconds": str(how.get("listed", how.get("seconds", 10))),
        }
        player = {
            "playabilityStatus": {"status": "OK"},
            "videoDetails": details,
            "streamingData": {"adaptiveFormats": formats},
        }
        if "reason" in how:
            message = {key: {"simpleText": how[key]} for key in ("reason", "subreason") if key in how}
            screen = {"playerErrorMessageRenderer": message} | (
                {"playerCaptchaViewModel": {"x": 1}} if how.get("captcha") else {}
            )
            player = {"playabilityStatus": {"status": "ERROR", "reason": how["reason"], "errorScreen": screen}}
        if url.path == "/watch":
            initial = "" if how.get("bare_page") else f"var ytInitialPlayerResponse = {json.dumps(player)};"
            return 200, f'<script>{initial}var ytInitialData = {{"contents": {{"x": 1}}}};</script>'
        if url.path.startswith("/embed/"):
            return 200, 'ytcfg.set({"INNERTUBE_CONTEXT": {"client": {}}});'
        replies = {"/youtubei/v1/player": player, "/youtubei/v1/next": {"contents": {"x": 1}}}
        return (200, replies[url.path]) if url.path in replies else (404, "")

    def _bilibili(self, name, url, how):
        pages = [{"page": n, "cid": 10 + n} for n in range(1, how.get("pages", 2) + 1)]
        data = {
            "bvid": name,
            "aid": 2,
            "cid": 11,
            "title": "t",
            "pages": pages,
            "is_upower_exclusive": how.get("supporters"),
        }
        if url.path.startswith("/video/"):
            state = {"error": {"trueCode": how["page_code"]}} if "page_code" in how else {"videoData": data}
            return 200, how.get("page") or f"<script>window.__INITIAL_STATE__={json.dumps(state)};</script>"
        if url.path.startswith("/x/web-interface/") and "/view" in url.path and not is_signed(url.query):
            return 412, ""
        cid = parse_qs(url.query).get("cid", [""])[0]
        dash = {
            "video": [
                {"id": 64, "baseUrl": f"{MEDIA}/{name}/{cid}-{number}.m4s?x", "mimeType": "video/mp4", "codecs": codec}
                | {"width": 1280, "height": 720}
                for number, codec in ((30064, H264), (100024, AV1))
            ],
            "audio": [{"id": 30280, "baseUrl": f"{MEDIA}/{name}/140", "mimeType": "audio/mp4", "codecs": "mp4a.40.2"}],
        }
        play = {"timelength": 1000 * how.get("listed", how.get("seconds", 10))}
        if how.get("preview"):
            play |= {
                "accept_description": ["试看"],
                "quality": 16,
                "durl": [{"url": f"{MEDIA}/{name}/16.mp4", "length": 3000, "size": 9}],
            }
        elif cid != "None" and not how.get("no_streams"):
            play["dash"] = dash
        keys = {"img_url": f"/{'a' * 32}.png", "sub_url": f"/{'b' * 32}.png"}
        replies = {
            "/x/player/pagelist": {"data": pages},
            "/x/web-interface/nav": {"data": {"wbi_img": keys}},
            "/x/player/wbi/playurl": {"code": how.get("play_code", 0), "data": play},
            "/x/player/wbi/v2": {"data": {}},
            "/x/web-interface/wbi/view/detail": {"code": how.get("api", 0), "data": {"View": data}},
        }
        return (200, replies[url.path]) if url.path in replies else (404, "")

    def _media(self, name, stream, request, how):
        body = clip(how.get("seconds", 10), "audio" if stream == "140" else "video", tuple(how.get("hole", ())))
        body = {"html": b"<!DOCTYPE html><html>Sign in</html>", "empty": b"", "cut": body[: len(body) * 2 // 3]}.get(
            how.get("body"), body
        )
        first = int((re.match(r"bytes=(\d+)", request.headers.get("Range") or "") or [0, 0])[1])
        tries = self.names("media").count(name) if "breaks" in how else 0
        self._note("media", name, stream=stream, first=first)
        if first >= len(body) > 0:
            return 416, ""
        world = self

        class Body(io.RawIOBase):
            position = first

            def __len__(self):
                return len(body) - first

            def read(self, size=-1):
                if self.position > first and tries < how.get("breaks", 0):
                    raise TransportError("Connection reset")
                time.sleep(how.get("delay", 0))
                chunk = body[self.position : self.position + min(size, 1 if tries < how.get("breaks", 0) else 400)]
                self.position += len(chunk)
                if chunk and self.position == len(body):
                    world._note("sent", name, stream=stream)
                return chunk

        return (
            (206, Body(), {"Content-Range": f"bytes {first}-{len(body) - 1}/{len(body)}"}) if first else (200, Body())
        )


if __name__ == "__main__":
    from kairos_datasets.cli import main

    World(sys.argv.pop(1)).install()
    main()
