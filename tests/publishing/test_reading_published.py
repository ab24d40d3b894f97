"""Reading what was published, and links to it."""

import functools
import http.server
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import content, files, rows
from kairos_datasets import (
    CorpusDamaged,
    CorpusUnreachable,
    load_dataset,
    open_corpus,
)
from published import REPO, VIDEO
from servers import serving


def test_a_running_reader_follows_a_new_version(hub, local, later):
    local.publish(REPO)
    missing_files, timed = open_corpus(REPO), open_corpus(REPO)
    local.takedown(VIDEO)
    local.publish(REPO, keep_history=True)
    assert VIDEO not in {row["video_id"] for row in missing_files.rows("shots")}
    later(days=0.01)
    assert VIDEO not in timed


def test_a_domain_takes_few_requests_and_then_reads_offline(hub, local, monkeypatch):
    local.publish(REPO)
    hub.log.clear()
    options = {"split": "train", "streaming": True, "domain": "sports"}
    expected = list(load_dataset("local", **options))
    assert list(pickle.loads(pickle.dumps(load_dataset(REPO, **options)))) == expected
    assert len(hub.log) <= 8
    assert all("/sports/" in path or path.endswith("manifest.json") for _, path, _ in hub.log)
    hub.trouble = lambda *_: 503
    with pytest.warns(UserWarning, match="downloaded before"):
        assert list(load_dataset(REPO, **options)) == expected
    hub.log.clear()
    monkeypatch.setenv("KAIROS_OFFLINE", "1")
    assert list(load_dataset(REPO, **options)) == expected
    with pytest.raises(CorpusUnreachable, match="Offline mode"):
        rows("qa", REPO)
    assert hub.log == []


@pytest.mark.slow
def test_small_columns_of_large_files_are_read_by_range(hub):
    subprocess.run(
        [sys.executable, Path(__file__).parents[2] / "tools/synthetic_corpus.py", "big", "--videos", "40"], check=True
    )
    open_corpus("big").publish(REPO)
    hub.log.clear()
    columns = ["video_id", "second", "is_reference"]
    assert rows("frames", REPO, columns=columns) == rows("frames", "big", columns=columns)
    assert sum(size for *_, size in hub.log) < sum(map(len, files("big/data/frames").values())) / 3
    assert list(open_corpus(REPO, offline=True).rows("frames", columns=columns))
    assert (open_corpus(REPO).stats(), content(REPO)) == (open_corpus("big").stats(), content("big"))


def test_the_hub_may_drop_connections_but_not_change_bytes(hub, local):
    local.publish(REPO)
    failures = iter(["drop", 500, None, 429, "drop", None] * 6)
    hub.trouble = lambda *_: next(failures, None)
    assert rows("qa", REPO) == rows("qa", "local")
    name = next(name for name in hub.files(REPO) if name.startswith("data/shots"))
    hub.files(REPO)[name] = hub.files(REPO)[name][::-1]
    with pytest.raises(CorpusDamaged, match="does not match the manifest"):
        rows("shots", REPO)


@pytest.mark.slow
def test_s3_with_dropped_connections_and_forked_workers(s3, local, monkeypatch, dead_address):
    options = {"endpoint_url": s3.url, "key": "id", "secret": "s3-secret"}
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{dead_address}")
    local.publish(f"{s3.bucket}/a", storage_options=options)
    s3.drops = 4
    stream = load_dataset(
        f"{s3.bucket}/a", "shots", split="train", streaming=True, storage_options=options, columns="start"
    )
    assert list(stream.take(9)) == list(load_dataset("local", "shots", split="train[:9]", columns="start"))
    assert s3.drops <= 0
    assert b"s3-secret" not in b"".join(files(os.environ["KAIROS_HOME"]).values())
    torch = pytest.importorskip("torch")
    loader = torch.utils.data.DataLoader(
        stream, batch_size=None, num_workers=2, multiprocessing_context="fork", timeout=60
    )
    assert sorted(row["start"] for row in loader) == sorted(row["start"] for row in stream)


def test_links(hub, local, kairos):
    local.publish(REPO)
    for source in ("local", REPO, "local", REPO):
        assert kairos("link", source, "--json")["videos"] == kairos("stats", "--json")["videos"] == 3
    assert "kairos subset" in kairos("takedown", VIDEO, code=1)
    card = Path("kairos/README.md").read_text()
    local.takedown(VIDEO)
    local.publish(REPO, keep_history=True)
    assert len(open_corpus()) == 2
    assert Path("kairos/README.md").read_text() != card
    kairos("subset", "copy")
    assert content("copy") == content("local")
    shutil.rmtree("kairos")
    shutil.copytree("local", "kairos")
    assert "left alone" in kairos("link", REPO, code=1)


def test_a_plain_web_server_serves_a_corpus(local):
    local.publish("site")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=Path("site").absolute())
    with serving(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)) as server:
        assert rows("seconds", f"http://127.0.0.1:{server.server_port}") == rows("seconds", "local")
