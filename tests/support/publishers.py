"""Made-up publishers of datasets, on loopback, and entries of the catalogue for them."""

import hashlib
import json
import os
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from helpers import write

ABOUT = {
    "title": "Toy",
    "summary": "Made up for a test.",
    "layers": ["qa"],
    "size": "Small",
    "license": "Toy licence",
    "citation": "Toy et al.",
    "homepage": "https://toy.invalid",
    "videos": "There are none.",
}


class FileServer(ThreadingHTTPServer):
    """Serves ``files`` by their names. ``trouble`` gets each request's first byte, and may answer "drop"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _FileHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.log = []
        self.trouble = lambda start: None
        self.sends_ranges = True

    def publish(self, name, content):
        """Returns the file as an entry describes it."""
        self.files[name] = content
        return {"url": f"{self.url}/{name}", "size_bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}

    def handle_error(self, request, client_address):
        pass


class _FileHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        name = self.path.lstrip("/")
        if name not in self.server.files:
            self.send_error(404)
            return
        content = self.server.files[name]
        span = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")) if self.server.sends_ranges else None
        start = int(span[1]) if span else 0
        if span:
            content = content[start : int(span[2]) + 1]
        self.server.log.append((name, start))
        is_dropped = self.server.trouble(start) == "drop"
        self.send_response(206 if span else 200)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if is_dropped else content)


def put_on_hub(hub, repo, files):
    """Returns the new commit."""
    hub.repos.setdefault(repo, {"private": False, "commits": {}})
    return hub.commit(repo, files)


def write_entry(name="toy", **keys):
    lines = [f"{key} = {_toml(value)}" for key, value in (ABOUT | keys).items()]
    write(Path(os.environ["KAIROS_CATALOGUE"], f"{name}.toml"), "\n".join(lines))


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value)


def questions(*video_ids, answer="yes"):
    """The bytes of a file with one question on each video."""
    rows = [
        {"id": name, "video_id": name, "question": f"Is it {name}?", "options": ["yes", "no"], "answer": answer}
        for name in video_ids
    ]
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def part(name, *files):
    return {"name": name, "format": "mcq", "split": name, "benchmark": "toy", "files": list(files)}
