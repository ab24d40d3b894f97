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
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec
import pytest
import yaml

from helpers import column, content, files, list_videos, rows, stored_media, traces, write
from kairos_datasets import (
    ContentConflict,
    CorpusDamaged,
    CorpusNotFound,
    CorpusUnreachable,
    InvalidInput,
    VideoTakenDown,
    import_corpus,
    load_dataset,
    merge_corpora,
    open_corpus,
)
from kairos_datasets.atomic import write_durably
from servers import TOKEN, Hub, Relay, serving
from writers import text_of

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
    second = kairos("publish", address, "--corpus", "local", "--json", *["--keep-history"] * (where == "hub"))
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
    local.publish(REPO, keep_history=True)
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
    with pytest.MonkeyPatch.context() as patch, pytest.raises((InvalidInput, PermissionError)):
        patch.setattr("kairos_datasets.publishing.to_folder.write_durably", failing_after(20))
        local.publish(destination)
    hub.trouble = lambda *_: None
    local.publish(destination)
    assert content(destination) == content("local")
    published = hub.files(REPO)["README.md"].decode() if where == "hub" else Path("out/README.md").read_text()
    assert "extra_gated_prompt: Agree" in published
    assert published.endswith("My own words.")


def failing_after(count):
    calls = itertools.count()

    def write_file(path, data):
        if next(calls) >= count:
            raise PermissionError("no more")
        write_durably(path, data)

    return write_file


def test_publishing_sits_out_brief_trouble_and_explains_a_refused_card(hub, local, kairos):
    troubled = set()
    hub.trouble = lambda method, path: None if path in troubled else troubled.add(path) or 503
    assert '"license" must be' in kairos("publish", REPO, "--corpus", "local", "--license", "made-up", code=1)
    local.publish(REPO, license="mit")
    assert content(REPO) == content("local")


def test_a_second_publisher_is_not_overwritten(hub, local):
    hub.trouble = lambda method, path: "/commit/" in path and hub.commit(REPO, {}) and None or None  # noqa: RUF021
    with pytest.raises(ContentConflict, match="Somebody else"):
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
        assert mine.publish(REPO, keep_history=True).history_keeps_takedowns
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


@pytest.mark.parametrize("reopened", ["pinned", "newest"])
def test_a_takedown_is_erased_from_what_was_read_of_a_pinned_revision(hub, chat, elsewhere, reopened):
    questions = [
        {"video_id": name, "question": f"Text of {name}", "options": ["x", "y"], "answer": "A"} for name in "abc"
    ]
    import_corpus("mcq", write("questions.jsonl", questions), corpus="local")
    open_corpus("local").publish(REPO)
    pinned = f"{REPO}@{hub.sha(REPO)}"
    chat.answer = lambda request: "A. Reply to " + text_of(request).partition("Text of ")[2][0]
    open_corpus(pinned).leakage(chat.spec)
    assert traces("Text of a") and traces("Reply to a")
    for name, left in (("a", "bc"), ("c", "b")):
        with elsewhere():
            open_corpus("local").takedown(name)
            open_corpus("local").publish(REPO, keep_history=True)
        open_corpus(pinned if reopened == "pinned" else REPO)
        assert traces(f"Text of {name}") == traces(f"Reply to {name}") == [] != traces("Reply to b")
        assert [row["video_id"] for row in open_corpus(pinned, offline=True).rows("qa")] == list(left)
    open_corpus(pinned).clean(caches=True)
    assert [row["question"] for row in open_corpus(pinned).rows("qa")] == ["Text of b"]
    assert open_corpus(pinned).validate().ok
    assert traces("Text of a") == traces("Text of c") == []


A, B, C = "aaaaaaaaaaa", "bbbbbbbbbbb", "ccccccccccc"


@pytest.fixture(params=["folder", "hub", "s3"])
def destination(request):
    if request.param == "folder":
        return "out"
    server = request.getfixturevalue(request.param)
    return REPO if request.param == "hub" else f"{server.bucket}/corpus"


def describe(corpus, video_id, *texts, **options):
    import_corpus("frame-captions", write(f"{video_id}.json", texts), corpus=corpus, **options)
    return open_corpus(corpus)


def test_an_old_copy_is_refused_until_it_has_merged_the_destination(destination, kairos):
    describe("mine", "a", "one")
    shutil.copytree("mine", "old")
    describe("mine", "b", "one", "two").publish(destination)
    for _ in range(2):
        printed = kairos("publish", destination, "--corpus", "old", code=1)
        assert "remove 1 video and 2 rows of annotations (b)" in printed
        assert "kairos merge" in printed
        describe("old", "c", "three")
    assert content(destination) == content("mine")
    kairos("merge", destination, "--corpus", "old")
    assert open_corpus("old").publish(destination).rows_removed == {}
    assert open_corpus(destination).video_ids == ["a", "b", "c"]
    assert "removes 1 video and 1 row" in kairos("publish", destination, "--corpus", "mine", "--replace")
    assert content(destination) == content("mine")


