"""Publications that are cut short, or that meet another."""

import itertools
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec
import pytest

from helpers import column, content, write
from kairos_datasets import (
    ContentConflict,
    CorpusNotFound,
    InvalidInput,
    merge_corpora,
    open_corpus,
)
from kairos_datasets.atomic import write_durably
from published import REPO, VIDEO, describe


def test_an_interrupted_upload_shows_nothing_and_resumes(hub, local):
    hub.trouble = lambda method, path: 403 if method == "PUT" and len(hub.blobs) >= 8 else None
    with pytest.raises(InvalidInput, match="403"):
        local.publish(REPO)
    assert list(hub.files(REPO)) == [".gitattributes"]
    kept = len(hub.blobs)
    hub.trouble = lambda *_: None
    hub.log.clear()
    local.publish(REPO)
    assert sum(method == "PUT" for method, *_ in hub.log) == len(hub.blobs) - kept
    assert content(REPO) == content("local")


@pytest.mark.slow
def test_many_files_go_up_in_several_commits_that_are_each_a_whole_version(hub, local, monkeypatch):
    monkeypatch.setattr("kairos_datasets.publishing.to_hub._FILES_A_COMMIT", 10)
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


def failing_after(count):
    calls = itertools.count()

    def write_file(path, data):
        if next(calls) >= count:
            raise PermissionError("no more")
        write_durably(path, data)

    return write_file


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
        patch.setattr("kairos_datasets.publishing.to_hub._FILES_A_COMMIT", 10)
        patch.setattr("kairos_datasets.publishing.to_folder.write_durably", failing_after(8))
        local.publish(destination)
    hub.trouble = lambda *_: None
    local.publish(destination)
    assert content(destination) == content("local")
    published = hub.files(REPO)["README.md"].decode() if where == "hub" else Path("out/README.md").read_text()
    assert "extra_gated_prompt: Agree" in published
    assert published.endswith("My own words.")


def test_publishing_sits_out_brief_trouble_and_explains_a_refused_card(hub, local, kairos):
    troubled = set()

    def fail_once(method, path):
        is_first_time = path not in troubled
        troubled.add(path)
        return 503 if is_first_time else None

    hub.trouble = fail_once
    assert '"license" must be' in kairos("publish", REPO, "--corpus", "local", "--license", "made-up", code=1)
    local.publish(REPO, license="mit")
    assert content(REPO) == content("local")


def test_a_second_publisher_is_not_overwritten(hub, local):
    def commit_just_before(method, path):
        if "/commit/" in path:
            hub.commit(REPO, {})

    hub.trouble = commit_just_before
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
@pytest.mark.parametrize("where", [pytest.param("folder", marks=pytest.mark.slow), "url"])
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


@pytest.mark.slow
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
