"""A made-up Hugging Face Hub, and a relay that drops connections. Both listen on loopback."""

import base64
import contextlib
import fnmatch
import hashlib
import json
import re
import socket
import socketserver
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

TOKEN = "hf_madeup"


@contextlib.contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


class Hub(ThreadingHTTPServer):
    """``trouble`` is asked about each request, and may answer with a status or with "drop"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs, self.log = {}, {}, []
        self.trouble = lambda method, path: None

    def files(self, repo, revision="main"):
        commits = self.repos[repo]["commits"]
        return commits[self.sha(repo, revision)]

    def sha(self, repo, revision="main"):
        return [*self.repos[repo]["commits"]][-1] if revision == "main" else revision

    def commit(self, repo, files):
        sha = hashlib.sha1(repr((len(self.log), sorted(files))).encode()).hexdigest()
        self.repos[repo]["commits"][sha] = files
        return sha

    def handle_error(self, request, client_address):
        pass


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle_any(self):
        hub, url = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        trouble = hub.trouble(self.command, url.path)
        status, content, headers = (trouble, {}, {}) if isinstance(trouble, int) else self.answer(url, body)
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        hub.log.append((self.command, unquote(url.path), len(content) * (self.command != "HEAD")))
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content[: len(content) // 2] if trouble == "drop" else content)
        self.close_connection = trouble == "drop"

    do_GET = do_HEAD = do_POST = do_PUT = handle_any

    def answer(self, url, body):
        hub, is_owner = self.server, self.headers.get("Authorization") == f"Bearer {TOKEN}"
        if url.path == "/api/validate-yaml":
            errors = [{"message": '"license" must be one of [mit]'}] * ("license: made-up" in body.decode())
            return 400 if errors else 200, {"errors": errors}, {}
        if url.path.startswith("/blobs/"):
            hub.blobs[hashlib.sha256(body).hexdigest()] = body
            return 200, {}, {}
        if url.path == "/api/repos/create" and is_owner:
            asked = json.loads(body)
            repo = f"{asked['organization']}/{asked['name']}"
            if is_new := repo not in hub.repos:
                hub.repos[repo] = {"private": asked.get("visibility") == "private", "commits": {}}
                hub.commit(repo, {".gitattributes": b"*.parquet filter=lfs"})
            return 200 if is_new else 409, {"url": f"{hub.url}/datasets/{repo}"}, {}
        match = re.fullmatch(r"(?:/api)?/datasets/([^/]+/[^/.]+)(?:\.git)?/?([^/]*)/?([^/]*)/?(.*)", url.path)
        repo, action, revision, name = map(unquote, match.groups()) if match else [""] * 4
        is_write = action in ("commit", "preupload", "info", "super-squash")
        if repo not in hub.repos or (not is_owner and (hub.repos[repo]["private"] or is_write)):
            return 401, {}, {"X-Error-Code": "RepoNotFound"}
        if action == "info":
            wanted = [item for item in json.loads(body)["objects"] if item["oid"] not in hub.blobs]
            return 200, {"objects": [i | {"actions": {"upload": {"href": f"{hub.url}/blobs/"}}} for i in wanted]}, {}
        if (sha := hub.sha(repo, revision or "main")) not in hub.repos[repo]["commits"]:
            return 404, {}, {"X-Error-Code": "RevisionNotFound"}
        files = hub.files(repo, sha)
        if is_write:
            return self.write(repo, action, body, sha, files)
        if action in ("", "revision"):
            return 200, {"id": repo, "sha": sha, "private": hub.repos[repo]["private"]}, {}
        folders = {path[: slash.start()] for path in files for slash in re.finditer("/", path)}
        entries = [{"type": "directory", "path": path, "oid": "0"} for path in folders]
        entries += [{"type": "file", "path": path, "oid": "0", "size": len(files[path])} for path in files]
        if action == "paths-info":
            return 200, [entry for entry in entries if entry["path"] in parse_qs(body.decode())["paths"]], {}
        if action == "tree" and (not name or name in folders):
            below = re.escape(name + "/" * bool(name)) + (".+" if "recursive=true" in url.query.lower() else "[^/]+")
            return 200, [entry for entry in entries if re.fullmatch(below, entry["path"])], {}
        if action != "resolve" or name not in files:
            return 404, {}, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha}
        headers = {"X-Repo-Commit": sha, "ETag": f'"{hashlib.sha1(files[name]).hexdigest()}"'}
        if span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            return 206, files[name][int(span[1]) : int(span[2]) + 1], headers
        return 200, files[name], headers

    def write(self, repo, action, body, sha, files):
        hub, files = self.server, dict(files)
        if action == "preupload":
            asked = json.loads(body)
            ignored = (asked.get("gitIgnore") or files.get(".gitignore", b"").decode()).splitlines()
            found = [
                {"path": path, "uploadMode": "lfs" if path.endswith(".parquet") else "regular"}
                | {"shouldIgnore": any(fnmatch.fnmatch(path, pattern) for pattern in ignored)}
                for path in (file["path"] for file in asked["files"])
            ]
            return 200, {"files": found}, {}
        if action == "commit" and len(body.splitlines()) > 256:
            return 504, {}, {}
        if action == "super-squash":
            hub.repos[repo]["commits"].clear()
        for item in map(json.loads, body.splitlines() if action == "commit" else ()):
            key, value = item["key"], item["value"]
            if key == "header" and value.get("parentCommit", sha) != sha:
                return 412, {"error": "A commit has happened since."}, {}
            if key == "deletedFile":
                del files[value["path"]]
            elif key != "header":
                files[value["path"]] = (
                    hub.blobs[value["oid"]] if key == "lfsFile" else base64.b64decode(value["content"])
                )
        sha = hub.commit(repo, files)
        return 200, {"commitUrl": f"{hub.url}/datasets/{repo}/commit/{sha}", "commitOid": sha}, {}


class Relay(socketserver.ThreadingTCPServer):
    """Passes connections on to a port. While ``drops`` is above 0, each is cut in the middle of a long reply."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.url, self.port, self.drops = f"http://127.0.0.1:{self.server_address[1]}", port, 0

    def finish_request(self, request, client_address):
        def pump(source, sink, may_drop):
            with contextlib.suppress(OSError):
                while data := source.recv(1 << 16):
                    if may_drop and self.drops > 0 and len(data) > 1500:
                        self.drops -= 1
                        sink.sendall(data[:-100])
                        break
                    sink.sendall(data)
                sink.shutdown(socket.SHUT_RDWR)

        with socket.create_connection(("127.0.0.1", self.port)) as upstream:
            threading.Thread(target=pump, args=(request, upstream, False), daemon=True).start()
            pump(upstream, request, True)