def test_a_copy_of_a_published_corpus_publishes_under_its_id_and_a_part_does_not():
    describe("mine", "a", "one")
    describe("mine", "b", "two").publish("out")
    open_corpus("out").select(video_ids="a").subset("part")
    with pytest.raises(ContentConflict, match=r"1 video and 1 row of annotations \(b\)"):
        open_corpus("part").publish("out")
    open_corpus("out").subset("copy")
    for name in "cd":
        describe("copy", name, "more").publish("out")
    ids = [json.loads(Path(name, "manifest.json").read_text())["corpus_id"] for name in ("out", "mine", "copy")]
    assert ids[0] == ids[1] != ids[2]
    assert open_corpus("out").video_ids == ["a", "b", "c", "d"]
    assert not open_corpus("copy").publish("out").changed


def test_takedowns_that_publishing_added_do_not_block_the_next_version():
    list_videos(A, B, corpus="theirs").takedown(B)
    open_corpus("theirs").publish("out")
    with pytest.warns(UserWarning, match="removes 1 video"):
        describe("mine", "a", "one").publish("out", replace=True)
    assert not open_corpus("mine").publish("out").changed
    describe("mine", "b", "two").publish("out")
    assert open_corpus("out").video_ids == ["a", "b"]
    with pytest.raises(VideoTakenDown):
        open_corpus("out").video(B)


def test_a_destination_of_format_1_is_followed_or_merged():
    for name in ("out", "other-out", "mine"):
        shutil.copytree(Path(__file__).parents[1] / "released/1/corpus", name)
    describe("mine", "new", "one").publish("out")
    describe("stranger", "new", "one")
    with pytest.raises(ContentConflict, match="kairos merge"):
        open_corpus("stranger").publish("other-out")
    merge_corpora("other-out", into="stranger")
    open_corpus("stranger").publish("other-out")
    assert content("out") == content("other-out") == content("mine")
    assert open_corpus("out").validate().ok


def test_a_merge_that_overrode_the_destination_needs_a_choice(kairos):
    describe("mine", "a", "one", "two").publish("out")
    shutil.copytree("mine", "theirs")
    open_corpus("theirs").split({"test": 1})
    open_corpus("theirs").publish("out")
    describe("mine", "b", "three")
    assert "1 differing split" in kairos("merge", "out", "--corpus", "mine")
    assert "--keep" in kairos("publish", "out", "--corpus", "mine", code=1)
    describe("mine", "a", "corrected", update=True)
    assert "--keep" in kairos("merge", "out", "--corpus", "mine", code=1)
    assert "Leaving out 1 differing split, 1 differing layer" in kairos("merge", "out", "--corpus", "mine", "--keep")
    open_corpus("mine").publish("out")
    assert column("frames", "description", "out") == ["corrected", "two", "three"]


