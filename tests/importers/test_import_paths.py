"""What a PATH may be: a file, folder, archive or pattern, on this machine or behind a URL."""

import functools
import http.server
import shutil
import socket
import threading
from pathlib import Path

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from helpers import column, content, write
from kairos_datasets import CorpusUnreachable, InvalidInput, import_corpus


class Handler(http.server.SimpleHTTPRequestHandler):
    """Python's own file server, which cannot send ranges, with two addresses that go wrong."""

    def send_head(self):
        if self.path.startswith("/private"):
            return self.send_error(403)
        if self.path.startswith("/cut"):
            self.send_response(200)
            self.send_header("Content-Length", "1000")
            return self.end_headers()
        return super().send_head()

    def log_message(self, *_):
        pass


@pytest.fixture
def web(tmp_path):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def captions():
    write("in/a b.json", ["A dog."])
    write("in/c.json", ["A cat.", "It sleeps."])
    write("in/.hidden.json", "{")
    shutil.make_archive("all", "zip", "in")
    shutil.make_archive("all", "gztar", "in")
    memory = fsspec.filesystem("memory")
    memory.put("in", "/in", recursive=True)
    yield
    memory.rm("/in", recursive=True)


@pytest.mark.parametrize(
    "path",
    [
        "in/*.json",
        "all.zip",
        "all.tar.gz",
        "file://{here}/in",
        "memory://in",
        "memory://in/[ac]*.json",
        "{web}/in/",
        "{web}/in/[ac]*.json",
        "{web}/all.zip?signature=secret",
        "zip://[ac]*.json::{here}/all.zip",
    ],
)
def test_every_kind_of_path_gives_the_same_corpus(captions, web, path):
    import_corpus("frame-captions", "in", corpus="expected")
    import_corpus("frame-captions", path.format(here=Path.cwd().as_posix(), web=web))
    assert content() == content("expected")
    assert column("videos", "video_id") == ["a b", "c"]


def test_the_command_takes_urls_and_the_first_files(captions, kairos):
    kairos("import", "frame-captions", "memory://in", "--max-files", "1")
    assert column("videos", "video_id") == ["a b"]


def test_parquet_comes_from_a_server_without_ranges(web):
    pq.write_table(pa.table({"video_id": ["a"], "duration": [9]}), "list.parquet")
    import_corpus("videos", f"{web}/list.parquet")
    assert column("videos", "duration") == [9]


def test_the_authors_layout_is_read_from_archives_and_urls(web):
    write("in/clip/descriptions.jsonl", [{"timestamp": 0, "shot_id": 0, "is_reference": True, "description": "Sky."}])
    write("in/clip/entities_final.json", [{"label": "cloud"}])
    for number, path in enumerate([shutil.make_archive("all", "tar", "in"), f"{web}/in/"]):
        import_corpus("kairos", path, corpus=f"corpus{number}")
        assert column("entities", "label", f"corpus{number}") == ["cloud"]


@pytest.mark.parametrize(
    ("path", "error", "message"),
    [
        ("{web}/gone.csv?signature=secret", InvalidInput, "gone.csv does not exist"),
        ("{web}/private.csv?signature=secret", InvalidInput, "private.csv refuses access"),
        ("{web}/cut.csv?signature=secret", CorpusUnreachable, "cut.csv cannot be read"),
        ("{web}/clip.mp4", InvalidInput, "Download it first"),
        ("memory://nothing/*.csv", InvalidInput, "No file matches"),
        ("nothing/*.csv", InvalidInput, "No file matches"),
        ("nosuch://a.csv", InvalidInput, "cannot be opened"),
    ],
)
def test_a_path_that_cannot_be_read_is_named_without_its_secrets(web, path, error, message):
    write("clip.mp4", "pixels")
    with pytest.raises(error, match=message) as raised:
        import_corpus("videos", path.format(web=web))
    assert "secret" not in str(raised.value)
    assert not Path("kairos").exists()


def test_a_server_that_is_down_is_not_taken_for_a_missing_file():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(CorpusUnreachable, match="cannot be read"):
            import_corpus("videos", f"http://127.0.0.1:{unused.getsockname()[1]}/list.csv")


def test_a_broken_tar_archive_is_refused():
    with pytest.raises(InvalidInput, match="not a whole tar archive"):
        import_corpus("subtitles", write("a.tar", "ustar"))