class Ended(NamedTuple):
    """A reply's text, and how it ended: whole, cut or refused."""

    text: str
    how: str


# In the words of OpenAI, Anthropic and Gemini.
_ENDINGS = {
    "whole": ("stop", "end_turn", "STOP"),
    "cut": ("length", "max_tokens", "MAX_TOKENS"),
    "refused": ("content_filter", "refusal", "RECITATION"),
}


class Chat(ThreadingHTTPServer):
    """Speaks the chat protocols of OpenAI, Anthropic and Gemini.

    ``answer`` gets the request's JSON and gives the reply's text, an ``Ended``, (status, body) or
    (status, body, headers).
    """

    request_queue_size = 256

    def __init__(self, answer=lambda request: "A"):
        super().__init__(("127.0.0.1", 0), _ChatHandler)
        self.url, self.answer, self.log = f"http://127.0.0.1:{self.server_port}", answer, []
        self.spec = f"openai:made-up@{self.url}/v1"
        self.uploads, self.deleted = [], []


class _ChatHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        # Gemini's resumable upload, after which a video is processed for a moment.
        if self.path.startswith("/upload/"):
            return self.reply(200, {}, {"X-Goog-Upload-URL": f"{self.server.url}/bytes"})
        if self.path == "/bytes":
            self.server.uploads.append(content)
            file = {"name": f"files/{len(self.server.uploads) - 1}", "state": "PROCESSING"}
            return self.reply(200, {"file": file}, {"X-Goog-Upload-Status": "final"})
        self.server.log.append({"path": self.path, "headers": self.headers, "json": (request := json.loads(content))})
        found = self.server.answer(request)
        if isinstance(found, str):
            found = Ended(found, "whole")
        return self.reply(*((200, self.wrapped(*found)) if isinstance(found, Ended) else found))

    def do_GET(self):
        self.reply(200, {"name": self.path.split("/", 2)[2], "uri": self.server.url + self.path, "state": "ACTIVE"})

    def do_DELETE(self):
        self.server.deleted.append(self.path.split("/", 2)[2])
        self.reply(200, {})

    def reply(self, status, body, *headers):
        self.send_response(status)
        content = json.dumps(body).encode()
        for name, value in dict(
            *headers, **{"Content-Length": len(content), "Content-Type": "application/json"}
        ).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def wrapped(self, text, how):
        openai, anthropic, gemini = _ENDINGS[how]
        if self.path.endswith("/messages"):
            usage = {"input_tokens": 7, "output_tokens": 3}
            return {
                "type": "message",
                "content": [{"type": "text", "text": text}],
                "stop_reason": anthropic,
                "usage": usage,
            }
        if self.path.endswith(":generateContent"):
            candidate = {"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": gemini}
            return {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 7, "candidatesTokenCount": 3}}
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": openai}
        return {"choices": [choice], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}
