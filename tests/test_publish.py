"""Publishing, reading what was published, and links."""

import functools
import http.server
import itertools
import json
import os
import pickle
import shutil
import subprocess
import sys
import time
from pathlib import Path

import fsspec
import pytest
import yaml
from helpers import content, files, list_videos, rows, stored_media, write
from servers import TOKEN, Hub, Relay, serving

from kairos_datasets import (
    CorpusDamaged,
    CorpusNotFound,
    CorpusUnreachable,
    InvalidInput,
    VideoTakenDown,
    import_corpus,
    load_dataset,
    open_corpus,
)

REPO, VIDEO = "org/name", "synthetic-sports-1"


@pytest.fixture
def hub(monkeypatch, tmp_path_factory):
    from huggingface_hub import constants

    with serving(Hub()) as server:
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + template[template.index("/{") :])
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr("datasets.config.HF_ENDPOINT", server.url)
        monkeypatch.setattr("huggingface_hub.utils._http.time.sleep", lambda s, sleep=time.sleep: sleep(min(s, 0.01)))
        settings = {"HF_ENDPOINT": server.url, "HF_TOKEN": TOKEN, "HF_HOME": tmp_path_factory.mktemp("hf")}
        for name, value in (settings | {"HF_HUB_DISABLE_XET": 1}).items():
            monkeypatch.setenv(name, str(value))
        yield server


