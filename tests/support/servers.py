"""Made-up servers on loopback: a Hugging Face Hub, a chat model, and a relay that drops connections."""

import base64
import contextlib
import fnmatch
import hashlib
import json
import re
import socket
import socketserver
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

TOKEN = "hf_madeup"
_REPO_PATH = re.compile(r"(?:/api)?/datasets/([^/]+/[^/.]+)(?:\.git)?/?([^/]*)/?([^/]*)/?(.*)")
_ACTIONS_THAT_WRITE = ("commit", "preupload", "info", "super-squash")
_MOST_LINES_IN_A_COMMIT = 256


@contextlib.contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


class _Response(NamedTuple):
    status: int
    body: object
    """Bytes, or anything to send as JSON."""
    headers: dict | None = None

    @property
    def content(self):
        return self.body if isinstance(self.body, bytes) else json.dumps(self.body).encode()


class _Server(ThreadingHTTPServer):
    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.log = []

    def handle_error(self, request, client_address):
        # Tests kill clients in the middle of a request.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def read_body(self):
        return self.rfile.read(int(self.headers.get("Content-Length") or 0))

    def send_headers(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


class Hub(_Server):
    """``trouble`` is asked about each request, and may answer with a status or with "drop"."""

    def __init__(self):
        super().__init__(_HubHandler)
        self.repos = {}
        self.blobs = {}
        # Anybody may list a gated repository's files, and only somebody who is logged in may read them.
        self.is_gated = False
        self.trouble = lambda method, path: None

    def files(self, repo, revision="main"):
        return self.repos[repo]["commits"][self.sha(repo, revision)]

    def sha(self, repo, revision="main"):
        if revision == "main":
            return next(reversed(self.repos[repo]["commits"]))
        return revision

    def commit(self, repo, files):
        sha = hashlib.sha1(repr((len(self.log), sorted(files))).encode()).hexdigest()
        self.repos[repo]["commits"][sha] = files
        return sha


class _HubHandler(_Handler):
    def handle_any(self):
        url = urlsplit(self.path)
        body = self.read_body()
        trouble = self.server.trouble(self.command, url.path)
        response = _Response(trouble, {}) if isinstance(trouble, int) else self.answer(url, body)
        content = response.content
        sent = b"" if self.command == "HEAD" else content
        self.server.log.append((self.command, unquote(url.path), len(sent)))
        self.send_headers(response.status, {"Content-Length": len(content), **(response.headers or {})})
        self.close_connection = trouble == "drop"
        self.wfile.write(sent[: len(sent) // 2] if trouble == "drop" else sent)

    do_GET = do_HEAD = do_POST = do_PUT = handle_any

    @property
    def is_owner(self):
        return self.headers.get("Authorization") == f"Bearer {TOKEN}"

    def answer(self, url, body):
        if url.path == "/api/validate-yaml":
            if b"license: made-up" in body:
                return _Response(400, {"errors": [{"message": '"license" must be one of [mit]'}]})
            return _Response(200, {"errors": []})
        if url.path.startswith("/blobs/"):
            self.server.blobs[hashlib.sha256(body).hexdigest()] = body
            return _Response(200, {})
        if url.path == "/api/repos/create" and self.is_owner:
            return self.create_repo(json.loads(body))
        match = _REPO_PATH.fullmatch(url.path)
        if match:
            repo, action, revision, name = map(unquote, match.groups())
            if self.is_allowed(repo, action):
                return self.answer_in_repo(repo, action, revision or "main", name, url.query, body)
        return _Response(401, {}, {"X-Error-Code": "RepoNotFound"})

    def is_allowed(self, repo, action):
        if repo not in self.server.repos:
            return False
        return self.is_owner or not (self.server.repos[repo]["private"] or action in _ACTIONS_THAT_WRITE)

    def create_repo(self, request):
        hub = self.server
        repo = f"{request['organization']}/{request['name']}"
        body = {"url": f"{hub.url}/datasets/{repo}"}
        if repo in hub.repos:
            return _Response(409, body)
        hub.repos[repo] = {"private": request.get("visibility") == "private", "commits": {}}
        hub.commit(repo, {".gitattributes": b"*.parquet filter=lfs"})
        return _Response(200, body)

    def answer_in_repo(self, repo, action, revision, name, query, body):
        hub = self.server
        if action == "info":
            return self.blobs_to_upload(json.loads(body))
        sha = hub.sha(repo, revision)
        if sha not in hub.repos[repo]["commits"]:
            return _Response(404, {}, {"X-Error-Code": "RevisionNotFound"})
        files = hub.files(repo, sha)
        match action:
            case "" | "revision":
                return _Response(200, {"id": repo, "sha": sha, "private": hub.repos[repo]["private"]})
            case "preupload":
                return _upload_modes(json.loads(body), files)
            case "commit":
                return self.apply_commit(repo, sha, body.splitlines())
            case "super-squash":
                hub.repos[repo]["commits"].clear()
                return self.add_commit(repo, dict(files))
            case "paths-info":
                paths = parse_qs(body.decode())["paths"]
                return _Response(200, [entry for entry in _entries(files) if entry["path"] in paths])
            case "tree" if not name or name in _folders(files):
                return _tree(files, name, is_recursive="recursive=true" in query.lower())
            case "resolve" if hub.is_gated and not self.is_owner:
                return _Response(401, {}, {"X-Error-Code": "GatedRepo"})
            case "resolve" if name in files:
                return self.download(files[name], sha)
        return _Response(404, {}, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha})

    def blobs_to_upload(self, request):
        upload = {"actions": {"upload": {"href": f"{self.server.url}/blobs/"}}}
        lacking = [blob | upload for blob in request["objects"] if blob["oid"] not in self.server.blobs]
        return _Response(200, {"objects": lacking})

    def download(self, content, sha):
        headers = {"X-Repo-Commit": sha, "ETag": f'"{hashlib.sha1(content).hexdigest()}"'}
        span = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if span is None:
            return _Response(200, content, headers)
        first, last = map(int, span.groups())
        return _Response(206, content[first : last + 1], headers)

    def apply_commit(self, repo, parent, lines):
        if len(lines) > _MOST_LINES_IN_A_COMMIT:
            return _Response(504, {})
        files = dict(self.server.files(repo, parent))
        for line in lines:
            operation = json.loads(line)
            value = operation["value"]
            match operation["key"]:
                case "header":
                    if value.get("parentCommit", parent) != parent:
                        return _Response(412, {"error": "A commit has happened since."})
                case "deletedFile":
                    del files[value["path"]]
                case "lfsFile":
                    files[value["path"]] = self.server.blobs[value["oid"]]
                case _:
                    files[value["path"]] = base64.b64decode(value["content"])
        return self.add_commit(repo, files)

    def add_commit(self, repo, files):
        sha = self.server.commit(repo, files)
        return _Response(200, {"commitUrl": f"{self.server.url}/datasets/{repo}/commit/{sha}", "commitOid": sha})


def _folders(files):
    return {str(folder) for path in files for folder in PurePosixPath(path).parents} - {"."}


def _entries(files):
    entries = [{"type": "directory", "path": path, "oid": "0"} for path in _folders(files)]
    return entries + [{"type": "file", "path": path, "oid": "0", "size": len(files[path])} for path in files]


def _tree(files, folder, *, is_recursive):
    prefix = f"{folder}/" if folder else ""
    pattern = re.escape(prefix) + (".+" if is_recursive else "[^/]+")
    return _Response(200, [entry for entry in _entries(files) if re.fullmatch(pattern, entry["path"])])


def _upload_modes(request, files):
    ignored = request.get("gitIgnore") or files.get(".gitignore", b"").decode()
    modes = []
    for file in request["files"]:
        path = file["path"]
        mode = "lfs" if path.endswith(".parquet") else "regular"
        is_ignored = any(fnmatch.fnmatch(path, pattern) for pattern in ignored.splitlines())
        modes.append({"path": path, "uploadMode": mode, "shouldIgnore": is_ignored})
    return _Response(200, {"files": modes})


class Relay(socketserver.ThreadingTCPServer):
    """Passes connections on to a port. While ``drops`` is above 0, each is cut in the middle of a long reply."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        _, own_port = self.server_address
        self.url = f"http://127.0.0.1:{own_port}"
        self.port = port
        self.drops = 0

    def finish_request(self, request, client_address):
        with socket.create_connection(("127.0.0.1", self.port)) as upstream:
            threading.Thread(target=self._pass_on, args=(request, upstream), daemon=True).start()
            self._pass_on(upstream, request, may_drop=True)

    def _pass_on(self, source, sink, may_drop=False):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if may_drop and self.drops > 0 and len(data) > 1500:
                    self.drops -= 1
                    sink.sendall(data[:-100])
                    break
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


class Ended(NamedTuple):
    """A reply's text, and how it ended: whole, cut or refused."""

    text: str
    how: str


class Chat(_Server):
    """Speaks the chat protocols of OpenAI, Anthropic and Gemini. Each reply counts 7 tokens in and 3 out.

    ``answer`` gets the request's JSON and gives the reply's text, an ``Ended``, (status, body) or
    (status, body, headers).
    """

    request_queue_size = 256

    def __init__(self, answer=lambda request: "A"):
        super().__init__(_ChatHandler)
        self.answer = answer
        self.spec = f"openai:made-up@{self.url}/v1"
        self.uploads = []
        self.deleted = []


class _ChatHandler(_Handler):
    def do_POST(self):
        body = self.read_body()
        # The first two are Gemini's resumable upload, after which a video is processed for a moment.
        if self.path.startswith("/upload/"):
            self.respond(_Response(200, {}, {"X-Goog-Upload-URL": f"{self.server.url}/bytes"}))
        elif self.path == "/bytes":
            file = {"name": f"files/{len(self.server.uploads)}", "state": "PROCESSING"}
            self.server.uploads.append(body)
            self.respond(_Response(200, {"file": file}, {"X-Goog-Upload-Status": "final"}))
        else:
            self.respond(self.chat(json.loads(body)))

    def do_GET(self):
        self.respond(_Response(200, {"name": self.file_name, "uri": self.server.url + self.path, "state": "ACTIVE"}))

    def do_DELETE(self):
        self.server.deleted.append(self.file_name)
        self.respond(_Response(200, {}))

    @property
    def file_name(self):
        """The path without the version of Gemini's API."""
        _, _, name = self.path.split("/", 2)
        return name

    def chat(self, request):
        self.server.log.append({"path": self.path, "headers": self.headers, "json": request})
        answer = self.server.answer(request)
        if isinstance(answer, str):
            answer = Ended(answer, "whole")
        if not isinstance(answer, Ended):
            return _Response(*answer)
        if self.path.endswith("/messages"):
            return _Response(200, _as_anthropic(answer))
        if self.path.endswith(":generateContent"):
            return _Response(200, _as_gemini(answer))
        return _Response(200, _as_openai(answer))

    def respond(self, response):
        content = response.content
        headers = {**(response.headers or {}), "Content-Length": len(content), "Content-Type": "application/json"}
        self.send_headers(response.status, headers)
        self.wfile.write(content)


def _as_openai(answer):
    reason = {"whole": "stop", "cut": "length", "refused": "content_filter"}[answer.how]
    choice = {"index": 0, "message": {"role": "assistant", "content": answer.text}, "finish_reason": reason}
    return {"choices": [choice], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}


def _as_anthropic(answer):
    return {
        "type": "message",
        "content": [{"type": "text", "text": answer.text}],
        "stop_reason": {"whole": "end_turn", "cut": "max_tokens", "refused": "refusal"}[answer.how],
        "usage": {"input_tokens": 7, "output_tokens": 3},
    }


def _as_gemini(answer):
    reason = {"whole": "STOP", "cut": "MAX_TOKENS", "refused": "RECITATION"}[answer.how]
    candidate = {"content": {"role": "model", "parts": [{"text": answer.text}]}, "finishReason": reason}
    return {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 7, "candidatesTokenCount": 3}}