@pytest.mark.parametrize("is_first", [True, False])
def test_of_two_publishers_at_once_exactly_one_wins(destination, is_first, monkeypatch):
    from kairos_datasets.publishing import publish

    describe("one", "a", "shared")
    if not is_first:
        open_corpus("one").publish(destination)
    shutil.copytree("one", "two")
    corpora = [describe(name, name, "own") for name in ("one", "two")]
    both_have_looked = threading.Barrier(2, timeout=60)
    make_card = publish.full_card

    def make_card_together(*arguments):
        card = make_card(*arguments)
        both_have_looked.wait()
        return card

    monkeypatch.setattr(publish, "full_card", make_card_together)
    with ThreadPoolExecutor(2) as pool:
        errors = [run.exception() for run in [pool.submit(corpus.publish, destination) for corpus in corpora]]
    assert {type(error) for error in errors} == {type(None), ContentConflict}
    assert content(destination) == content(corpora[errors.index(None)].path)
    assert open_corpus(destination).validate().ok


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("where", ["folder", "url"])
def test_a_publisher_killed_at_any_step_leaves_a_whole_version_and_blocks_nobody(where, is_first, tmp_path):
    memory = fsspec.filesystem("memory")
    states = []

    def copy_first(operation):
        def wrapper(*arguments, **options):
            if where == "url":
                states.append(f"{destination}-{len(states)}")
                for name in memory.find(destination):
                    memory.open(states[-1] + name.removeprefix(root), "wb", data=memory.cat_file(name))
            elif Path(destination).exists():
                states.append(shutil.copytree(destination, f"state-{len(states)}"))
            return operation(*arguments, **options)

        return wrapper

    def seen(state):
        try:
            assert open_corpus(state).validate().ok
        except CorpusNotFound:
            return None
        return column("frames", "description", state)

    root = f"/{tmp_path.name}/out"
    destination = f"memory://{root}" if where == "url" else "out"
    mine = describe("mine", "a", "old")
    if not is_first:
        mine.publish(destination)
    describe("mine", "a", "new", update=True)
    owner, steps = (type(memory), ("pipe_file", "rm_file")) if where == "url" else (os, ("replace", "fsync"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("kairos_datasets.publishing.to_url._PARALLEL_UPLOADS", 1)
        for name in steps:
            patch.setattr(owner, name, copy_first(getattr(owner, name)))
        mine.publish(destination)
    assert [version for version, _ in itertools.groupby(map(seen, states))] == [None if is_first else ["old"], ["new"]]
    for state in states:
        mine.publish(state)
        assert seen(state) == ["new"]


def test_another_publisher_finishes_what_a_killed_one_had_claimed(s3, monkeypatch):
    destination = f"{s3.bucket}/corpus"
    describe("one", "a", "shared").publish(destination)
    shutil.copytree("one", "two")

    def killed(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("s3fs.S3FileSystem.mv", killed)
        describe("one", "b", "first").publish(destination)
    assert open_corpus(destination).video_ids == ["a"]
    with pytest.raises(ContentConflict, match=r"\(b\)"):
        describe("two", "c", "second").publish(destination)
    merge_corpora(destination, into="two")
    open_corpus("two").publish(destination)
    assert open_corpus(destination).video_ids == ["a", "b", "c"]
    assert [name for name in fsspec.filesystem("s3").find(destination) if ".kairos" in name] == []


def commits_that_list(hub, video_id):
    manifests = [json.loads(files.get("manifest.json", "{}")) for files in hub.repos[REPO]["commits"].values()]
    return sum(video_id in shard["video_ids"] for manifest in manifests for shard in manifest.get("shards", []))


def test_a_takedown_reaches_the_hub_only_with_a_choice_about_its_history(hub, kairos):
    (mine := list_videos(A, B, C, corpus="mine")).publish(REPO)
    mine.takedown("https://youtu.be/never-in-it")
    assert not mine.publish(REPO).history_keeps_takedowns
    mine.takedown(A)
    before = hub.sha(REPO)
    printed = kairos("publish", REPO, "--corpus", "mine", code=1)
    assert ("--squash-history" in printed, "--keep-history" in printed, hub.sha(REPO)) == (True, True, before)
    assert "not both" in kairos("publish", REPO, "--corpus", "mine", "--squash-history", "--keep-history", code=1)
    assert "still hold" in kairos("publish", REPO, "--corpus", "mine", "--keep-history")
    assert not mine.publish(REPO).changed
    assert commits_that_list(hub, A) == 2
    mine.takedown(B)
    hub.trouble = lambda method, path: 403 if "super-squash" in path else None
    with pytest.raises(InvalidInput, match="403"):
        mine.publish(REPO, squash_history=True)
    hub.trouble = lambda *_: None
    with pytest.raises(InvalidInput, match="did not finish"):
        mine.publish(REPO)
    mine.publish(REPO, squash_history=True)
    assert (commits_that_list(hub, A), commits_that_list(hub, B), open_corpus(REPO).video_ids) == (0, 0, [C])
    assert not mine.publish(REPO).changed


@pytest.mark.parametrize("is_noted", [True, False])
def test_rows_that_are_only_in_earlier_commits_need_the_choice_too(hub, is_noted):
    list_videos(A, corpus="first").publish(REPO)
    with pytest.warns(UserWarning, match="removes 1 video"):
        (mine := list_videos(B, corpus="mine")).publish(REPO, replace=True)
    if not is_noted:
        # As the release that wrote format 1 left it.
        older = {name: data for name, data in hub.files(REPO).items() if not name.startswith(".kairos")}
        manifest = json.loads(older["manifest.json"]) | {"format_version": 1}
        hub.commit(REPO, older | {"manifest.json": json.dumps(manifest).encode()})
    list_videos(C, corpus="mine").publish(REPO)
    mine.takedown(f"https://youtu.be/{A}")
    with pytest.raises(InvalidInput, match="--keep-history"):
        mine.publish(REPO)
    assert mine.publish(REPO, keep_history=True).history_keeps_takedowns
    assert not mine.publish(REPO).changed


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
    local.publish(REPO, keep_history=True)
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