@pytest.fixture
def s3(monkeypatch):
    """An S3 server behind a relay, named in the environment as users would."""
    moto = pytest.importorskip("moto.server")
    s3fs = pytest.importorskip("s3fs")
    (server := moto.ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
    with serving(Relay(server.get_host_and_port()[1])) as relay:
        settings = {"ENDPOINT_URL": relay.url, "ACCESS_KEY_ID": "id", "SECRET_ACCESS_KEY": "s3-secret"}
        for name, value in (settings | {"EC2_METADATA_DISABLED": "true"}).items():
            monkeypatch.setenv(f"AWS_{name}", value)
        s3fs.S3FileSystem.clear_instance_cache()
        relay.bucket = f"s3://bucket{relay.server_address[1]}"
        fsspec.filesystem("s3").mkdir(relay.bucket)
        yield relay
    server.stop()


@pytest.fixture
def local(sample):
    shutil.copytree(sample, "local")
    return open_corpus("local")


def in_new_process(expression):
    # Naming a commit keeps stock `datasets` from asking a second host about the repository.
    program = f"import json, datasets, kairos_datasets as k; print(json.dumps({expression}))"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("where", ["hub", "s3"])
def test_real_data_from_import_to_takedown(real, kairos, request, where):
    server = request.getfixturevalue(where)
    address = REPO if where == "hub" else f"{server.bucket}/corpus"
    import_corpus("videomme", next((real / "videomme").iterdir()), corpus="local")
    sports = [row["video_id"] for row in open_corpus("local").select(domain="sports").rows("qa")]

    def streamed():
        kairos("link", address)
        stock = f"{REPO!r}, revision={server.sha(REPO)!r}" if where == "hub" else "'kairos'"
        return in_new_process(
            f"[[row['video_id'] for row in rows] for rows in (k.load_dataset({address!r}, 'qa', domain='sports', "
            f"split='test', streaming=True), datasets.load_dataset({stock}, name='qa.sports', split='test', "
            "streaming=True), datasets.load_dataset('kairos', 'qa.sports', split='test'))]"
        )

    first = kairos("publish", address, "--corpus", "local", "--license", "CC-BY-4.0", "--json")
    assert (first["videos"], len(sports)) == (900, 360)
    assert streamed() == [sports] * 3
    kairos("takedown", sports[0], "--corpus", "local")
    second = kairos("publish", address, "--corpus", "local", "--json")
    assert (second["files_uploaded"], second["files_deleted"], second["license"]) == (3, 3, "cc-by-4.0")
    # An outdated link must not serve the rows from stock's own cache.
    with pytest.raises(AssertionError, match="FileNotFoundError"):
        in_new_process("len(datasets.load_dataset('kairos', 'qa.sports', split='test'))")
    assert streamed() == [sports[3:]] * 3


def test_only_listed_files_go_up_privately_and_once(hub, local, kairos):
    for name in ("cookies.txt", "a.mp4", "data/notes.txt"):
        write(f"local/{name}", "private")
    assert "(private)" in kairos("publish", REPO, "--corpus", "local")
    published = hub.files(REPO)
    assert {name for name in published if not name.endswith(".parquet")} == {
        ".gitattributes",
        "README.md",
        "manifest.json",
    }
    assert not any(os.getcwd().encode() in data for data in published.values())  # noqa: PTH109
    assert content(REPO) == content("local")
    assert open_corpus(f"hf://datasets/{REPO}").validate().ok
    commits = list(hub.repos[REPO]["commits"])
    assert not local.publish(REPO).changed
    assert list(hub.repos[REPO]["commits"]) == commits
    assert "is private" in kairos("publish", REPO, "--corpus", "local", "--public", code=1)
    assert local.publish("org/open", public=True).private is False
    assert len(open_corpus("org/open", token=False)) == 25
    with pytest.raises(CorpusNotFound, match="HF_TOKEN"):
        open_corpus(REPO, token=False)
    assert TOKEN.encode() not in b"".join(files(os.environ["KAIROS_HOME"]).values())


def test_the_card(hub, local):
    hostile = "<script>x</script> | [a](http://b)\n# c"
    question = {"video_id": VIDEO, "question": "Why?", "options": ["a", "b"], "answer": "a"}
    import_corpus("mcq", write("q.jsonl", [question]), corpus="local", made_by=hostile)
    local.publish(REPO, license="mit")
    card = hub.files(REPO)["README.md"].decode()
    assert all(
        words in card for words in ("Synthetic data", "## Provenance", "## Limitations", "## Takedowns", "@misc")
    )
    assert not any(words in card for words in ("<script>", "](http", "\n# c"))
    edited = card.replace("---\n", "---\nextra_gated_prompt: Agree\n", 1) + "\nMy own words."
    hub.commit(REPO, hub.files(REPO) | {"README.md": edited.encode()})
    local.takedown(VIDEO)
    local.publish(REPO)
    card = hub.files(REPO)["README.md"].decode()
    header = yaml.safe_load(card.split("---\n")[1])
    assert (header["license"], header["extra_gated_prompt"]) == ("mit", "Agree")
    assert len(header["dataset_info"]) == len(header["configs"])
    assert "Videos: 24." in card
    assert card.endswith("My own words.")


def test_an_interrupted_upload_shows_nothing_and_resumes(hub, local):
    hub.trouble = lambda method, path: 403 if method == "PUT" and len(hub.blobs) >= 40 else None
    with pytest.raises(InvalidInput, match="403"):
        local.publish(REPO)
    assert list(hub.files(REPO)) == [".gitattributes"]
    kept, hub.trouble, hub.log[:] = len(hub.blobs), lambda *_: None, []
    local.publish(REPO)
    assert sum(method == "PUT" for method, *_ in hub.log) == len(hub.blobs) - kept
    assert content(REPO) == content("local")


def test_many_files_go_up_in_several_commits_that_are_each_a_whole_version(hub, local):
    local.publish(REPO)
    first = list(hub.repos[REPO]["commits"])
    before = content("local")
    local.split({"a": 0.5, "b": 0.5})
    local.publish(REPO)
    seen = [content(f"{REPO}@{sha}") for sha in list(hub.repos[REPO]["commits"])[len(first) :]]
    assert len(seen) > 2
    assert [found for found, _ in itertools.groupby(seen)] == [before, content("local")]
    assert len(hub.files(REPO)) == len(list(Path("local").rglob("*.parquet"))) + 3
    # Until the first version is there, stock `datasets` is told of no file.
    assert b"the-corpus-is-empty" in hub.files(REPO, first[1])["README.md"]


@pytest.mark.parametrize("where", ["hub", "folder"])
def test_a_first_publication_beside_the_owners_card_resumes(hub, local, where):
    card = "---\nextra_gated_prompt: Agree\n---\nMy own words."
    if where == "hub":
        hub.repos[REPO] = {"private": True, "commits": {}}
        hub.commit(REPO, {"README.md": card.encode(), ".gitignore": b"data/*\n*.json"})
        hub.trouble = lambda method, path: 403 if len(hub.repos[REPO]["commits"]) == 2 else None
    else:
        write("out/README.md", card)
    destination = REPO if where == "hub" else "out"
    with pytest.MonkeyPatch.context() as patch, pytest.raises((InvalidInput, CorpusUnreachable)):
        patch.setattr("fsspec.implementations.local.LocalFileSystem.pipe_file", failing_after(20))
        local.publish(destination)
    hub.trouble = lambda *_: None
    local.publish(destination)
    assert content(destination) == content("local")
    published = hub.files(REPO)["README.md"].decode() if where == "hub" else Path("out/README.md").read_text()
    assert "extra_gated_prompt: Agree" in published
    assert published.endswith("My own words.")


def failing_after(count):
    calls = itertools.count()

    def write_file(system, path, data):
        if next(calls) >= count:
            raise PermissionError("no more")
        Path(path).write_bytes(data)

    return write_file


def test_publishing_sits_out_brief_trouble_and_explains_a_refused_card(hub, local, kairos):
    troubled = set()
    hub.trouble = lambda method, path: None if path in troubled else troubled.add(path) or 503
    assert '"license" must be' in kairos("publish", REPO, "--corpus", "local", "--license", "made-up", code=1)
    local.publish(REPO, license="mit")
    assert content(REPO) == content("local")


def test_a_second_publisher_is_not_overwritten(hub, local):
    hub.trouble = lambda method, path: "/commit/" in path and hub.commit(REPO, {}) and None or None  # noqa: RUF021
    with pytest.raises(InvalidInput, match="412"):
        local.publish(REPO)


def test_every_moment_of_publishing_to_a_file_system_is_a_whole_version(local, monkeypatch):
    local.publish("memory://moments")
    before = content("local")["videos"]
    local.takedown(VIDEO)
    system, seen = type(fsspec.filesystem("memory")), []
    for name, step in {name: getattr(system, name) for name in ("pipe_file", "mv", "rm_file")}.items():

        def then_read(*arguments, real=step, **options):
            real(*arguments, **options)
            seen.append(len(content("memory://moments")["videos"]))

        monkeypatch.setattr(system, name, then_read)
    local.publish("memory://moments")
    assert seen == sorted(seen, reverse=True)
    assert set(seen) == {len(before), len(before) - 1}


def test_what_publishing_refuses(local, kairos):
    write("papers/thesis.tex", "mine")
    list_videos("abcdefghijk", corpus="other")
    shutil.copytree("local", "old-copy")
    local.takedown(VIDEO)
    local.publish("out")
    published = files("out")
    for corpus, destination, words in [
        ("local", "papers", "not a corpus"),
        ("local", "local/copy", "could be a folder"),
        ("local", "./local/copy", "inside it"),
        ("other", "out", "another corpus"),
        ("old-copy", "out", f"kairos takedown` on: {VIDEO}"),
    ]:
        assert words in kairos("publish", destination, "--corpus", corpus, code=1)
    with pytest.raises(InvalidInput, match="subset"):
        local.select(domain="arts").publish("out")
    next(Path("local/data/qa").rglob("*.parquet")).write_bytes(b"x")
    assert "not valid" in kairos("publish", "out", "--corpus", "local", code=1)
    assert (files("out"), files("papers")) == (published, {"papers/thesis.tex": b"mine"})
    kairos("publish", "out", "--corpus", "other", "--replace")
    assert open_corpus("out").video_ids == ["abcdefghijk"]


def test_a_pinned_revision_obeys_the_newest_takedowns(hub, world, kairos):
    names = ["aaaaaaaaaaa", "bbbbbbbbbbb"]
    (mine := list_videos(*names, corpus="local")).publish(REPO)
    pinned = f"{REPO}@{hub.sha(REPO)}"
    open_corpus(pinned).fetch()
    # The maintainer works on another machine.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KAIROS_HOME", "elsewhere")
        mine.takedown(names[0])
        list_videos("ccccccccccc", corpus="local")
        assert mine.publish(REPO).history_keeps_takedowns
    for offline in (False, True):
        old = open_corpus(pinned, offline=offline)
        assert old.video_ids == names[1:]
        assert {row["video_id"] for row in load_dataset(pinned, split="all", offline=offline)} == {names[1]}
        assert (old.stats()["videos"], len(old.scan("videos").collect()), len(stored_media())) == (1, 1, 1)
        with pytest.raises(VideoTakenDown):
            old.video(names[0])
    kairos("publish", REPO, "--corpus", "local", "--squash-history")
    with pytest.raises(CorpusNotFound, match="no revision"):
        open_corpus(pinned)


def test_a_running_reader_follows_a_new_version(hub, local, later):
    local.publish(REPO)
    missing_files, timed = open_corpus(REPO), open_corpus(REPO)
    local.takedown(VIDEO)
    local.publish(REPO)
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


def test_small_columns_of_large_files_are_read_by_range(hub):
    subprocess.run(
        [sys.executable, Path(__file__).parents[1] / "tools/synthetic_corpus.py", "big", "--videos", "40"], check=True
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


def test_s3_with_dropped_connections_and_forked_workers(s3, local, monkeypatch):
    options = {"endpoint_url": s3.url, "key": "id", "secret": "s3-secret"}
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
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
        assert kairos("link", source, "--json")["videos"] == kairos("stats", "--json")["videos"] == 25
    assert "kairos subset" in kairos("takedown", VIDEO, code=1)
    card = Path("kairos/README.md").read_text()
    local.takedown(VIDEO)
    local.publish(REPO)
    assert len(open_corpus()) == 24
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


def test_errors_never_show_credentials(kairos, monkeypatch):
    monkeypatch.setattr("tenacity.nap.time.sleep", lambda _: None)
    printed = kairos("stats", "--corpus", "http://alice:secret@127.0.0.1:9/corpus", code=1)
    assert "cannot be reached" in printed
    assert "secret" not in printed


@pytest.mark.parametrize("streaming", [False, True])
def test_pushing_a_dataset_with_frames_uploads_no_pictures(hub, streaming):
    with_frames = load_dataset(
        "kairos-sample", "windows", split="train", video_ids="synthetic-arts-1", frames=4, streaming=streaming
    )
    assert next(iter(with_frames))["frames"].nbytes > 500_000
    if streaming:
        for stream in (with_frames, with_frames.map(lambda row: {"n": 1})):
            with pytest.raises(InvalidInput, match="pictures"):
                stream.push_to_hub(REPO, num_shards=1)
    else:
        with_frames.map(lambda row: {"n": len(row["frames"])}).push_to_hub(REPO)
    assert (len(hub.blobs), sum(map(len, hub.blobs.values())) < 20_000) == (not streaming, True)
